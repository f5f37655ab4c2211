"""What the errors let you conclude: drift, confidence intervals and model comparison."""

from offby.inference.comparison import Comparison
from offby.inference.drift import Drift, transitions
from offby.inference.episode import Episode
from offby.inference.intervals import Interval, Intervals

__all__ = ["Comparison", "Drift", "Episode", "Interval", "Intervals", "transitions"]
