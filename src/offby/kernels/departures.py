"""The quantile sketch of a count window, kept current without subtraction.

At a rebuild, each sample notes what its bucket and the whole sketch will weigh once it has left.
When it leaves, they are set to that, plus what has come since.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from offby.kernels import native, sketch

if TYPE_CHECKING:
    from offby.kernels.samples import Samples
    from offby.kernels.sketch import Sketch


class Departures:
    """The notes, three numbers a sample: its error, its bucket's weight, and the total weight."""

    def __init__(self) -> None:
        self.arrivals = sketch.empty()
        self.store = native.allocate(0)
        self.first = self.n_notes = 0  # the samples that have notes
        self.start = self.stop = 0  # the samples that the sketch holds

    def catch_up(self, whole: Sketch, ring: Samples, head: int, start: int, stop: int) -> None:
        """Make `whole` hold the samples from `start` to `stop`, the last of them before `head`."""
        if start > self.first + self.n_notes:
            self._rebuild(whole, ring, head, stop - start)
            self.first = start
        else:
            for behind in range(stop - self.stop, 0, -1):
                i = head - behind if head >= behind else head - behind + ring.n
                whole.add(ring.p[i] - ring.y[i], ring.w[i])
                self.arrivals.add(ring.p[i] - ring.y[i], ring.w[i])
            for k in range(self.start - self.first, start - self.first):
                error = self.notes[3 * k]
                whole.slot(error)[0] = self.notes[3 * k + 1] + self.arrivals.slot(error)[0]
                whole.total = self.notes[3 * k + 2] + self.arrivals.total
        self.start, self.stop = start, stop

    def _rebuild(self, whole: Sketch, ring: Samples, head: int, n: int) -> None:
        if self.n_notes != n:
            self.store = native.allocate(3 * n)
            self.notes, self.n_notes = native.floats(self.store), n
        whole.clear()
        self.arrivals.clear()
        i = head
        for k in range(n - 1, -1, -1):
            i = (i or ring.n) - 1
            error = ring.p[i] - ring.y[i]
            self.notes[3 * k] = error
            self.notes[3 * k + 1] = whole.slot(error)[0]
            self.notes[3 * k + 2] = whole.total
            whole.add(error, ring.w[i])
