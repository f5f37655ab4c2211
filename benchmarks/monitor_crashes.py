"""100 random `kill -9`s on each replayable source, and an outage of each broker.

It raises unless every count is exact and every metric equals the uninterrupted run's. It needs
redis-server, and takes several minutes.
"""

import tempfile
from contextlib import closing
from pathlib import Path

from benchmarks.harness import Result
from tests.monitor.rig import crash_drill, outage_drill
from tests.monitor.servers import Kafka, LogFile, Redis


def run(rounds=100, outage=10):
    for name, kind in [("a rotating file", LogFile), ("Redis", Redis), ("Kafka", Kafka)]:
        with tempfile.TemporaryDirectory() as folder, closing(kind(Path(folder))) as server:
            replays = crash_drill(server, Path(folder), rounds)
        work = f"Exact after {rounds} `kill -9`s on {name}; kills that left events unsaved"
        yield Result(work, replays, unit="kills")
    for name, kind in [("Redis", Redis), ("Kafka", Kafka)]:
        with tempfile.TemporaryDirectory() as folder, closing(kind(Path(folder))) as server:
            outage_drill(server, Path(folder), outage)
        yield Result(f"Exact after an outage of {name}", outage, unit="s")
