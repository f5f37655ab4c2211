"""Times offby beside its peers. Each benchmark script defines `run()`, which yields `Result`s."""

import multiprocessing
import resource
import sys
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

MIN_ROUNDS = 7
MIN_TIMED_SECONDS = 0.005


@dataclass(frozen=True)
class Result:
    """One line of the table. Lower figures are better; `target` is the least `peer / ours`."""

    work: str
    ours: float
    peer_name: str = ""
    peer: float | None = None
    target: float | None = None
    unit: str = "ns"

    def line(self) -> str:
        cells = [self.work, self._figure(self.ours), "", "", ""]
        if self.peer is not None:
            ratio = self.peer / self.ours
            cells[2] = f"{self._figure(self.peer)} {self.peer_name}"
            cells[3] = f"{ratio:,.2f}x" + (" (loss)" if ratio < 1 and not self.target else "")
            if self.target:
                cells[4] = f"{self.target:.3g}x" + ("" if ratio >= self.target else " (missed)")
        return "| " + " | ".join(cells) + " |"

    def _figure(self, value: float) -> str:
        return f"{value:,.0f} {self.unit}" if value >= 100 else f"{value:.3g} {self.unit}"


def _seconds(call: Callable[[], object], repeats: int) -> float:
    start = time.perf_counter()
    for _ in range(repeats):
        call()
    return (time.perf_counter() - start) / repeats


def best_seconds(
    calls: Mapping[str, Callable[[], object]], budget: float = 1.0
) -> dict[str, float]:
    """Each call's best time. The calls take turns, so that noise falls on all alike."""
    repeats = {}
    for name, call in calls.items():
        call()
        repeats[name] = max(1, int(MIN_TIMED_SECONDS / _seconds(call, 1)))
    best = dict.fromkeys(calls, float("inf"))
    rounds, deadline = 0, time.perf_counter() + budget
    while rounds < MIN_ROUNDS or time.perf_counter() < deadline:
        for name, call in calls.items():
            best[name] = min(best[name], _seconds(call, repeats[name]))
        rounds += 1
    return best


def compare(
    work: str,
    ours: Callable[[], object],
    peers: Mapping[str, Callable[[], object]],
    *,
    items: int = 1,
    target: float | None = None,
) -> Result:
    """Nanoseconds per item for offby and for the fastest of `peers`."""
    best = best_seconds({"offby": ours, **peers})
    scale = 1e9 / items
    if not peers:
        return Result(work, best["offby"] * scale)
    fastest = min(peers, key=best.__getitem__)
    return Result(work, best["offby"] * scale, fastest, best[fastest] * scale, target)


def show(results: Iterable[Result]) -> None:
    print("| Work | offby | Fastest peer | Ratio | Target |\n| --- | --- | --- | --- | --- |")
    for result in results:
        print(result.line(), flush=True)


def peak_megabytes():
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def apart(function, *arguments):
    """In a small, new process. One started from this process would inherit its peak on Linux."""
    with multiprocessing.get_context("forkserver").Pool(1) as pool:
        return pool.apply(function, arguments)
