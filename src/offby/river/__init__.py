"""Regression metrics for river that are quicker than its own, and whose `revert` is exact."""

from offby.core import prefer_wide_builds

prefer_wide_builds(__path__)

from offby.river.metrics import MAE, MAPE, MSE, R2, RMSE, RMSLE, SMAPE  # noqa: E402

__all__ = ["MAE", "MAPE", "MSE", "R2", "RMSE", "RMSLE", "SMAPE"]
