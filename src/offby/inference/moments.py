"""The mean and standard deviation of a series, without the overhead of NumPy's own."""

import math

import numpy as np
from numpy.typing import NDArray


def average(series: NDArray[np.float64]) -> float:
    return float(series.sum()) / series.size


def moments(series: NDArray[np.float64]) -> tuple[float, float]:
    mean = average(series)
    return mean, math.sqrt(average(np.square(series - mean)))
