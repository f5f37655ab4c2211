"""State comes back whole, from this release and every earlier one, or is refused with a reason."""

import copy
import math
import pickle
import struct
from pathlib import Path

import pytest

import offby
from tests.examples import EXAMPLES, P, W, Y

FIXTURES = Path(__file__).parent.parent / "fixtures"


def figures(accumulator):
    if isinstance(accumulator, offby.Grouped):
        return {(k, n): v for k, row in accumulator.to_dict().items() for n, v in row.items()}
    return accumulator.to_dict()


def assert_same(first, second):
    assert type(first) is type(second)
    assert offby.dumps(first.fresh()) == offby.dumps(second.fresh())
    assert figures(first) == pytest.approx(figures(second), rel=1e-13, nan_ok=True)


@pytest.mark.parametrize("name", EXAMPLES)
def test_format_1_opens(name):
    assert_same(offby.loads((FIXTURES / "v1" / f"{name}.offby").read_bytes()), EXAMPLES[name]())


def test_a_format_1_pickle_opens():
    opened = pickle.loads((FIXTURES / "v1-grouped.pickle").read_bytes())
    assert_same(opened, EXAMPLES["grouped-errors-with-logs"]())


def test_format_1_weeks_keep_their_own_start():
    scores = offby.load(FIXTURES / "v1" / "weekly-scores.offby")
    weeks = {str(row["start"])[:10]: row["count"] for row in scores.rollup(by=[]).to_dicts("a")}
    assert weeks == {"2023-12-28": 3, "2024-01-04": 7, "2024-01-11": 4, "None": 0}
    assert scores.worst(metric="mae", model="a") == [(1, 8), (2, 7)]
    assert (scores.total("b").count, scores.total("b").skipped) == (13, 2)
    assert scores.total("b").rmsle == pytest.approx(math.log(11 / 9))
    with pytest.raises(ValueError, match="do not add up"):
        scores.rollup(every="1mo")
    more = {"y_true": [0], "a": [1], "b": [1], "store": [1], "t": ["2024-01-17"]}
    columns = {
        "pred": ["a", "b"],
        "by": "store",
        "time": "t",
        "every": "1w",
        "metrics": scores.metrics,
    }
    with pytest.raises(ValueError, match="week_start differs"):
        scores.merge(offby.score(more, **columns))
    scores.merge(offby.score(more, week_start="thursday", **columns))
    assert scores.between("2024-01-11").total("a").count == 5


def test_format_1_scores_keep_their_overflow():
    scores = offby.load(FIXTURES / "v1" / "overflowing-scores.offby")
    counts = {cell.key: cell.errors.count for cell in scores.cells()}
    assert counts == {(2, "2024-01-01"): 1, (1, "2024-01-02"): 1, (offby.OVERFLOW,) * 2: 13}


@pytest.mark.parametrize("name", EXAMPLES)
def test_pickling_and_copying_use_the_saved_format(name):
    original = EXAMPLES[name]()
    pickled = pickle.dumps(original)
    assert offby.dumps(original) in pickled
    for twin in (pickle.loads(pickled), copy.copy(original), copy.deepcopy(original)):
        assert_same(twin, original)


def test_a_copy_is_independent_and_goes_on_bit_for_bit():
    original = EXAMPLES["errors"]()
    twin = copy.copy(original)
    twin.update_many(Y, P, W)
    assert original.count == 5
    original.update_many(Y, P, W)
    assert offby.dumps(twin) == offby.dumps(original)


class Labelled(offby.Rolling):
    def __init__(self, label):
        super().__init__(2)
        self.label = label


def test_a_subclass_keeps_its_type_and_attributes():
    window = Labelled("east")
    window.update(1, 3)
    twin = copy.deepcopy(window)
    assert (type(twin), twin.label, twin.mae) == (Labelled, "east", 2)
    assert type(offby.loads(offby.dumps(window))) is offby.Rolling


def test_every_truncation_is_called_one():
    data = offby.dumps(EXAMPLES["errors"]())
    for length in range(len(data)):
        with pytest.raises(ValueError, match="truncated"):
            offby.loads(data[:length])


def test_every_altered_byte_is_caught():
    data = offby.dumps(EXAMPLES["errors"]())
    for at in range(len(data)):
        # A change to the first 20 bytes looks like another kind of file, version or length.
        with pytest.raises(ValueError, match="altered" if at >= 20 else "saved.* state"):
            offby.loads(data[:at] + bytes([data[at] ^ 4]) + data[at + 1 :])
    with pytest.raises(ValueError, match="altered"):
        offby.loads(data + b"\0")


def test_a_newer_version_is_called_one():
    data = offby.dumps(offby.Errors())
    with pytest.raises(ValueError, match="newer format version 3"):
        offby.loads(data[:6] + struct.pack("<H", 3) + data[8:])


def test_a_pickle_is_not_state():
    with pytest.raises(ValueError, match="not saved offby state"):
        offby.loads(pickle.dumps(offby.Errors()))
    with pytest.raises(TypeError, match="cannot save a dict"):
        offby.dumps({})


@pytest.mark.parametrize(
    ("first", "second", "reason"),
    [
        (offby.Errors(), offby.Errors(["rmse"]), "metrics differ"),
        (offby.Errors(), offby.Rolling(5), "cannot merge Rolling into Errors"),
        (offby.Rolling(5), offby.Rolling(5), "no common order"),
        (offby.Decayed(5), offby.Decayed(5), "no common order"),
        (offby.Decayed("5s"), offby.Decayed(5), "half_life differs"),
        (offby.TimeRolling("1h"), offby.TimeRolling("2h", "1m"), "period differs"),
        (offby.TimeRolling("1h"), offby.TimeRolling("1h", "5m"), "step differs"),
        (offby.Grouped(offby.Rolling(5)), offby.Grouped(offby.Rolling(5)), "no common order"),
        (offby.Grouped(offby.Errors()), offby.Errors(), "cannot merge Errors"),
        (offby.MultiOutput(), offby.MultiOutput(offby.Errors("mae")), "metrics differ"),
    ],
)
def test_a_merge_that_cannot_equal_one_pass_is_refused(first, second, reason):
    with pytest.raises(ValueError, match=reason):
        first.merge(second)


def test_settings_that_mean_the_same_merge():
    first = offby.TimeRolling("1h", metrics=["rmse", "mae"])
    second = offby.TimeRolling("60m", "60s", ["mae", "rmse"], on_invalid="skip")
    second.update_many([1, None], [3, 0], t=[5, 5])
    before = offby.dumps(second)
    total = offby.merge(shard for shard in (first, second))
    assert (total.mae, total.skipped, first.count) == (2, 1, 0)
    assert offby.dumps(second) == before
    with pytest.raises(TypeError):
        first + second
