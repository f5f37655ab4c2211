import csv
from datetime import UTC, datetime

from offby.monitor import Checkpoint, Monitor
from tests.monitor.rig import START, pairs


def test_what_a_restart_added_is_said_under_the_table_and_in_json(cli, tmp_path):
    for k, metrics in enumerate([["mae"], ["mae", "p95"]]):
        monitor = Monitor(time="t", metrics=metrics)
        with Checkpoint(path := tmp_path / "state") as checkpoint:
            checkpoint.resume(monitor)
            monitor.feed(pairs(100, k, START + 100 * k))
            checkpoint.save(monitor)
        assert ("added" in cli("merge", path, "--json").rows[0]) == bool(k)
    since = datetime.fromtimestamp(START + 99, UTC).isoformat().replace("+00:00", "Z")
    sentence = f"The metric p95 was added at a restart, and counts from {since}."
    assert sentence in cli("merge", path).out.splitlines()
    added = cli("merge", path, "--json").rows[0]["added"]
    assert added == [{"kind": "metric", "name": "p95", "since": since}]
    assert next(csv.DictReader(cli("merge", path, "--csv").out.splitlines()))["added"] == sentence
