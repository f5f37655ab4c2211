"""No model wins by leaving out rows, and no verdict depends on how a panel is sorted."""

import numpy as np
import pandas as pd
import pytest

import offby
from offby import plot
from offby.cli import main
from offby.inputs.schema import FileOptions
from offby.page import content

OWN = offby.Metric("own", lambda y, p: np.abs(np.log(p / y)))


def dodging(dodge):
    """On each row, shy is worse than bold, or has no prediction that counts."""
    is_hard = np.arange(200) % 4 == 0
    shy, bold = np.where(is_hard, dodge, 12), np.where(is_hard, 90, 11)
    return pd.DataFrame({"y_true": 10.0, "shy": shy, "bold": bold, "id": range(200)})


CASES = [("rmse", np.nan), *((m, -5) for m in ("rmsle", "poisson", "gamma", "tweedie:1.5"))]


@pytest.mark.parametrize(("metric", "dodge"), [*CASES, (OWN, -5)])
def test_a_model_cannot_win_by_dodging(metric, dodge):
    rows, named = dodging(dodge), {"pred": ["shy", "bold"], "metrics": [metric]}
    scores, name = offby.score(rows[:1], **named), getattr(metric, "name", metric)
    scores.update(rows[1:4])  # which has nothing to dodge
    scores.merge(offby.loads(offby.dumps(offby.score(rows[4:], **named))))
    assert scores.total("shy").get(name) < scores.total("bold").get(name)
    assert scores.ranked() == scores.rollup(by=[]).ranked() == ["bold", "shy"]
    assert scores.shared("bold", name).count == 150
    bars = plot.ranking(scores).axes[0].containers[0].datavalues
    assert bars.tolist() == [scores.shared(m, name).get(name) for m in ("bold", "shy")]
    assert offby.report(rows, None, **named).headline.startswith("bold has")


@pytest.mark.parametrize(("metric", "dodge"), CASES)
def test_nor_in_long_format(metric, dodge, tmp_path, capsys):
    long = dodging(dodge).melt(["id", "y_true"], var_name="model", value_name="y_pred")
    scores = offby.score(long, model_field="model", id="id", metrics=[metric])
    assert (scores.ranked(), scores.shared("bold", metric).count) == (["bold", "shy"], 150)
    long.to_csv(path := tmp_path / "long.csv")
    main(["score", str(path), "--model-field", "model", "--id", "id", "--metric", metric])
    table = capsys.readouterr().out.partition("on the rows that all models predicted")[2]
    assert [line.split()[:2] for line in table.splitlines()[3:5]] == [
        ["bold", "150"],
        ["shy", "150"],
    ]


def test_a_panel_gets_one_verdict_however_it_is_sorted():
    rng = np.random.default_rng(0)
    rows = pd.MultiIndex.from_product([range(20), range(300)], names=["id", "t"]).to_frame(False)
    swing = 1 + 0.5 * np.sin(rows.t / 40)
    rows = rows.assign(y_true=0, a=rng.normal(0, swing), b=rng.normal(0, 1.3, len(rows)))
    given = {"pred": ["a", "b"], "by": "id"}
    first, second = (
        content.gather(rows.sort_values(order), FileOptions(), None, dict(given)).comparison
        for order in (["id", "t"], ["t", "id"])
    )
    assert len(first.segments) == 20 and first.winner == second.winner
    assert first.difference("a", "b")[:3] == pytest.approx(second.difference("a", "b")[:3])
