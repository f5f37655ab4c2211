import json
from argparse import SUPPRESS

import pytest

from offby.cli import _parsed
from tests.monitor.rig import pairs, saved, write


@pytest.fixture
def config(tmp_path):
    def make(text, encoding="utf-8"):
        (tmp_path / "offby.toml").write_text(text, encoding)
        return str(tmp_path / "offby.toml")

    return make


def options(*arguments):
    args = vars(_parsed(["watch", *arguments]))
    return {name: value for name, value in args.items() if name not in ("config", "parser")}


def test_every_option_means_in_the_file_what_it_does_when_typed(config):
    base = ["events.jsonl", "--state", "s"]
    for action in _parsed(["watch", *base]).parser._actions:
        if action.dest not in ("sources", "config", "state") and action.default is not SUPPRESS:
            flag = action.option_strings[-1]
            value = True if action.nargs == 0 else next(iter(action.choices or ["7"]))
            typed = options(*base, flag, *([] if value is True else [value]))
            path = config(f"{flag[2:]} = {json.dumps(value)}")
            assert options(*base, "--config", path) == typed != options(*base), flag


def test_lists_numbers_and_tables_are_read_as_an_editor_saves_them(config):
    text = """sources = ["kafka://broker/eta", "-"]\r
        state = "é.state"\r
        until_end = true
        no-drift = false
        by = ["route", "-x"]
        metric = ["rmse", "p95,mae"]
        missing = [-999, "pending"]
        tolerance = 0.25
        partitions = [0, "4-5"]
        [kafka-setting]
        sasl.username = "eta"
        "enable.ssl.certificate.verification" = true
    """
    assert options("--config", config(text, "utf-8-sig")) == options(
        *[
            "kafka://broker/eta",
            "-",
            "--state",
            "é.state",
            "--until-end",
            "--by",
            "route",
            "--by=-x",
        ],
        *["--metric", "rmse,p95,mae", "--missing=-999", "--missing", "pending"],
        *["--tolerance", "0.25", "--partitions", "0,4-5", "-X", "sasl.username=eta"],
        *["-X", "enable.ssl.certificate.verification=true"],
    )


def test_the_command_line_replaces_values_and_adds_to_settings(config):
    path = config(
        """sources = "${NOT_SET_AND_NOT_NEEDED}"
        state = "a"
        by = ["route", "store"]
        true = "minutes"
        max-keys = 5
        kafka-setting = ["a=1", "b=2"]"""
    )
    typed = ["x", "--by", "region", "--true", "y_true", "--max-keys", "0"]
    expected = options(*typed, "--state", "a", "-X", "a=1", "-X", "b=2", "-X", "b=3")
    assert options("--config", path, *typed, "-X", "b=3") == expected


def test_text_may_come_from_the_environment_and_is_not_expanded_again(config, monkeypatch):
    monkeypatch.setenv("SECRET", 'p"$${w}\\1')
    monkeypatch.setenv("PORT", "9400")
    path = config(
        """sources = ["redis://:${SECRET}@host/eta"]
        state = "$${SECRET} $HOME $$"
        metrics-port = "${PORT}"
        registry-setting = { basic.auth.user.info = "eta:${SECRET}" }"""
    )
    assert options("--config", path) == options(
        *[
            'redis://:p"$${w}\\1@host/eta',
            "--state",
            "${SECRET} $HOME $$",
            "--metrics-port",
            "9400",
        ],
        *["--registry-setting", 'basic.auth.user.info=eta:p"$${w}\\1'],
    )


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ('windows = "1h"', "unknown key 'windows': did you mean 'window'?"),
        ('config = "other.toml"', "unknown key 'config'"),
        ('[watch]\nstate = "s"', "unknown key 'watch'"),
        ("by = route", "is not TOML: Invalid value (at line 1"),
        pytest.param("by = " + "[" * 100_000, "is not TOML", id="deep"),
        ('until-end = "yes"', "until-end: it takes true or false"),
        ("time = true", "time: it takes text"),
        ('time = ["a", "b"]', "time: it takes one value"),
        ('max-keys = "many"', "invalid int value: 'many'"),
        ('max-keys = "${SECRET}"', "max-keys: the value from the environment"),
        ('time = "${NOT_SET}"', "time: the environment variable NOT_SET is not set"),
        ("max-keys = 1\nmax_keys = 2", "has 'max-keys' twice"),
        ("", "required: SOURCE, --state"),
    ],
)
def test_a_mistake_is_refused_by_name(text, reason, config, offby_cli, monkeypatch):
    monkeypatch.setenv("SECRET", "s3cret")
    code, _, log = offby_cli("watch", "--config", config(text))
    assert (code, reason in log, "s3cret" in log) == (2, True, False), log


def test_a_monitor_runs_from_the_file_alone(config, tmp_path, monkeypatch, offby_cli):
    monkeypatch.chdir(tmp_path)
    write(tmp_path / "events.jsonl", pairs(20))
    path = config('sources = ["events.jsonl"]\nstate = "s.state"\nuntil-end = true\nby = "route"')
    assert offby_cli("watch", "--config", path)[0] == 0
    assert (saved(tmp_path / "s.state").count, saved(tmp_path / "s.state").by) == (20, ("route",))
