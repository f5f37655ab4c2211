import pyarrow as pa
import pytest

import offby
from tests.forecasts.panels import COLUMNS, assert_exact, panel, spoilt


@pytest.mark.parametrize("by", ["id", "shop"])
def test_forecasts_are_exact(spark, by):
    rows, train = panel()
    frame = spark.createDataFrame(pa.table(rows := spoilt(rows))).repartition(3)
    scores = offby.score(frame, **COLUMNS, by=by, weight="w", train=train)
    for model in "ab":
        assert_exact(scores.total(model).to_dict(), rows, train, model, True)
