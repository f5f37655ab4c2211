import io
import sys

import matplotlib
import numpy as np
import pytest
from matplotlib import dates

import offby
from offby import plot

CHARTS = [plot.over_time, plot.ranking, plot.worst_segments, plot.distribution, plot.residuals]
pytestmark = pytest.mark.filterwarnings("error")


def profile_of(y_true, y_pred, **more):
    profile = plot.Profile()
    profile.update_many(y_true, y_pred, **more)
    return profile


def bars(axes):
    return [text.get_text() for text in axes.texts[::2]], axes.containers[0].datavalues.tolist()


def test_a_window_is_drawn_step_by_step_with_a_gap_where_it_had_no_rows():
    window, hours = offby.TimeRolling("1d", "1h"), np.array([0, 1, 2, 20, 21])
    window.update_many([0] * 5, [1, -2, 3, 4, 5], t=3600 * hours)
    rmse, bias = (axes.lines[0] for axes in plot.over_time(window).axes)
    np.testing.assert_array_equal(rmse.get_ydata(), [1, 2, 3, np.nan, 4, 5])
    assert bias.get_ydata()[1] == -2
    assert f"{dates.num2date(rmse.get_xdata()[-1]):%F %R}" == "1970-01-01 21:30"


def test_a_long_history_is_thinned_but_keeps_its_spike():
    window, errors = offby.TimeRolling("5000s", "1s", ["mae"]), np.ones(5000)
    errors[1234] = 50
    window.update_many(np.zeros(5000), errors, t=np.arange(5000))
    drawn = plot.over_time(window).axes[0].lines[0].get_ydata()
    assert len(drawn) <= 800 and drawn.max() == 50


def test_episodes_are_shaded_from_onset_to_clearing():
    error, t = np.random.default_rng(0).normal(size=30_000), 60.0 * np.arange(30_000)
    error[10_000:20_000] *= 2
    window, drift = offby.TimeRolling("30d"), offby.Drift()
    for accumulator in (window, drift):
        accumulator.update_many(np.zeros(30_000), error, t=t)
    (episode,) = drift.episodes
    shade = plot.over_time(window, episodes=drift.episodes).axes[0].patches[0]
    ends = [shade.get_x() * 86_400, (shade.get_x() + shade.get_width()) * 86_400]
    assert ends == pytest.approx([episode.onset_time, episode.cleared_time])


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("mae", (["a", "b"], [1, 2])),
        ("bias", (["b", "a"], [0, -1])),
        ("r2", (["a", "b"], [0.96, 0.84])),
    ],
)
def test_the_ranking_knows_which_way_is_better(metric, expected):
    models = {"b": profile_of([0, 10], [2, 8]), "a": profile_of([0, 10], [-1, 9])}
    names, values = bars(plot.ranking(models, metric).axes[0])
    assert names == expected[0] and values == pytest.approx(expected[1])


def test_a_segment_of_a_few_rows_is_not_called_the_worst():
    routes = offby.Grouped(offby.Errors())
    routes.update_many([0] * 61, [1] * 30 + [2] * 30 + [99], key=["a"] * 30 + [None] * 30 + ["c"])
    assert bars(plot.worst_segments(routes).axes[0]) == (["(missing)", "a"], [2, 1])


def test_whole_errors_get_a_bin_each_and_an_outlier_does_not_squash_them():
    error = np.append(np.tile([-1, 0, 0, 2], 250), 1e9)
    figure = plot.distribution(profile_of(np.zeros(1001), error))
    shares, edges, _ = figure.axes[0].patches[0].get_data()
    assert edges.tolist() == [-1.5, -0.5, 0.5, 1.5, 2.5]
    assert shares * 1001 == pytest.approx([250, 500, 0, 250])


def test_residuals_show_a_bias_that_the_mean_hides():
    y_pred = np.linspace(-10, 10, 5000)
    mean = plot.residuals(profile_of(y_pred / 2, y_pred)).axes[0].lines[-1]
    assert len(mean.get_xdata()) == 20
    assert mean.get_ydata() == pytest.approx(np.array(mean.get_xdata()) / 2)


@pytest.mark.parametrize("chart", CHARTS)
def test_names_are_not_typeset(chart):
    names = [r"$\nonsense{$", "_hidden"]
    models = {name: profile_of([1, 2], [2, 5], key=names) for name in names}
    figure = chart(models)
    figure.savefig(io.BytesIO(), format="png")
    assert set(names) <= {text.get_text() for text in figure.findobj(matplotlib.text.Text)}


def test_a_long_name_is_cut_clear_of_its_figure():
    figure = plot.ranking({"W" * 300: profile_of([0], [1234567])}, width=3.5)
    figure.draw_without_rendering()
    name, value = (text.get_window_extent() for text in figure.axes[0].texts)
    assert name.x1 < value.x0


def test_a_notebook_gets_a_picture_and_global_state_is_left_alone():
    before, had_pyplot = matplotlib.rcParams.copy(), "matplotlib.pyplot" in sys.modules
    profile = profile_of([1, 2], [2, 5])
    assert plot.ranking(profile)._repr_png_().startswith(b"\x89PNG")
    assert "<td>2.236</td>" in profile._repr_html_()
    assert dict.items(matplotlib.rcParams) == dict.items(before)
    assert ("matplotlib.pyplot" in sys.modules) == had_pyplot


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda: plot.over_time(offby.Errors()), "no history"),
        (lambda: plot.worst_segments(offby.Errors()), "no segments"),
        (lambda: plot.distribution(offby.Errors()), "only a Profile"),
        (lambda: plot.residuals(plot.Profile()), "no single errors"),
        (lambda: plot.ranking(offby.Errors(["mae"]), "r2"), "choose from mae"),
        (lambda: plot.ranking({}), "empty"),
        (lambda: plot.ranking([1.0]), "cannot draw a list"),
        (lambda: plot.ranking(offby.Errors(), width=0), "width"),
        (lambda: plot.over_time(profile_of([1], [2]), "p95"), "name it in metrics="),
    ],
)
def test_what_cannot_be_drawn_is_explained(draw, message):
    with pytest.raises((TypeError, ValueError), match=message):
        draw()
