"""A Kafka topic, read by explicit partition assignment. Nothing is committed to the broker."""

import re
import time
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any
from urllib.parse import SplitResult

import numpy as np

from offby.monitor.positions import Positions
from offby.monitor.sources.base import (
    BATCH,
    CONNECT_SECONDS,
    WAIT_SECONDS,
    Notify,
    Source,
    Stream,
    import_extra,
)

_MOST_FETCHED = 200_000  # messages that wait their turn here, in all partitions
_PROBE_SECONDS = 2.0
_REFRESH_SECONDS = 60.0
_DEFAULTS = {
    # The client insists on a group, though it never joins it.
    "group.id": "offby",
    # The default sleeps for a second whenever the prefetch queue fills.
    "fetch.queue.backoff.ms": "10",
    # A partition that is taken up again waits for the fetch in flight.
    "fetch.wait.max.ms": "100",
}
# The checkpoint alone says where to resume, and only `_skip_gap` may move past unread messages.
_FIXED = {
    "enable.auto.commit": "false",
    "enable.partition.eof": "true",
    "auto.offset.reset": "error",
    "log_level": "0",
}
_SECRET_NAME = re.compile("pass|secret|key|token")


class Partition(Stream):
    """A log named `kafka:CLUSTER/TOPIC#PARTITION`."""

    def __init__(self, topic: "KafkaSource", number: int, log: str) -> None:
        self.number, self.clock_name = number, log
        self.fetched: list[Any] = []
        #: The offset after the last message that was fetched; None until it has been assigned.
        self.next: int | None = None
        self.is_assigned = self.is_at_end = False
        self._topic = topic
        self._taken: list[Any] = []

    def read(self, limit: int = BATCH) -> list[bytes]:
        topic, positions = self._topic, self._topic.positions
        if len(self.fetched) < limit:
            topic.fetch_for(self)
        self._taken, self.fetched = self.fetched[:limit], self.fetched[limit:]
        if self._taken:
            start = positions.next(self.clock_name) or 0
            positions.record(self.clock_name, start, self._taken[-1].offset() + 1)
        is_done = self.is_at_end and not self.fetched
        self.ended, self.is_down = is_done and topic.until_end, bool(topic.trouble)
        self.caught_up = self.ended or (is_done and not self.is_down)
        return [message.value() or b"" for message in self._taken]

    def records(self) -> Sequence[Any]:
        return self._taken

    def stamps(self) -> Any:
        if not self._topic.stamped:
            return None
        milliseconds = np.array([message.timestamp()[1] for message in self._taken], np.int64)
        return np.where(milliseconds > 0, milliseconds.view("M8[ms]"), np.datetime64("NaT", "ms"))


