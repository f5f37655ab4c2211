import json
import re
import subprocess
import time
from contextlib import closing

import pytest

from tests.monitor.rig import Watch, log_of, trips
from tests.monitor.servers import Prometheus, wait_for
from tests.operations.rig import DOCS, blocks, port_of, series

HOW_TO = "how-to/get-alerts.md"

yaml = pytest.importorskip("yaml")

A, B = {"job": "eta", "instance": "a"}, {"job": "eta", "instance": "b"}
MODEL = {"model": "y_pred"}
ON, OFF = "1x180", "0x180"
ENDS = "1x100 stale"
GROWS = "0+10x180"


def of(name, values, on=A, **labels):
    selector = ",".join(f'{key}="{value}"' for key, value in (on | labels).items())
    return {"series": f"{name}{{{selector}}}", "values": values}


def info(values, on=A, monitor="eta"):
    return of("offby_monitor_info", values, on, monitor=monitor)


def problem(kind, values=ON):
    return of("offby_problem", values, kind=kind)


def window(on=A, **figures):
    return [of(f"offby_window_{name}", f"{v}x180", on, **MODEL) for name, v in figures.items()]


def joined(expired):
    matched = of("offby_join_matched_total", "0+100x180")
    return [matched, of("offby_join_expired_total", f"0+{expired}x180")]


# The alert, its series over three hours, and the labels that it then fires with, if it does.
CASES = [
    (
        "ModelDrifting",
        [of("offby_drifting", ON, **MODEL), of("offby_drifting", OFF, B, **MODEL)],
        A | MODEL,
    ),
    ("ModelDrifting", [of("offby_drifting", "0x175 1x5", **MODEL)], None),
    (
        "ModelErrorHigh",
        window(rmse=20, samples=100, stale=0) + window(B, rmse=1, samples=10**6, stale=0),
        A | MODEL,
    ),
    (
        "ModelErrorHigh",
        window(rmse=20, samples=99) + window(B, rmse=20, samples=100, stale=1),
        None,
    ),
    (
        "ModelUnmeasured",
        window(samples=0, predictions=100) + window(B, samples=100, predictions=100),
        A | MODEL,
    ),
    ("ModelUnmeasured", window(samples=0, predictions=0), None),
    ("MonitorDown", [info(ENDS), of("up", "1x100 0x80"), info(ON, B), of("up", ON, B)], A),
    ("MonitorDown", [info(ON), of("up", ON), of("up", OFF, B)], None),
    (
        "MonitorGone",
        [info(ENDS), of("up", ENDS), info(ON, B, "fare")],
        {"job": "eta", "monitor": "eta"},
    ),
    ("MonitorGone", [info(ENDS), of("up", ENDS), info("_x102 1x78", B)], None),
    ("MonitorGone", [info(ENDS), of("up", "1x100 0x80")], None),
    ("NoMonitors", [of("up", OFF)], {}),
    ("NoMonitors", [info(ON)], None),
    ("MonitorStuck", [problem("stuck")], A | {"kind": "stuck"}),
    ("MonitorStuck", [problem("stuck", OFF), problem("lost")], None),
    ("SourceDown", [of("offby_source_up", OFF, source="s")], A | {"source": "s"}),
    ("SourceDown", [of("offby_source_up", "1x178 0x1", source="s")], None),
    *(("MonitorBlind", [problem(k)], A | {"kind": k}) for k in ("refused", "silence", "labels")),
    ("MonitorBlind", [problem("silence", OFF), problem("source")], None),
    ("WindowStale", [*window(stale=1), problem("source", OFF)], A | MODEL),
    ("WindowStale", [*window(stale=1), problem("source"), *window(B, stale=0)], None),
    ("CommitsFailing", [problem("commit")], A | {"kind": "commit"}),
    ("CommitsFailing", [problem("commit", "1x100 0x80")], None),
    ("MessagesLost", [problem("lost", "0x178 1x1")], A | {"kind": "lost"}),
    ("MessagesLost", [problem("lost", OFF)], None),
    ("PredictionsEvicted", [of("offby_join_evicted_total", GROWS)], A),
    ("PredictionsEvicted", [of("offby_join_evicted_total", GROWS), problem("evicted")], A),
    ("PredictionsEvicted", [of("offby_join_evicted_total", "9x180"), problem("evicted")], A),
    (
        "PredictionsEvicted",
        [of("offby_join_evicted_total", "9x180"), problem("evicted", OFF)],
        None,
    ),
    ("LabelsMissing", [*joined(21), of("offby_join_matched_total", "0+9999x180", B)], A),
    ("LabelsMissing", joined(19), None),
    ("NotificationsUndelivered", [of("offby_notifications_unsent", ON)], A),
    ("NotificationsUndelivered", [of("offby_notifications_unsent", "0x175 1x5")], None),
]


