"""Regression metrics for river that are quicker than its own, and whose `revert` is exact."""

from offby.river.metrics import MAE, MAPE, MSE, R2, RMSE, RMSLE, SMAPE

__all__ = ["MAE", "MAPE", "MSE", "R2", "RMSE", "RMSLE", "SMAPE"]
