import contextlib
import copy
import math
import pickle
import threading
from pathlib import Path

import numpy as np
import pytest

import offby
from offby.inference import Comparison, Drift, Intervals

FIXTURES = Path(__file__).parent.parent / "fixtures" / "v1"
ERRORS = np.repeat([1, 2, 1, 3], [1500, 700, 1500, 600]) * np.random.default_rng(0).normal(
    size=4300
)
MAKERS = {
    "drift": lambda: Drift(1000),
    "intervals": Intervals,
    "comparison": lambda: Comparison(["a", "b"]),
}


def feed(target, errors):
    y_pred = [errors, 2 * errors] if isinstance(target, Comparison) else errors
    target.update_many(np.zeros(errors.size), y_pred)
    return target


def read(target):
    return repr(target), target.to_dict(), [e.to_dict() for e in getattr(target, "episodes", [])]


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("cut", [0, 500, 999, 1000, 1510, 1900, 2400, 3720])
def test_saving_in_mid_stream_changes_nothing_later(kind, cut):
    resumed = pickle.loads(pickle.dumps(feed(MAKERS[kind](), ERRORS[:cut])))
    assert offby.dumps(feed(resumed, ERRORS[cut:])) == offby.dumps(feed(MAKERS[kind](), ERRORS))


def test_version_1_states_still_open():
    drift, intervals, comparison = (
        offby.loads((FIXTURES / f"{kind}.offby").read_bytes()) for kind in MAKERS
    )
    assert [(e.raised_at, e.cleared_at) for e in drift.episodes] == [(1556, 2516), (3726, None)]
    assert intervals.mae.estimate == pytest.approx(np.abs(ERRORS).mean(), rel=1e-12)
    assert dict(comparison.ranking)["b"] == pytest.approx(2 * intervals.mae.estimate, rel=1e-12)
    feed(drift, ERRORS[:1500])
    assert not drift.drifting


def forgeries(node):
    """Copies of a tree with one leaf replaced."""
    if isinstance(node, np.ndarray):
        yield from (node[:-1], np.tile(node, 3), node.astype(bool).view(np.uint8))
        yield from (np.full_like(node, value) for value in (math.nan, -1, 1e300, 0.5, 0))
    elif isinstance(node, bytes):
        yield from (node[:-8], node * 2, node[::-1], b"\xff" * len(node), bytes(len(node)))
    elif isinstance(node, dict):
        yield from ({**node, key: fake} for key in node for fake in forgeries(node[key]))
    elif isinstance(node, list | tuple):
        for i, item in enumerate(node[:13]):
            yield from ([*node[:i], fake, *node[i + 1 :]] for fake in forgeries(item))
    yield from (None, -1, 0, 64, 2**62, 10**30, math.nan, 1e300, "x", [])


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("cut", [500, 4300])
def test_forged_state_is_refused_or_usable(kind, cut):
    original, refused = feed(MAKERS[kind](), ERRORS[:cut]), 0
    for content in forgeries(original._content()):
        forged = type("Forged", (type(original),), {"_content": lambda _, c=content: c})
        try:
            loaded = offby.loads(offby.dumps(forged(**original._settings())))
        except ValueError:
            refused += 1
        else:
            read(feed(loaded, ERRORS[1450:1600]))
    assert refused > 20


@pytest.mark.parametrize("kind", MAKERS)
def test_misuse_is_an_error_and_no_crash(kind):
    made = feed(MAKERS[kind](), ERRORS)
    with pytest.raises(RuntimeError, match="twice"):
        made.__init__(**made._settings())
    blank = type(made).__new__(type(made))
    for call in (repr, copy.copy, made.merge, lambda b: b.update(1, 2), lambda b: feed(b, ERRORS)):
        with pytest.raises(RuntimeError, match="was not called"):
            call(blank)
    for name in dir(blank):
        with contextlib.suppress(RuntimeError, AttributeError):
            getattr(blank, name)


def test_threads_lose_no_sample_while_the_reference_is_fitted():
    drift = Drift(3000)

    def write():
        for error in ERRORS.tolist():
            drift.update(0.0, error)

    threads = [threading.Thread(target=write) for _ in range(4)]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        read(copy.copy(drift))
    assert drift.count == 4 * ERRORS.size
