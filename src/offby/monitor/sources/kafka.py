"""A Kafka topic, read by explicit partition assignment. Nothing is committed to the broker."""

import re
import time
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future, wait
from typing import Any, NamedTuple
from urllib.parse import SplitResult

from offby.monitor.positions import Positions
from offby.monitor.sources.base import (
    ANSWER_SECONDS,
    BATCH,
    CONNECT_SECONDS,
    WAIT_SECONDS,
    Notify,
    Source,
    Stream,
    import_extra,
    in_background,
)
from offby.monitor.sources.kafka_partition import Partition, known_of

_MOST_FETCHED = 200_000  # messages that wait their turn here, in all partitions
_SURVEY_SECONDS, _SURVEY_SECONDS_IN_TROUBLE = 5.0, 0.25
_DEFAULTS = {
    # The client insists on a group, though it never joins it.
    "group.id": "offby",
    # The default sleeps for a second whenever the prefetch queue fills.
    "fetch.queue.backoff.ms": "10",
    # A partition that is taken up again waits for the fetch in flight.
    "fetch.wait.max.ms": "100",
    # The default may notice only after ten seconds that a broker is back.
    "reconnect.backoff.max.ms": "1000",
}
# The state alone says where to resume, and only a `Partition` may move past unread messages.
_FIXED = {
    "enable.auto.commit": "false",
    "enable.partition.eof": "true",
    "auto.offset.reset": "error",
    "allow.auto.create.topics": "false",
    "log_level": "0",
}
_PERMANENT = {
    "TOPIC_AUTHORIZATION_FAILED",
    "CLUSTER_AUTHORIZATION_FAILED",
    "SASL_AUTHENTICATION_FAILED",
    "UNSUPPORTED_SASL_MECHANISM",
    "UNSUPPORTED_VERSION",
    "UNSUPPORTED_COMPRESSION_TYPE",
    "TOPIC_EXCEPTION",
    "INVALID_MSG",
    "_BAD_MSG",
    "_BAD_COMPRESSION",
    "_NOT_IMPLEMENTED",
    "_FATAL",
}
# The client reports a handshake that was cut off with the code of one that was refused.
_HANDSHAKES = {"_AUTHENTICATION", "_SSL"}
_CUT_OFF = re.compile("disconnect|transport|timed out|reset|broken pipe|eof", re.IGNORECASE)
_ABOUT_THE_GROUP = re.compile("GROUP|COORDINATOR")
_SECRET_NAME = re.compile("pass|secret|key|token")


class _Survey(NamedTuple):
    numbers: list[int]
    #: The client's errors, by partition. That of the whole topic is under None.
    errors: dict[int | None, Any]


