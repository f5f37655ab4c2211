"""The report's charts, as Matplotlib figures.

Each chart takes a `Scores`, an accumulator, a `Monitor`, a `Profile`, or a dict of them by name.
It draws on a new figure, or on `ax`: a Matplotlib Axes, or a list with one for each panel.

>>> import offby, offby.plot
>>> routes = offby.Grouped(offby.Errors())
>>> routes.update_many([60, 300], [64, 290], key=["LGA-BOS", "JFK-LAX"])
>>> figure = offby.plot.worst_segments(routes)
>>> figure.axes[0].containers[0].datavalues.tolist()
[10.0, 4.0]
"""

from offby.plot.bars import ranking, worst_segments
from offby.plot.history import over_time
from offby.plot.profile import Profile
from offby.plot.reliability import calibration
from offby.plot.shape import distribution, residuals

__all__ = [
    "Profile",
    "calibration",
    "distribution",
    "over_time",
    "ranking",
    "residuals",
    "worst_segments",
]
