"""A curve from the sums of every window, a chunk of windows at a time."""

from __future__ import annotations

from typing import TYPE_CHECKING

from offby.kernels import formulas, locks, native, sliding, terms

if TYPE_CHECKING:
    from offby.kernels.formulas import Formula
    from offby.kernels.layout import Term
    from offby.kernels.native import Floats
    from offby.kernels.samples import Samples
    from offby.kernels.sliding import Slider
    from offby.summaries.rolling import Rolling


class WindowSums:
    """Each chunk asks for the same sums in the same order, and so gets the same sliders.

    Moments are about pivots. Where those have drifted too far, a window's figure is left NaN and
    counted in `n_lost`.
    """

    def __init__(self, window: Rolling, metric: Formula, batch: Samples) -> None:
        self.window, self.metric, self.batch = window, metric, batch
        self.sliders: list[Slider] = []
        n = min(sliding.CHUNK, self.batch.n)
        self.store = native.allocate(n + 7)
        self.sizes = native.on_line(native.floats(self.store))
        for i in range(n):
            self.sizes[i] = self.window.size
        self.n_lost = 0

    def write(self, curve: Floats) -> bool:
        """Write every full window's figure, unless a sample is unusual or the formula unknown."""
        size, total = self.window.size, self.batch.n
        done = size - 1
        for i in range(done):
            curve[i] = formulas.UNDEFINED
        while done < total:
            restart, start = done, done - size + 1
            self._restart(restart)
            while start < total:
                self._enter(start, done)
                self.out, n_lost = native.at(curve, done), self.n_lost
                if not (self._figures() and self._is_plain()):
                    return False
                if self.n_lost > n_lost and 4 * (done - restart) >= max(size, sliding.CHUNK):
                    self.n_lost = n_lost  # nearer pivots are worth summing one window again
                    break
                if start % 2**16 < sliding.CHUNK and start > sliding.CHUNK:
                    locks.breathe()
                start += self.n
                done += self.wanted
        return True

    def _restart(self, sample: int) -> None:
        self.sliders.clear()
        self._enter(sample, sample)
        layout, y, p = self.window.layout, self.y, self.p
        self.error_pivot = self._centre(terms.error_about, y, p) if layout.error else 0.0
        self.target_pivot = self._centre(terms.target_about, y, p) if layout.target else 0.0
        self.prediction_pivot = self._centre(terms.target_about, p, y) if layout.prediction else 0.0

    def _centre(self, about: Term, y: Floats, p: Floats) -> float:
        """The mean of the chunk's last few samples, which a trend will stay near the longest."""
        n = min(self.n, 16)
        y, p = native.at(y, self.n - n), native.at(p, self.n - n)
        first = about(y[0], p[0], 0.0, 1.0)
        return first + terms.total(about, first, 1.0, y, p, y, False, n) / n

    def _enter(self, start: int, first_wanted: int) -> None:
        batch = self.batch
        self.start, self.n = start, min(sliding.CHUNK, batch.n - start)
        self.skipped = min(first_wanted - start, self.n)
        self.wanted = self.n - self.skipped
        self.y, self.p = native.at(batch.y, start), native.at(batch.p, start)
        self.n_used, self.is_ordinary = 0, True

    def _is_plain(self) -> bool:
        if self.batch.weighted or self.window.checks_domains:
            return self.window._is_plain(self.batch, self.start, self.start + self.n)
        return self.is_ordinary

    def _figures(self) -> bool:
        metric, out, n, unzoom = self.metric, self.out, self.wanted, 1.0 / terms.FULL_ZOOM
        if metric.function == formulas.largest:
            native.copy(out, self._slide(self._fill(terms.absolute, 0.0, True)), n)
            return True
        weights = self._column(metric.bottom if metric.is_quotient else metric.layout.weight)
        if metric.is_quotient:
            unzoom = unzoom if metric.layout.degrees[metric.top] else 1.0
            self._divide(self._terms(metric.top), weights, unzoom, metric.is_root)
        elif metric.function == formulas.bias:
            self._divide(self._fill(terms.signed_error, 0.0, False), weights, 1.0, False)
        elif metric.function == formulas.relative_bias:
            levels = self._column(metric.bottom)
            self._divide(self._fill(terms.signed_error, 0.0, False), levels, 1.0, False)
        elif metric.function == formulas.std:
            formulas.quotients(self._error_scatter(weights), weights, out, n, unzoom, True)
        elif metric.function == formulas.nrmse:
            squares, levels = self._column(metric.top), self._column(metric.bottom)
            formulas.nrmses(squares, levels, weights, out, n, unzoom)
        elif metric.function == formulas.r2:
            formulas.explained(self._column(metric.top), self._target_scatter(weights), out, n)
        elif metric.function == formulas.explained_variance:
            residuals = self._error_scatter(weights)
            formulas.explained(residuals, self._target_scatter(weights), out, n)
        elif metric.function == formulas.pearson:
            self._pearson(weights)
        else:
            return False
        return True

    def _column(self, column: int) -> Floats:
        if column != self.window.layout.weight:
            return self._slide(self._terms(column))
        if self.batch.weighted:
            return self._slide(self._fill(terms.unit, 0.0, False))
        return self.sizes

    def _terms(self, column: int) -> Slider:
        layout, k = self.window.layout, column - self.window.layout.first_term
        return self._fill(layout.terms[k], layout.parameters[k], False)

    def _error_scatter(self, weights: Floats) -> Floats:
        return self._scatter(self._fill(terms.error_about, self.error_pivot, False), weights)

    def _target_scatter(self, weights: Floats) -> Floats:
        return self._scatter(self._fill(terms.target_about, self.target_pivot, False), weights)

    def _pearson(self, weights: Floats) -> None:
        y, p = self._fill(terms.target_about, self.target_pivot, False), self._next(False)
        zoom = terms.FULL_ZOOM
        terms.fill(
            terms.target_about, self.prediction_pivot, zoom, self.p, self.y, p.values, self.n
        )
        crosses = self._product(y, p)
        y_scatters, p_scatters = self._scatter(y, weights), self._scatter(p, weights)
        y_firsts, p_firsts = native.at(y.values, self.skipped), native.at(p.values, self.skipped)
        formulas.comoments(crosses, y_firsts, p_firsts, weights, self.wanted)
        formulas.correlations(crosses, y_scatters, p_scatters, self.out, self.wanted)

    def _scatter(self, offsets: Slider, weights: Floats) -> Floats:
        seconds = self._product(offsets, offsets)
        self.n_lost += formulas.scatters(seconds, self._slide(offsets), weights, self.wanted)
        return seconds

    def _product(self, first: Slider, second: Slider) -> Floats:
        slider = self._next(False)
        sliding.multiply(first.values, second.values, slider.values, self.n)
        return self._slide(slider)

    def _fill(self, term: Term, parameter: float, is_max: bool) -> Slider:
        slider, zoom = self._next(is_max), terms.FULL_ZOOM
        if not terms.fill(term, parameter, zoom, self.y, self.p, slider.values, self.n):
            self.is_ordinary = False
        return slider

    def _next(self, is_max: bool) -> Slider:
        if self.n_used == len(self.sliders):
            self.sliders.append(sliding.slider(self.window.size, is_max, self.n))
        self.n_used += 1
        return self.sliders[self.n_used - 1]

    def _slide(self, slider: Slider) -> Floats:
        self._deal(slider)
        slider.gather(0, self.n, self.p, self.out)
        return native.at(slider.values, self.skipped)

    def _divide(self, slider: Slider, bottoms: Floats, unzoom: float, is_root: bool) -> None:
        """Slide and write the quotients, a few at a time so that dividing overlaps adding."""
        self._deal(slider)
        for start in range(0, self.n, 64):
            first, stop = max(start, self.skipped), min(start + 64, self.n)
            slider.gather(start, stop, self.p, self.out)
            if first < stop:
                tops, at = native.at(slider.values, first), first - self.skipped
                below, out = native.at(bottoms, at), native.at(self.out, at)
                formulas.quotients(tops, below, out, stop - first, unzoom, is_root)

    def _deal(self, slider: Slider) -> None:
        if self.batch.weighted and not slider.is_max:
            w = native.at(self.batch.w, self.start)
            sliding.multiply(slider.values, w, slider.values, self.n)
        slider.deal(self.n, self.y)
