import re
import subprocess
import threading
import time
from contextlib import closing
from pathlib import Path

import pytest

import offby
from offby.monitor import Monitor
from offby.monitor.health import Health, SourceState
from tests.monitor.rig import JOINED, START, Watch, encode, fed, flags, halves, pairs
from tests.monitor.servers import LogFile, Prometheus, http_get, wait_for

client = pytest.importorskip("prometheus_client")

DOCS = Path(__file__).parents[2] / "docs"
MANUAL = "".join((DOCS / page).read_text() for page in ("prometheus.md", "how-to/get-alerts.md"))


def block(language):
    return re.search(f"```{language}\n(.*?)```", MANUAL, re.DOTALL)[1]


def registry_of(source, **options):
    from offby.prometheus import Collector

    registry = client.CollectorRegistry()
    registry.register(Collector(source, **options))
    return registry


@pytest.fixture
def rules(tmp_path):
    (tmp_path / "rules.yml").write_text(block("yaml"))
    return tmp_path / "rules.yml"


def test_the_manuals_promql_over_two_monitors_equals_their_merge(program, rules, tmp_path):
    program("prometheus")
    watches, ports = [], []
    for name, messages in [("a", pairs(300, 1)), ("b", pairs(100, 2, scale=5))]:
        (tmp_path / name).mkdir()
        log = LogFile(tmp_path / name)
        log.send(messages)
        options = [*flags({"time": "t", "by": "route"}), "--metrics-port", 0]
        watches.append(Watch(log.url, tmp_path / name / "s.state", *options))
    with watches[0], watches[1]:
        for watch in watches:
            watch.wait_for_log("metrics are at http://127.0.0.1:")
            ports.append(int(re.search(r":(\d+)/metrics", watch.log)[1]))
        with closing(Prometheus(tmp_path, ports, rules)) as prometheus:
            wait_for(lambda: prometheus.query("sum(offby_samples_total) == 400"), OSError)
            queries = re.sub("#.*", "", block("promql")).strip().split("\n\n")
            total, window, mae, bias, segments = (prometheus.query(query) for query in queries)
        assert "offby_rmse" in http_get(ports[0], "/metrics")
        merged = offby.merge(watch.stop() for watch in watches)
    expected = [
        merged.total().rmse,
        merged.window().rmse,
        merged.window().mae,
        merged.window().bias,
    ]
    assert [rows[0][1] for rows in (total, window, mae, bias)] == pytest.approx(expected, rel=1e-12)
    assert {labels["segment"]: value for labels, value in segments} == pytest.approx(
        {key: errors.rmse for key, errors in merged.window_segments().items()}, rel=1e-12
    )


def test_promtool_accepts_the_output(program):
    program("promtool")
    metrics = [*offby.Errors().metrics, "p99.9", "pinball:0.9", "huber:1", "within:2", "pearson"]
    monitor = fed(halves(200), models=["y_pred", "prévu {2}"], **JOINED, metrics=metrics)
    monitor.update(1, [2, 3], key='\\"}\n# HELP', t=START)
    text = client.generate_latest(registry_of(monitor))
    subprocess.run(["promtool", "check", "metrics"], input=text, check=True)
    subprocess.run(["promtool", "check", "metrics"], input=with_health(monitor), check=True)


def with_health(monitor):
    from offby.prometheus import WatchCollector

    health, registry = Health(monitor), client.CollectorRegistry()
    health.sources = [SourceState(unit, None, 5, unit) for unit in ("bytes", "messages")]
    health.is_replaying = False
    registry.register(WatchCollector(monitor, health, lambda: 0))
    return client.generate_latest(registry)


def test_losses_are_exported_by_source_from_zero():
    monitor = Monitor()
    monitor.positions.lost["messages"] = 7
    lines = with_health(monitor).decode().splitlines()
    assert [line for line in lines if line.startswith("offby_lost")] == [
        'offby_lost_messages_total{source="bytes"} 0.0',
        'offby_lost_messages_total{source="messages"} 7.0',
    ]


def test_skipped_late_bad_coverage_and_drift_are_exported():
    rows = [(0, START + 9000), (1, START + 9000), (2, START)]
    monitor = fed([encode(id=id, y_true=1, y_pred=2, t=t) for id, t in rows], **JOINED)
    monitor.feed([b"oops", encode(id=3, y_pred=None, t=START), encode(id=3, y_true=1)])
    monitor.feed(encode(id=4, y_pred=1, t=START))
    value, model = registry_of(monitor).get_sample_value, {"model": "y_pred"}
    assert [value(f"offby_{name}_total", model) for name in ("samples", "skipped", "late")] == [
        3,
        1,
        1,
    ]
    assert value("offby_bad_messages_total", {"reason": "not_json"}) == 1
    assert (value("offby_join_coverage"), value("offby_join_pending")) == (0.8, 1)
    assert (value("offby_drifting", model), value("offby_drift_ready", model)) == (0, 0)


def test_segment_labels_are_capped_and_never_repeat():
    monitor = Monitor(by="route")
    keys = [7, 7, "7", "7", "big", "big", "big", *map(str, range(100, 600))]
    monitor.update_many([1] * len(keys), [2] * len(keys), key=keys)
    families = {
        family.name: family.samples for family in registry_of(monitor, max_segments=3).collect()
    }
    shown = [
        (sample.labels["segment"], sample.value) for sample in families["offby_segment_samples"]
    ]
    assert sorted(shown) == [("100", 1), ("7", 4), ("big", 3)]
    assert families["offby_segments_hidden"][0].value == 499
    assert families["offby_window_samples"][0].value == len(keys)


@pytest.mark.parametrize(
    ("source", "key", "name"),
    [
        (offby.Errors(), {}, "offby_mae"),
        (offby.Rolling(5), {}, "offby_window_mae"),
        (offby.Grouped(offby.Errors()), {"key": "a"}, "offby_mae"),
    ],
)
def test_plain_summaries_are_exported_too(source, key, name):
    source.update(1, 4, **key)
    assert registry_of({"eta": source}).get_sample_value(name, {"model": "eta"}) == 3


def test_a_long_scrape_lets_the_counting_in_between_its_readings(monkeypatch):
    monitor, read, fed_meanwhile = fed(pairs(10)), Monitor.total, []

    def slow_total(self, model):
        fed_meanwhile.append(threading.Thread(target=monitor.update, args=(1, 2)))
        fed_meanwhile[0].start()
        time.sleep(0.3)
        return read(self, model)

    registry = registry_of(monitor)
    monkeypatch.setattr(Monitor, "total", slow_total)
    values = {family.name: family.samples[0].value for family in registry.collect()}
    assert (values["offby_samples"], values["offby_window_samples"]) == (10, 11)
