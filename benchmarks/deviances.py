"""How long do the deviances and D² of a batch take per sample, beside scikit-learn's?"""

from functools import partial

import numpy as np
from sklearn import metrics

import offby
from benchmarks.harness import compare

SIZES = (1000, 100_000, 5_000_000)
PEERS = {
    "poisson": metrics.mean_poisson_deviance,
    "gamma": metrics.mean_gamma_deviance,
    "tweedie:1.5": partial(metrics.mean_tweedie_deviance, power=1.5),
    "tweedie:1.3": partial(metrics.mean_tweedie_deviance, power=1.3),
    "d2:1": partial(metrics.d2_tweedie_score, power=1),
    "d2:1.3": partial(metrics.d2_tweedie_score, power=1.3),
}


def measure(name, y, p):
    errors = offby.Errors([name])
    errors.update_many(y, p)
    return errors.get(name)


def run():
    rng = np.random.default_rng(0)
    for n in SIZES:
        p = rng.gamma(4, 2, n)
        y = p * rng.gamma(5, 0.2, n)
        for name, peer in PEERS.items():
            ours, theirs = partial(measure, name, y, p), partial(peer, y, p)
            np.testing.assert_allclose(ours(), theirs(), rtol=1e-10)
            yield compare(
                f"`{name}`, {n:,} rows", ours, {"scikit-learn": theirs}, items=n, target=2
            )
