import pytest

import offby
from offby.monitor import Monitor
from offby.monitor.positions import Positions


def monitor(start, stop, **lost):
    one = Monitor()
    one.positions.record("log", start, stop)
    one.positions.set_mark("log", [stop, "mark"])
    for source, count in lost.items():
        one.positions.lose(source, count)
    return offby.loads(offby.dumps(one))


@pytest.mark.parametrize("order", [1, -1])
def test_losses_add_up_in_a_merge_and_the_furthest_mark_stays(order):
    first, second = [monitor(0, 5, a=2), monitor(5, 9, a=1, b=4)][::order]
    first.merge(second)
    assert (first.positions.lost, first.status()["lost"]) == ({"a": 3, "b": 4}, 7)
    assert first.positions.mark("log") == (9, "mark")


def test_a_refused_merge_adds_no_loss():
    first = monitor(0, 5, a=2)
    with pytest.raises(ValueError, match="both monitors counted"):
        first.merge(monitor(3, 9, a=1))
    assert first.positions.lost == {"a": 2}


@pytest.mark.parametrize("entry", [{"a": -1}, {"a": 2**70}, ["log", [], 1], ["log", [[0, 1]], []]])
def test_nonsense_is_refused(entry):
    with pytest.raises(ValueError, match=r"lost|mark"):
        Positions([entry])
