"""Moves partitions from one consumer to another, with no message lost or counted twice."""

from collections.abc import Iterable
from pathlib import Path

from offby.monitor.monitor import Monitor
from offby.monitor.settings import difference
from offby.monitor.sources.base import Source
from offby.monitor.sources.kafka import KafkaSource
from offby.storage import in_use, load


def take_over(monitor: Monitor, previous_state: str | Path, sources: Iterable[Source]) -> None:
    """Have `monitor` start each Kafka partition where the previous consumer stopped.

    What that one counted stays in its file, and a merge adds the two. Repeating this once the
    positions have moved does nothing, so it can stay in a service's command line.
    """
    topics = [source for source in sources if isinstance(source, KafkaSource)]
    if not topics:
        raise ValueError("--take-over applies only to a kafka:// source")
    logs = [partition.clock_name for topic in topics for partition in topic.streams()]
    running = in_use(previous_state)
    previous = load(previous_state)
    if not isinstance(previous, Monitor):
        raise ValueError(f"{previous_state} is not the state of a monitor")
    if reason := difference(previous._settings(), monitor._settings()):
        raise ValueError(f"{previous_state} has other settings, so would not merge: {reason}")
    stops = {log: stop for log in logs if (stop := previous.positions.next(log)) is not None}
    own = {log: stop for log in stops if (stop := monitor.positions.next(log)) is not None}
    ahead = {log: stop for log, stop in stops.items() if stop > own.get(log, -1)}
    if ahead and running:
        raise ValueError(f"{previous_state} is still in use: stop that consumer first")
    if ahead and previous.join and previous.join.pending + previous.join.early:
        raise ValueError(
            f"{previous_state} has events that wait for their other half, which would never "
            "meet: move its partitions together, by merging it into this consumer's state"
        )
    for log, stop in ahead.items():
        monitor.positions.record(log, stop, stop)
        monitor.positions.set_mark(log, previous.positions.mark(log))