class KafkaSource(Source):
    """One client fetches for all partitions. One that is far ahead is set aside until its turn."""

    def __init__(
        self,
        url: SplitResult,
        positions: Positions,
        notify: Notify,
        until_end: bool,
        stamped: bool,
        settings: Mapping[str, str],
        partitions: Collection[int] | None,
    ) -> None:
        if "@" in url.netloc or url.query:
            raise ValueError("give Kafka's credentials and settings in --kafka-config, not the URL")
        super().__init__(url.geturl(), positions, notify)
        self.positions, self.until_end, self.stamped = positions, until_end, stamped
        self.trouble = ""
        self._kafka = import_extra("confluent_kafka", "kafka")
        self._topic = url.path[1:]
        self._settings = settings
        self._chosen = partitions
        self._connected = False
        self._partitions: dict[int, Partition] = {}
        self._asked_at = time.monotonic()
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

    def streams(self) -> Sequence[Stream]:
        pause = _PROBE_SECONDS if self.trouble else _REFRESH_SECONDS
        if time.monotonic() >= self._asked_at + pause:
            self._ask_for_partitions()
        for number in self._numbers[len(self._partitions) :]:
            self._partitions[number] = Partition(self, number, f"{self._prefix}{number}")
        return list(self._partitions.values())

    def owns(self, log: str) -> bool:
        return log.startswith(self._prefix)

    def fetch_for(self, wanted: Partition) -> None:
        """Take what the client has, and wait a moment if this partition is known to have more."""
        most = max(_MOST_FETCHED // len(self._partitions), 100)
        for partition in self._partitions.values():
            has_room = partition is wanted or 2 * len(partition.fetched) < most
            if has_room and not (partition.is_assigned or self._is_finished(partition)):
                self._assign(partition)
        batch = self._consumer.consume(BATCH, 0)
        if not (batch or wanted.fetched or wanted.is_at_end or self.trouble):
            batch = self._consumer.consume(1, WAIT_SECONDS)
        for message in batch:
            partition = self._partitions.get(message.partition())  # type: ignore[assignment]
            if message.error() is not None:
                self._handle(message, partition)
            elif partition.is_assigned and (offset := message.offset()) >= (partition.next or 0):
                partition.fetched.append(message)
                partition.next, partition.is_at_end = offset + 1, False
                if self.trouble:
                    self._recover()
        for partition in self._partitions.values():
            if len(partition.fetched) > most and partition is not wanted:
                self._unassign(partition)

    def close(self) -> None:
        self._consumer.close()

    def _connect(self) -> None:
        try:
            cluster = self._consumer.list_topics(self._topic, timeout=CONNECT_SECONDS)
        except self._kafka.KafkaException as error:
            self._consumer.poll(0)
            reason = self.trouble or self._redact(error.args[0])
            raise ValueError(f"cannot read {self.name}: {reason}") from None
        topic = cluster.topics[self._topic]
        if topic.error is not None:
            raise ValueError(f"cannot read {self.name}: {self._redact(topic.error)}")
        self._numbers = sorted(topic.partitions if self._chosen is None else self._chosen)
        if absent := set(self._numbers) - set(topic.partitions):
            raise ValueError(
                f"{self.name} has no partition {min(absent)}: it has 0 to {max(topic.partitions)}"
            )
        self._prefix = f"kafka:{cluster.cluster_id}/{self._topic}#"
        self._connected, self.trouble = True, ""

    def _ask_for_partitions(self) -> None:
        """An answer also shows that the brokers are back, which a quiet topic would not."""
        with suppress(self._kafka.KafkaException):
            topic = self._consumer.list_topics(self._topic, timeout=0.5).topics[self._topic]
            if self._chosen is None:
                self._numbers += sorted(set(topic.partitions) - set(self._numbers))
            leaders = [topic.partitions[n].leader for n in self._numbers if n in topic.partitions]
            if self.trouble and topic.error is None and min(leaders, default=-1) >= 0:
                self._recover()
        self._asked_at = time.monotonic()

    def _recover(self) -> None:
        self.trouble = ""
        self._notify(f"{self.name} is back")

    def _is_finished(self, partition: Partition) -> bool:
        return self.until_end and partition.is_at_end

    def _assign(self, partition: Partition) -> None:
        if partition.next is None:
            partition.next = self.positions.next(partition.clock_name) or 0
        offset = partition.next or self._kafka.OFFSET_BEGINNING
        self._consumer.incremental_assign([self._at(partition, offset)])
        partition.is_assigned = True

    def _unassign(self, partition: Partition) -> None:
        if partition.is_assigned:
            self._consumer.incremental_unassign([self._at(partition)])
        partition.is_assigned = False

    def _at(self, partition: Partition, offset: int = 0) -> Any:
        return self._kafka.TopicPartition(self._topic, partition.number, offset)

    def _handle(self, event: Any, partition: Partition | None) -> None:
        code = event.error().code()
        if partition is not None and code == self._kafka.KafkaError._PARTITION_EOF:
            partition.is_at_end = partition.is_at_end or partition.is_assigned
            if self._is_finished(partition):
                self._unassign(partition)
        elif partition is not None and code == self._kafka.KafkaError._AUTO_OFFSET_RESET:
            self._skip_gap(partition)
        else:
            self._on_error(event.error())

    def _skip_gap(self, partition: Partition) -> None:
        """The next offset is not on the broker: retention removed it, or the topic was reset."""
        wanted, place = partition.next or 0, f"partition {partition.number} of {self.name}"
        try:
            low, high = self._consumer.get_watermark_offsets(self._at(partition), CONNECT_SECONDS)
        except self._kafka.KafkaException:
            low = high = wanted
        if wanted > high:
            raise ValueError(
                f"{place} ends at offset {high}, before the state's {wanted}: the topic was "
                "recreated or cut short, so start a new state file"
            )
        if wanted < low:
            self._notify(
                f"{place} no longer has offsets {wanted} to {low - 1}: those messages were "
                "deleted before they were read"
            )
        self._unassign(partition)
        partition.next = max(wanted, low)

    def _on_error(self, error: Any) -> None:
        if self._connected and not self.trouble:
            self._notify(
                f"{self.name} is in trouble, and will be tried again: {self._redact(error)}"
            )
        if not self.trouble or error.code() == self._kafka.KafkaError._AUTHENTICATION:
            self.trouble = self._redact(error)

    def _redact(self, error: Any) -> str:
        """The client quotes the settings that it dislikes."""
        text: str = error.str()
        for name, value in sorted(self._settings.items(), key=lambda item: -len(item[1])):
            if len(value) > 3 or (value and _SECRET_NAME.search(name)):
                text = text.replace(value, "***")
        return text
