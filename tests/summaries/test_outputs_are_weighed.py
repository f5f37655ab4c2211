"""`MultiOutput`'s weights and its pooled total."""

import math

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import offby
from tests import oracle

Y, P = np.random.default_rng(0).normal(5, 2, (2, 40, 3))


@pytest.mark.parametrize("weights", [None, [1, 0, 2.5]])
@pytest.mark.parametrize(
    "template", [offby.Errors(), offby.Rolling(40), offby.Grouped(offby.Errors())]
)
def test_the_mean_and_the_total_follow_the_weights(template, weights):
    outputs = offby.MultiOutput(template, weights)
    assert outputs.total().count == 0
    assert math.isnan(outputs.r2)
    where = {"key": np.arange(40) % 3} if isinstance(template, offby.Grouped) else {}
    outputs.update_many(Y, P, **where)
    outputs = offby.loads(offby.dumps(outputs))
    expected = r2_score(Y, P, multioutput=weights or "uniform_average")
    assert outputs.r2 == outputs.to_dict()["r2"] == pytest.approx(expected, rel=1e-12)
    oracle.assert_exact(outputs.total(), Y.ravel(), P.ravel(), (weights or [1] * 3) * 40)


@pytest.mark.parametrize("weights", [[], [0, 0], [1, -1], [1, None], [1, math.inf]])
def test_unsound_weights_are_refused(weights):
    with pytest.raises(ValueError, match="weights must"):
        offby.MultiOutput(weights=weights)


def test_weights_must_fit_the_outputs_and_a_merge():
    with pytest.raises(ValueError, match="2 values, but there are 3 outputs"):
        offby.MultiOutput(weights=[1, 2]).update_many(Y, P)
    first, same, other = (offby.MultiOutput(weights=w) for w in ([1, 2], [2, 1], [1, 2]))
    frame = pd.DataFrame({"a": [1.0], "b": [4.0]})
    first.update_many(frame, 0 * frame)
    for outputs in (same, other):
        outputs.update_many(frame[["b", "a"]], 0 * frame)
    first.merge(same)
    assert first.mae == 3
    with pytest.raises(ValueError, match="weights differ"):
        first.merge(other)
