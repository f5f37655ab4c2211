"""With `ax`, a chart draws there and leaves the rest of the caller's figure alone."""

import io

import numpy as np
import pytest
from matplotlib.figure import Figure

from offby import plot


@pytest.fixture(scope="module")
def models():
    rng, found = np.random.default_rng(0), {"a": plot.Profile(), "b": plot.Profile()}
    for profile in found.values():
        y, p = rng.normal(size=(2, 500))
        profile.update_many(y, p, key=np.arange(500) % 4, t=1.7e9 + 3600 * np.arange(500))
    return found


@pytest.mark.parametrize(
    ("chart", "n"),
    [
        (plot.ranking, 1),
        (plot.distribution, 1),
        (plot.over_time, 1),
        (plot.over_time, 2),
        (plot.worst_segments, 2),
        (plot.residuals, 2),
    ],
)
def test_it_draws_only_where_it_is_told(models, chart, n):
    figure = Figure((9, 3))
    axes = figure.subplots(1, 3)
    assert chart(models, ax=axes[0] if n == 1 else axes[:n]) is figure
    assert [one.has_data() for one in figure.axes] == [i < n for i in range(3)]
    assert (figure.get_size_inches().tolist(), figure.legends) == ([9, 3], [])
    figure.savefig(io.BytesIO(), format="svg")


def test_the_wrong_axes_are_refused_before_anything_is_drawn(models):
    axes = Figure().add_subplot()
    with pytest.raises(ValueError, match="2 Axes, one for each panel"):
        plot.residuals(models, ax=axes)
    with pytest.raises(TypeError, match="ax must be"):
        plot.ranking(models, ax=axes.figure)
    assert not axes.has_data()
