import json
import random
import shutil
from pathlib import Path

import pytest

import offby
from tests.forgery import opened_forgeries
from tests.monitor.released import CUT, OPTIONS, events
from tests.monitor.rig import assert_close, saved, write

FIXTURES = Path(__file__).parents[1] / "fixtures" / "v1"
NAMES = pytest.mark.parametrize("name", OPTIONS)


def lines(text):
    return [json.loads(line) for line in text.splitlines()]


@NAMES
def test_all_that_the_release_showed_is_still_there(name, offby_cli):
    released = lines(Path(__file__).with_name(f"released-{name}.jsonl").read_text())
    now = lines(offby_cli("merge", FIXTURES / f"watch-{name}.offby", "--json")[1])
    monitor = saved(FIXTURES / f"watch-{name}.offby")
    raised = [row for row in released if "event" in row]
    found = [(model, one.raised_at) for model in monitor.models for one in monitor.episodes(model)]
    assert found == [(row["model"], row["raised_at"]) for row in raised]
    assert bool(raised) == (name == "labels")
    for row in released[len(raised) :]:
        place = [row.get(label, ...) for label in ("model", "key", "window")]
        [ours] = [
            one for one in now if [one.get(n, ...) for n in ("model", "key", "window")] == place
        ]
        if "window" in row:
            del row["skipped"]  # it was that of all time
        for label, value in row.items():
            assert ours[label] == (
                pytest.approx(value, rel=1e-12) if type(value) is float else value
            )


@NAMES
def test_it_resumes_with_the_same_command_line(name, tmp_path, offby_cli):
    shutil.copy(FIXTURES / f"watch-{name}.offby", tmp_path / "old")
    source = write(tmp_path / "events.jsonl", events(name))
    for state in ("old", "new"):
        command = ["watch", source, "--state", tmp_path / state, "--until-end"]
        assert offby_cli(*command, *OPTIONS[name].split())[0] == 0
    resumed, whole = saved(tmp_path / "old"), saved(tmp_path / "new")
    assert_close(resumed.status(), whole.status())
    assert whole.count > CUT
    for model in whole.models:
        assert_close(resumed.total(model).to_dict(), whole.total(model).to_dict())
        assert_close(resumed.window(model).to_dict(), whole.window(model).to_dict())
        assert resumed.window(model).predictions == whole.window(model).predictions
        if not resumed.drift(model).is_timed:  # one on time learns from the restart on
            assert len(resumed.episodes(model)) == len(whole.episodes(model))


@NAMES
def test_a_forged_one_is_refused_or_harmless(name):
    rng, data = random.Random(0), (FIXTURES / f"watch-{name}.offby").read_bytes()
    messages = events(name)[CUT : CUT + 50]
    refused = rounds = 200
    for loaded in opened_forgeries(data, rng, rounds):
        refused -= 1
        loaded.feed(messages)
        offby.dumps(loaded)
    assert 20 < refused < 200
