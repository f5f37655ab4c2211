"""100 random `kill -9`s on each replayable source, with events on disk, and brokers' outages.

It raises unless every count is exact and every metric equals the uninterrupted run's. It needs
redis-server, and takes several minutes.
"""

import tempfile
from contextlib import ExitStack, closing
from pathlib import Path

from benchmarks.harness import Result
from tests.monitor.rig import Together, crash_drill, outage_drill
from tests.monitor.servers import Kafka, LogFile, Redis


def run(rounds=100, outage=10):
    drills = {"a rotating file": [LogFile], "Redis": [Redis], "Kafka": [Kafka]}
    for name, kinds in (drills | {"Kafka and Redis together": [Kafka, Redis]}).items():
        with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
            servers = [stack.enter_context(closing(kind(Path(folder)))) for kind in kinds]
            server = Together(*servers) if servers[1:] else servers[0]
            replays = crash_drill(server, Path(folder), rounds)
        work = f"Exact after {rounds} `kill -9`s on {name}; kills that left events unsaved"
        yield Result(work, replays, unit="kills")
    for name, kind in [("Redis", Redis), ("Kafka", Kafka)]:
        with tempfile.TemporaryDirectory() as folder, closing(kind(Path(folder))) as server:
            outage_drill(server, Path(folder), outage)
        yield Result(f"Exact after an outage of {name}", outage, unit="s")
