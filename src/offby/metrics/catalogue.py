"""The built-in metrics. Tests, displays and `offby.rmse` and its like all go by these records."""

import functools
import re
from dataclasses import replace
from typing import Any

from offby.metrics.record import Domain, Metric, Parameter

_NONZERO = Domain("nonzero_target", "a target other than 0", counter="zero_targets")
_LOGS = Domain("above_minus_one", "values above -1")
_POSITIVE_PREDICTION = Domain("positive_prediction", "a prediction above 0")
_COUNTS = Domain("count_and_rate", "a target of 0 or more, and a prediction above 0")
_POSITIVE = Domain("both_positive", "values above 0")

_DELTA = Parameter("DELTA", "above 0", lambda delta: 0 < delta <= 1e150, 1.5)
_LEVEL = Parameter("Q", "from 0 to 1", lambda q: 0 <= q <= 1, 0.9)
_TOLERANCE = Parameter("TOL", "of 0 or more", lambda tolerance: 0 <= tolerance <= 1e150, 0.5)
_POWER = Parameter(
    "P", "from -100 to 0 or from 1 to 100", lambda p: -100 <= p <= 0 or 1 <= p <= 100, 1.5
)

_BY_DEFAULT = (
    Metric("mse", "squared_error", unit="squared", title="MSE"),
    Metric("rmse", "squared_error", formula="root_mean", unit="target", title="RMSE"),
    Metric("mae", "absolute_error", unit="target", title="MAE"),
    Metric("max_error", formula="largest", unit="target"),
    Metric("bias", formula="bias", unit="target", better="zero"),
    Metric("std", formula="std", unit="target", title="std of error"),
    Metric("mape", "relative_error", domain=_NONZERO, unit="fraction", title="MAPE"),
    Metric("smape", "symmetric_error", unit="fraction", title="sMAPE"),
    Metric("wape", "absolute_error", over="absolute_target", unit="fraction", title="WAPE"),
    Metric(
        "nrmse",
        "squared_error",
        formula="nrmse",
        over="absolute_target",
        unit="fraction",
        title="NRMSE",
    ),
    Metric("r2", "squared_error", formula="r2", better="higher", title="R²"),
    Metric("explained_variance", formula="explained_variance", better="higher"),
)
_ON_REQUEST = (
    Metric("msle", "squared_log_error", domain=_LOGS, title="MSLE"),
    Metric("rmsle", "squared_log_error", formula="root_mean", domain=_LOGS, title="RMSLE"),
    Metric("huber", "huber", unit="squared", parameter=_DELTA),
    Metric("pinball", "pinball", unit="target", parameter=_LEVEL),
    Metric("within", "within", unit="fraction", better="higher", parameter=_TOLERANCE),
    Metric("pearson", formula="pearson", better="higher"),
    Metric("concordance", "squared_error", formula="concordance", better="higher"),
    Metric(
        "pbias",
        formula="relative_bias",
        over="absolute_target",
        unit="fraction",
        better="zero",
        title="percent bias",
    ),
    Metric("log_cosh", "log_cosh_error", title="log-cosh"),
    Metric("poisson", "poisson_deviance", domain=_COUNTS, title="Poisson deviance"),
    Metric("gamma", "gamma_deviance", domain=_POSITIVE, title="gamma deviance"),
    # The power decides the term and the domain of these two: see `_for_power`.
    Metric("tweedie", "tweedie", domain=_COUNTS, title="Tweedie deviance", parameter=_POWER),
    Metric(
        "d2", "tweedie", formula="d2", domain=_COUNTS, better="higher", title="D²", parameter=_POWER
    ),
    Metric("median_ae", formula="quantile", unit="target", title="median error"),
)
_INTERVAL = Parameter("LEVEL", "above 0 and below 1", lambda level: 0 < level < 1, 0.8)
_QUANTILE_LEVEL = _INTERVAL._replace(letter="Q", example=0.9)
_AIMED: dict[str, Any] = {"needs": "quantiles", "unit": "fraction", "better": "zero"}
_OF_FORECASTS = (
    Metric("relative_mae", needs="baseline", title="relative MAE"),
    Metric("skill", needs="baseline", better="higher"),
    Metric("mase", "absolute_error", needs="train", title="MASE"),
    Metric("rmsse", "squared_error", needs="train", formula="root_mean", title="RMSSE"),
    Metric("crps", needs="quantiles", unit="target", title="CRPS"),
    Metric("winkler", needs="quantiles", unit="target", title="Winkler", parameter=_INTERVAL),
    Metric("coverage", parameter=_INTERVAL, **_AIMED),
    Metric("calibration", parameter=_QUANTILE_LEVEL, **_AIMED),
)

RECORDS = {record.name: record for record in (*_BY_DEFAULT, *_ON_REQUEST)}
DEFAULTS = tuple(record.name for record in _BY_DEFAULT)
# These take more than a target and a prediction, so only a `Scores` can be filled with them.
FORECASTS = {record.name: record for record in _OF_FORECASTS}
_ALL = RECORDS | FORECASTS

_QUANTILE = re.compile(r"p(\d+(?:\.\d+)?)", re.ASCII)
_ANY_QUANTILE = Metric("p", formula="quantile", unit="target")
_UNKNOWN = Metric("figure")


def is_built_in(name: str) -> bool:
    return name.partition(":")[0] in _ALL or _QUANTILE.fullmatch(name) is not None


@functools.lru_cache(maxsize=1024)
def describe(name: str) -> Metric:
    """A name's record, for showing it. Any name that is not built in gets a plain one."""
    return (
        _ANY_QUANTILE if _QUANTILE.fullmatch(name) else _ALL.get(name.partition(":")[0], _UNKNOWN)
    )


def parse(name: str) -> tuple[Metric, float]:
    """A name's record, and its parameter or quantile level."""
    if not isinstance(name, str):
        raise TypeError(f"a metric is a name or an offby.Metric, not {name!r:.60}")
    if quantile := _QUANTILE.fullmatch("p50" if name == "median_ae" else name):
        if not 0 < float(quantile[1]) <= 100:
            raise ValueError(f"the quantile {name!r:.60} must be above p0 and at most p100")
        return describe(name), float(quantile[1]) / 100
    family, _, text = name.partition(":")
    if family in _ALL and (wanted := _ALL[family].parameter):
        try:
            if wanted.accepts(value := float(text)):
                record = _ALL[family]
                record = replace(record, ideal=value) if record.better == "zero" else record
                return _for_power(record, value) if wanted is _POWER else record, value
        except ValueError:
            pass
        raise ValueError(f"{name!r:.60} must be written {family}:{wanted.letter}, {wanted.wording}")
    if name not in _ALL:
        known = [f"{n}:{r.parameter.letter}" if r.parameter else n for n, r in _ALL.items()]
        raise ValueError(f"unknown metric {name!r:.60}; choose from {', '.join(known)}, p95, ...")
    return _ALL[name], 0.0


def _for_power(record: Metric, power: float) -> Metric:
    if power == 0:
        formula = "r2" if record.formula == "d2" else "mean"
        return replace(record, term="squared_error", formula=formula, domain=None)
    if power in (1, 2):
        named = RECORDS["poisson" if power == 1 else "gamma"]
        return replace(record, term=named.term, domain=named.domain)
    domain = _POSITIVE_PREDICTION if power < 0 else _COUNTS if power < 2 else _POSITIVE
    return replace(record, domain=domain)
