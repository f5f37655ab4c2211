"""A Kafka topic, read by explicit partition assignment. Nothing is committed to the broker."""

import re
import time
from collections.abc import Collection, Mapping
from typing import Any
from urllib.parse import SplitResult

from offby.monitor.positions import Positions
from offby.monitor.sources.base import CONNECT_SECONDS, WAIT_SECONDS, Notify, Source, import_extra

_BATCH = 10_000
_REFRESH_SECONDS = 60.0
_DEFAULTS = {
    # The client insists on a group, though it never joins it.
    "group.id": "offby",
    # The default sleeps for a second whenever the prefetch queue fills.
    "fetch.queue.backoff.ms": "10",
}
# The checkpoint alone says where to resume, and only `_skip_gap` may move past unread messages.
_FIXED = {
    "enable.auto.commit": "false",
    "enable.partition.eof": "true",
    "auto.offset.reset": "error",
    "log_level": "0",
}
_SECRET_NAME = re.compile("pass|secret|key|token")


class KafkaSource(Source):
    """Each partition is a log named `kafka:CLUSTER/TOPIC#PARTITION`."""

    def __init__(
        self,
        url: SplitResult,
        positions: Positions,
        notify: Notify,
        until_end: bool,
        settings: Mapping[str, str],
        partitions: Collection[int] | None,
    ) -> None:
        if "@" in url.netloc or url.query:
            raise ValueError("give Kafka's credentials and settings in --kafka-config, not the URL")
        super().__init__(url.geturl(), positions, notify)
        self._kafka = import_extra("confluent_kafka", "kafka")
        self._topic = url.path[1:]
        self._until_end = until_end
        self._settings = settings
        self._chosen = partitions
        self._trouble = ""
        self._connected = False
        self._next: dict[int, int] = {}
        # The topic has caught up when each partition has touched its end since the last time.
        self._behind: set[int] = set()
        self._at_end: set[int] = set()
        self._refresh_at = 0.0
        own = {"bootstrap.servers": url.netloc, "error_cb": self._on_error}
        try:
            self._consumer = self._kafka.Consumer({**_DEFAULTS, **settings, **_FIXED, **own})
        except self._kafka.KafkaException as error:
            raise ValueError(f"bad Kafka settings: {self._redact(error.args[0])}") from None
        try:
            self._connect()
        except ValueError:
            self.close()
            raise

    def logs(self) -> list[str]:
        """The logs of the partitions that this consumer is to read."""
        return [f"{self._prefix}{partition}" for partition in self._partitions]

    def read(self) -> list[bytes]:
        if time.monotonic() >= self._refresh_at:
            self._assign_new_partitions()
        if not self._behind:
            self._behind = set(self._next) - self._at_end
        messages, events, resume = [], [], self._next.copy()
        for message in self._consumer.consume(_BATCH, WAIT_SECONDS):
            if message.error() is not None:
                events.append(message)
                continue
            partition, offset = message.partition(), message.offset()
            if offset >= resume[partition]:
                resume[partition] = offset + 1
                messages.append(message.value() or b"")
        for partition, stop in resume.items():
            if stop > self._next[partition]:
                self._positions.record(f"{self._prefix}{partition}", self._next[partition], stop)
                self._next[partition] = stop
                if partition in self._at_end:
                    self._at_end.remove(partition)
                    self._behind.add(partition)
        if messages and self._trouble:
            self._trouble = ""
            self._notify(f"{self.name} is back")
        for event in events:
            self._handle(event)
        self.ended = self._until_end and not self._behind
        self.caught_up = self.ended or not (self._behind or self._trouble)
        return messages

    def close(self) -> None:
        self._consumer.close()

    def _connect(self) -> None:
        try:
            cluster = self._consumer.list_topics(self._topic, timeout=CONNECT_SECONDS)
        except self._kafka.KafkaException as error:
            self._consumer.poll(0)
            reason = self._trouble or self._redact(error.args[0])
            raise ValueError(f"cannot read {self.name}: {reason}") from None
        topic = cluster.topics[self._topic]
        if topic.error is not None:
            raise ValueError(f"cannot read {self.name}: {self._redact(topic.error)}")
        self._partitions = sorted(topic.partitions if self._chosen is None else self._chosen)
        if absent := set(self._partitions) - set(topic.partitions):
            raise ValueError(
                f"{self.name} has no partition {min(absent)}: it has 0 to {max(topic.partitions)}"
            )
        self._prefix = f"kafka:{cluster.cluster_id}/{self._topic}#"
        self._refuse_other_source(self._prefix)
        self._connected, self._trouble = True, ""

    def _assign_new_partitions(self) -> None:
        self._refresh_at = time.monotonic() + _REFRESH_SECONDS
        if self._next and self._chosen is None and not self._trouble:
            try:
                topic = self._consumer.list_topics(self._topic, timeout=1).topics[self._topic]
            except self._kafka.KafkaException:
                return
            self._partitions = sorted({*self._partitions, *topic.partitions})
        for partition, log in zip(self._partitions, self.logs(), strict=True):
            if partition not in self._next:
                saved = self._positions.next(log)
                self._next[partition] = saved or 0
                self._start(partition, saved or self._kafka.OFFSET_BEGINNING)
        self.ordered = len(self._next) == 1

    def _start(self, partition: int, offset: int) -> None:
        self._consumer.incremental_assign([self._at(partition, offset)])
        self._behind.add(partition)

    def _at(self, partition: int, offset: int = 0) -> Any:
        return self._kafka.TopicPartition(self._topic, partition, offset)

    def _handle(self, event: Any) -> None:
        code, partition = event.error().code(), event.partition()
        if code == self._kafka.KafkaError._PARTITION_EOF:
            self._behind.discard(partition)
            if event.offset() >= self._next[partition]:
                self._at_end.add(partition)
        elif code == self._kafka.KafkaError._AUTO_OFFSET_RESET:
            self._skip_gap(partition)
        else:
            self._on_error(event.error())

    def _skip_gap(self, partition: int) -> None:
        """The next offset is not on the broker: retention removed it, or the topic was reset."""
        wanted = self._next[partition]
        try:
            low, high = self._consumer.get_watermark_offsets(self._at(partition), CONNECT_SECONDS)
        except self._kafka.KafkaException:
            low = high = wanted
        if wanted > high:
            raise ValueError(
                f"partition {partition} of {self.name} ends at offset {high}, before the state's "
                f"{wanted}: the topic was recreated or cut short, so start a new state file"
            )
        if wanted < low:
            self._notify(
                f"partition {partition} of {self.name} no longer has offsets {wanted} to "
                f"{low - 1}: those messages were deleted before they were read"
            )
        self._consumer.incremental_unassign([self._at(partition)])
        self._start(partition, max(wanted, low))

    def _on_error(self, error: Any) -> None:
        if self._connected and not self._trouble:
            self._notify(
                f"{self.name} is in trouble, and will be tried again: {self._redact(error)}"
            )
        if not self._trouble or error.code() == self._kafka.KafkaError._AUTHENTICATION:
            self._trouble = self._redact(error)

    def _redact(self, error: Any) -> str:
        """The client quotes the settings that it dislikes."""
        text: str = error.str()
        for name, value in sorted(self._settings.items(), key=lambda item: -len(item[1])):
            if len(value) > 3 or (value and _SECRET_NAME.search(name)):
                text = text.replace(value, "***")
        return text