@pytest.fixture
def show(offby_cli, capfd):
    def show(name):
        with pytest.raises(SystemExit, match="0"):
            offby_cli("watch", "--show", name)
        return capfd.readouterr().out

    return show


@pytest.fixture
def rules(show, tmp_path):
    """Those that ship, and the manual's own."""
    texts = [show("alerts"), *blocks(HOW_TO, "yaml")]
    groups = [group for text in texts for group in yaml.safe_load(text)["groups"]]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": groups}))
    return {rule["alert"]: rule for group in groups for rule in group["rules"]}


def test_each_rule_fires_for_its_cause_and_is_otherwise_quiet(program, rules, tmp_path):
    program("promtool")

    def expected(rule, labels):
        def filled(text):
            return re.sub(r"{{ \$labels\.(\w+) }}", lambda match: labels[match[1]], text)

        notes = {name: filled(text) for name, text in rule.get("annotations", {}).items()}
        return {"exp_labels": labels | rule.get("labels", {}), "exp_annotations": notes}

    def case(name, inputs, labels):
        alerts = [] if labels is None else [expected(rules[name], labels)]
        check = {"eval_time": "3h", "alertname": name, "exp_alerts": alerts}
        return {"interval": "1m", "input_series": inputs, "alert_rule_test": [check]}

    tests = {"rule_files": ["rules.yml"], "evaluation_interval": "5m"}
    tests["tests"] = [case(*one) for one in CASES]
    (tmp_path / "tests.yml").write_text(json.dumps(tests))
    subprocess.run(["promtool", "test", "rules", "tests.yml"], cwd=tmp_path, check=True)
    covered = {(name, labels is None) for name, _, labels in CASES}
    assert covered == {(name, is_quiet) for name in rules for is_quiet in (True, False)}
    manual = "".join((DOCS / page).read_text("utf-8") for page in ("prometheus.md", HOW_TO))
    assert all(name in manual for name in rules)


def test_every_panel_and_rule_finds_its_series_on_a_real_prometheus(
    program, show, rules, log_file, webhook, tmp_path
):
    program("prometheus")
    log_file.send([b"oops", *log_of(*trips(6000, every=10, start=time.time() - 70_000))])
    options = ["--id", "id", "--time", "t", "--by", "route", "--notify", webhook.url]
    dashboard = json.loads(show("dashboard"))
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    chosen = {"$job": "offby", "$instance": ".*", "$model": ".*", "$__rate_interval": "1m"}

    def filled(query):
        return re.sub(r"\$\w+", lambda match: chosen[match[0]], query)

    with Watch(log_file.url, tmp_path / "s.state", *options, "--metrics-port", 0) as watch:
        port = port_of(watch)
        with closing(Prometheus(tmp_path, [port], tmp_path / "rules.yml")) as prometheus:
            wait_for(lambda: prometheus.query("offby_samples_total == 6000"), OSError)
            wait_for(lambda: prometheus.query("rate(offby_samples_total[1m])"))
            assert [query for query in queries if not prometheus.query(filled(query))] == []
            for variable in dashboard["templating"]["list"][1:]:
                query, label = re.fullmatch(
                    r"label_values\((.*), (\w+)\)", variable["query"]
                ).groups()
                assert prometheus.query(filled(query))[0][0][label]
            exported = series(port)
            for rule in rules.values():
                for name in re.findall(r"offby_\w+", rule["expr"]):
                    assert any(one.partition("{")[0] == name for one in exported), name
                for kinds in re.findall(r'kind=~?"(.*?)"', rule["expr"]):
                    assert all(f'offby_problem{{kind="{k}"}}' in exported for k in kinds.split("|"))
            assert not prometheus.query(rules["MonitorDown"]["expr"])
            watch.process.kill()
            wait_for(lambda: prometheus.query('ALERTS{alertname="MonitorDown"}'))