class KafkaSource(Source):
    """One client fetches for all partitions. One that is far ahead is set aside until its turn.

    A quiet topic and a dead broker look alike, so another thread asks the brokers how they are.
    """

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
        #: How many partitions the topic has.
        self.size = 0
        self._kafka = import_extra("confluent_kafka", "kafka")
        self._topic = url.path[1:]
        self._settings = settings
        self._chosen = partitions
        self._partitions: dict[int, Partition] = {}
        self._troubles: dict[int | None, str] = {}
        self._errors: list[Any] = []
        self._survey: Future[_Survey] | None = None
        self._surveyed_at, self._is_suspect = time.monotonic(), False
        own = {"bootstrap.servers": url.netloc, "error_cb": self._errors.append}
        try:
            self._consumer = self._kafka.Consumer({**_DEFAULTS, **settings, **_FIXED, **own})
        except self._kafka.KafkaException as error:
            raise ValueError(f"bad Kafka settings: {self._redact(error.args[0])}") from None
        try:
            self._connect()
        except ValueError:
            self.close()
            raise

    def start(self, unclaimed: Sequence[str]) -> None:
        for number, partition in self._partitions.items():
            namesakes = [
                mark
                for log in unclaimed
                if log.startswith("kafka:") and log.endswith(f"/{self._topic}#{number}")
                if known_of(mark := self.positions.mark(log)).digest
            ]
            if namesakes:
                partition.inherit(max(namesakes, key=lambda mark: known_of(mark).stamp))

    def streams(self) -> Sequence[Stream]:
        if self._survey and self._survey.done():
            survey, self._survey, self._surveyed_at = self._survey, None, time.monotonic()
            self._take_survey(survey.result())
        is_calm = not (self._is_suspect or self._troubles)
        pause = _SURVEY_SECONDS if is_calm else _SURVEY_SECONDS_IN_TROUBLE
        if self._survey is None and time.monotonic() >= self._surveyed_at + pause:
            self._survey, self._is_suspect = in_background(self._ask_brokers), False
        return list(self._partitions.values())

    def owns(self, log: str) -> bool:
        return log.startswith(self._prefix)

    def close(self) -> None:
        if self._survey:
            wait([self._survey])
        self._consumer.close()

    def fetch_for(self, wanted: Partition) -> None:
        """Take what the client has, and wait a moment if this partition is known to have more."""
        most = max(_MOST_FETCHED // len(self._partitions), 100)
        for partition in self._partitions.values():
            has_room = partition is wanted or 2 * len(partition.fetched) < most
            if has_room and not partition.is_assigned and partition.wants_more():
                self._assign(partition)
        batch = self._consumer.consume(BATCH, 0)
        is_due = wanted.is_assigned and not (wanted.fetched or wanted.is_at_end or wanted.is_down)
        if is_due and not batch:
            batch = self._consumer.consume(1, WAIT_SECONDS / len(self._partitions))
        self._deal(batch)
        while self._errors:
            self._refuse_if_permanent(error := self._errors.pop())
            self._is_suspect = True
            if error.name() == "_ALL_BROKERS_DOWN":
                self._troubles.setdefault(None, self._redact(error))
        for partition in self._partitions.values():
            if len(partition.fetched) > most and partition is not wanted:
                self.unassign(partition)
        own = (one.trouble for one in self._partitions.values() if one.trouble)
        self._report(next(iter(self._troubles.values()), "") or next(own, ""))

    def unassign(self, partition: Partition) -> None:
        if partition.is_assigned:
            self._consumer.incremental_unassign([self._at(partition.number)])
        partition.is_assigned = False

    def doubt_all(self) -> None:
        """Have each partition prove anew that it is the log it was."""
        for partition in self._partitions.values():
            self.unassign(partition)

    def watermarks(self, partition: Partition) -> tuple[int, int]:
        """Its oldest offset and its end, as the last fetch told them, or else negative."""
        low, high = self._consumer.get_watermark_offsets(self._at(partition.number), cached=True)
        return low, high

    def trouble_of(self, partition: Partition) -> str:
        return self._troubles.get(None) or self._troubles.get(partition.number, "")

    def was_added(self, partition: Partition) -> bool:
        """Whether it is younger than the state's reading, so that all it ever held is owed."""
        return partition.number >= self._first_size

    def _connect(self) -> None:
        deadline, cluster = time.monotonic() + CONNECT_SECONDS, None
        while cluster is None:
            try:
                cluster = self._consumer.list_topics(self._topic, timeout=ANSWER_SECONDS)
            except self._kafka.KafkaException as error:
                self._consumer.poll(0)
                for cause in self._errors:
                    self._refuse_if_permanent(cause)
                if time.monotonic() >= deadline:
                    raise self._refusal([*self._errors, error.args[0]][0]) from None
        self._consumer.poll(0)
        self._errors.clear()  # those of addresses that did not answer, while another did
        topic = cluster.topics[self._topic]
        if topic.error is not None:
            raise self._refusal(topic.error)
        self._prefix = f"kafka:{cluster.cluster_id}/{self._topic}#"
        self._set_partitions(sorted(topic.partitions))
        marks = [self.positions.mark(log) for log in self.positions if self.owns(log)]
        self._first_size = max((known_of(m).partitions for m in marks), default=0) or self.size

    def _set_partitions(self, numbers: list[int]) -> None:
        if absent := set(self._chosen or ()) - set(numbers):
            raise ValueError(
                f"{self.name} has no partition {min(absent)}: it has 0 to {max(numbers)}"
            )
        self.size = len(numbers)
        for number in numbers if self._chosen is None else sorted(self._chosen):
            if number not in self._partitions:
                self._partitions[number] = Partition(self, number, f"{self._prefix}{number}")
        for number in self._partitions.keys() - numbers:  # the topic was made again with fewer
            if not self._partitions[number].fetched:
                self.unassign(self._partitions.pop(number))

    def _ask_brokers(self) -> _Survey:
        """On another thread. Each leader is asked too, since it may be out of reach from here."""
        try:
            cluster = self._consumer.list_topics(self._topic, timeout=ANSWER_SECONDS)
        except self._kafka.KafkaException as error:
            return _Survey([], {None: error.args[0]})
        topic, led = cluster.topics[self._topic], defaultdict(list)
        if topic.error is not None:
            return _Survey([], {None: topic.error})
        for number, partition in topic.partitions.items():
            if self._chosen is None or number in self._chosen:
                led[partition.leader].append(number)
        asked = [(numbers, self._ask_leader(numbers[0])) for numbers in led.values()]
        errors = {n: ask.result() for numbers, ask in asked if ask.result() for n in numbers}
        return _Survey(sorted(topic.partitions), {**errors})

    def _ask_leader(self, number: int) -> Future[Any]:
        def ask() -> Any:
            try:
                found = self._consumer.get_watermark_offsets(self._at(number), ANSWER_SECONDS)
            except self._kafka.KafkaException as error:
                return error.args[0]
            return None if found else self._kafka.KafkaError(self._kafka.KafkaError._TIMED_OUT)

        return in_background(ask)

    def _take_survey(self, survey: _Survey) -> None:
        for error in survey.errors.values():
            self._refuse_if_permanent(error)
        error = survey.errors.get(None)
        if self.until_end and error and error.name() == "UNKNOWN_TOPIC_OR_PART":
            raise self._refusal(error)
        if survey.numbers:
            self._set_partitions(survey.numbers)
        if self._troubles and not survey.errors:
            self.doubt_all()
        self._troubles = {number: self._redact(error) for number, error in survey.errors.items()}

    def _assign(self, partition: Partition) -> None:
        offset = partition.begin()
        start = self._kafka.OFFSET_BEGINNING if offset is None else offset
        self._consumer.incremental_assign([self._at(partition.number, start)])
        partition.is_assigned = True

    def _at(self, number: int, offset: int = 0) -> Any:
        return self._kafka.TopicPartition(self._topic, number, offset)

    def _deal(self, batch: list[Any]) -> None:
        runs: defaultdict[int, list[Any]] = defaultdict(list)
        for message in batch:
            if message.error() is None:
                runs[message.partition()].append(message)
            else:
                self._hand_out(runs)
                self._handle(message)
        self._hand_out(runs)

    def _hand_out(self, runs: dict[int, list[Any]]) -> None:
        for number in runs.keys() & self._partitions.keys():
            self._partitions[number].receive(runs[number])
        runs.clear()

    def _handle(self, event: Any) -> None:
        error = event.error()
        partition = self._partitions.get(event.partition()) if event.topic() else None
        self._refuse_if_permanent(error)
        if _ABOUT_THE_GROUP.search(error.name()):
            return
        if partition is None or not partition.is_assigned:
            self._is_suspect |= partition is None
        elif error.name() == "_PARTITION_EOF":
            partition.receive([], event.offset())
        elif error.name() in ("_AUTO_OFFSET_RESET", "_LOG_TRUNCATION"):
            partition.search()
        else:
            # Assigned anew, it is sure to be heard from once the trouble is over.
            if partition.is_at_end:
                self.unassign(partition)
            partition.trouble, self._is_suspect = self._redact(error), True

    def _refuse_if_permanent(self, error: Any) -> None:
        is_refused = error.name() in _HANDSHAKES and not _CUT_OFF.search(error.str())
        if is_refused or error.fatal() or error.name() in _PERMANENT:
            raise self._refusal(error)

    def _refusal(self, error: Any) -> ValueError:
        is_denied = error.name() == "TOPIC_AUTHORIZATION_FAILED"
        advice = "; the client needs Read on the topic" if is_denied else ""
        return ValueError(f"cannot read {self.name}: {self._redact(error)}{advice}")

    def _redact(self, error: Any) -> str:
        """The client quotes the settings that it dislikes."""
        text: str = error.str()
        for name, value in sorted(self._settings.items(), key=lambda item: -len(item[1])):
            if len(value) > 3 or (value and _SECRET_NAME.search(name)):
                text = text.replace(value, "***")
        return text
