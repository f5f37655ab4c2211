# cython: nonecheck=True
"""What becomes of an event once its time is accepted: the join, the history, drift."""

import math
from collections.abc import Callable
from typing import Any

from offby.inputs import keys
from offby.kernels import native
from offby.monitor import settling
from offby.monitor.clock import Clock, SourceClock
from offby.monitor.event import Event, Receiver
from offby.monitor.history import History
from offby.monitor.join_tables import JoinTables
from offby.monitor.matcher import Matcher
from offby.monitor.messages import MAX_VERSIONS, Refusal
from offby.monitor.ordered_feed import OrderedFeed
from offby.monitor.settling import Settling
from offby.summaries.accumulator import counter

_NAN = float("nan")
_INF = float("inf")
# So many rows are kept fine while the clock holds back, in case a slower source needs them.
_MOST_HELD_ROWS = 250_000


class Counting(Receiver):
    """All that the monitor has counted. The caller holds the monitor's lock."""

    def __init__(
        self,
        names: list[str],
        history: History,
        new_feed: Callable[[], OrderedFeed],
        tables: JoinTables | None,
        corrections: float,
        is_timed: bool,
    ) -> None:
        self.names, self.history, self.tables = names, history, tables
        self.numbers = {name: number for number, name in enumerate(names)}
        self.new_feed, self.feed = new_feed, new_feed()
        self.has_versions = self.feed.versions is not None
        self.corrections, self.is_timed = corrections, is_timed
        self.matcher = (
            None if tables is None else Matcher(tables, self, corrections, self.has_versions)
        )
        self.window = history.steps.shortest
        self.step = history.steps.of_window[history.steps.shortest]
        # A wrong time that is not further ahead than this cannot empty the window.
        self.clock = Clock(max(self.step, min(self.window / 4, 300e6)))
        self.late = self.changes = 0
        #: The models that it once had, whose numbers in the history follow those of `names`.
        self.former: list[str] = []
        #: The `Shelved`, if any part of it can be on disk.
        self.shelved: Any = None
        #: Whether a change has failed half way, so that it must not be saved.
        self.is_torn = False

    def all_names(self) -> list[str]:
        return self.names + self.former

    def use(self, shelved: Any, waiting: Any) -> None:
        self.shelved, self.changes = shelved, self.changes + 1
        if self.matcher is not None and self.tables is not None:
            self.matcher.on_disk = waiting
            self.tables.rolls = None if waiting is None else waiting.rolls

    def is_near_upkeep(self) -> bool:
        """Whether the next event may set off work that is not compiled."""
        history, steps = self.history, self.feed.steps
        if not native.is_compiled() or self.tables is not None or self.feed.is_needed:
            return True
        if history.table.n >= history.room or history.deferred is not None:
            return True
        return history.keys.is_nearly_full() or (steps is not None and steps.is_nearly_full())

    def number_of(self, version: Any) -> int:
        """A version's number as a model. One that is new gets the next."""
        number = self.numbers.get(version)
        if number is None:
            name = str(keys.identity(version))
            if name not in self.numbers:
                if len(self.names) >= MAX_VERSIONS:
                    raise Refusal("too_large", f"there are already {MAX_VERSIONS:,} models")
                self.numbers[name] = len(self.names)
                self.names.append(name)
                self.feed.add_models()
            number = self.numbers[name]
        return number

    def add(self, event: Event, source: SourceClock) -> None:
        """`event.at` is NaN for a label that has no time."""
        clock, is_timed = self.clock, not math.isnan(event.at)
        if self.history.table.n >= self.history.room:
            self.history.coarsen(self.aging_time())
        if is_timed:
            source.has_times = True
            source.has_labels = source.has_labels or event.has_label
            clock.see(source, event.at)
        is_late = event.at < source.time and (
            event.at < settling.step_start(source.time, self.step) + self.step - self.window
        )
        event.at = max(event.at, source.time) if is_timed else max(clock.newest, source.apparent())
        self.move(source)
        if self.matcher is None or self.tables is None or event.id is None:
            event.low, event.high = source.repeats, 0  # keeps each source's order within one time
            self.history.file(event, 1, True)
            self.feed.add(event)
            self.late += is_late
            return
        paired = _NAN
        if event.has_prediction or event.has_label:
            paired = self.matcher.offer(event)
        else:
            self.tables.null_labels += 1
        self.late += is_late and not math.isnan(paired)
        if source.has_times:
            return
        # Labels without times are at least as far on as their predictions. If they have none,
        # they must not hold the clock for ever.
        if math.isnan(paired):
            source.time = max(source.time, event.at - self.tables.timeout / 2)
        else:
            clock.see(source, paired)

    def move(self, source: SourceClock) -> None:
        """Act on how far the clock has come."""
        now = self.clock.reached(source)
        sure = -_INF if self.clock.is_holding else now
        lag = 0.0
        if self.matcher is None or self.tables is None or self.feed.settling is None:
            self.feed.advance(sure)
        else:
            self.matcher.close(sure)
            self.tables.set_clock(now)
            self.tables.expire(-_INF if self.tables.is_one_sided() else sure)
            self.feed.advance(self._heard_until(sure))
            lag = self.feed.settling.lag if self.feed.settling.lag < _INF else 0.0
        self.history.idle_before = now - lag - self.window

    def finish(self, source: SourceClock) -> None:
        """After a batch, or any other change."""
        self.changes += 1
        self.move(source)
        if self.history.deferred:
            self.history.flush()
        self.history.coarse_until = min(self.history.coarse_until, self.clock.now + self.step)
        if self.tables is not None and self.feed.settling is not None:
            self.tables.set_clock(self.clock.apparent())
            self.feed.settling.go_back_to(self.clock.now)
            if not self.tables.predictions.total():
                self.release_complete()

    def release_complete(self) -> None:
        """Feed the pairs that no pending prediction comes before, whatever the delays."""
        if self.tables is None or self.tables.open.size or self.clock.is_holding:
            return
        if self.feed.queue.size:
            pending = self.tables.earliest_pending() if self.tables.predictions.total() else _INF
            self.feed.release(min(pending, self.clock.apparent()) - 1.0)

    def predicted(self, event: Event, n: int) -> None:
        if n:
            self.history.file(event, n, False)

    def paired(self, event: Event) -> None:
        self.history.file(event, 0, True)
        self.feed.add(event)

    def most_waiting(self) -> int:
        """The number of events in the fullest of the places that `max_pending` limits."""
        most, tables = self.feed.queue.size, self.tables
        if tables is None:
            return most
        return max(most, tables.predictions.total(), tables.labels.total(), tables.open.size)

    def whole_history(self) -> History:
        """With the pairs that are still open, in which case it is a copy."""
        if self.tables is None or not self.tables.open.size:
            return self.history
        history = self.history.copy()
        pair = self.tables.spare
        for row in range(self.tables.open.head, self.tables.open.tail):
            if self.tables.open.is_live(row):
                self.tables.read_pair(row, pair)
                history.file(pair, 0, True)
        history.flush()
        return history

    def whole_feed(self) -> OrderedFeed:
        """As it will be once the clock is sure, in which case it is a copy."""
        now, tables, feed = self.clock.apparent(), self.tables, self.feed
        if tables is None or feed.settling is None:
            is_due = feed.steps is not None and self.clock.is_holding and feed.steps.would_move(now)
            if feed.queue.next_turn() > now and not is_due:
                return feed
        else:
            is_due = tables.closing.next_turn() <= now - self.corrections
            if not (is_due or feed.settling.would_move(self._heard_until(now))):
                return feed
        twin = self.new_feed()
        twin.load(feed.content())
        if tables is not None:
            for row in tables.open_rows():
                tables.read_pair(row, tables.spare)
                if tables.spare.at <= now - self.corrections:
                    twin.add(tables.spare)
            now = self._heard_until(now)
        twin.advance(now)
        return twin

    def settled(self, delays: Settling | None) -> float:
        """Where the newest settled step ends."""
        now, step = self.clock.apparent(), self.history.finest
        edge = settling.step_start(now, step) + step
        if self.tables is not None and delays is not None:
            # Whatever the delays, a step is settled once every label of it has come.
            pending = _INF if self.corrections else self.tables.earliest_pending()
            complete = edge if math.isinf(pending) else settling.step_start(min(pending, now), step)
            edge = delays.settled
            if not self.corrections and complete > delays.first:
                edge = max(edge, complete)
            edge = self._with_predictions(edge)
        return max(edge, settling.step_start(self.history.coarse_until, step))

    def _with_predictions(self, edge: float) -> float:
        """A window does not move on past the newest prediction only because labels still come."""
        step = self.history.finest
        return (
            min(edge, settling.step_start(self.history.newest, step) + step)
            if self.is_timed
            else edge
        )

    def _heard_until(self, now: float) -> float:
        """Labels that have a source of their own settle nothing while it is silent."""
        assert self.tables is not None
        if self.clock.labelled > -_INF:
            now = max(min(now, self.clock.labelled), now - self.tables.timeout)
        return now - self.corrections

    def aging_time(self) -> float:
        """The time by which the history's steps are old or not."""
        now = min(self.clock.apparent(), self.clock.newest)
        if self.tables is not None and self.feed.settling is not None:
            settled = self.feed.settling.settled
            waited = now - self.tables.timeout - self.corrections
            now = self._with_predictions(settled if settled > -_INF else waited)
        return -_INF if self.clock.is_holding and self.history.table.n < _MOST_HELD_ROWS else now

    def absorb(self, other: "Counting") -> None:
        """Take in another monitor's counts, and pair the halves that were apart."""
        models = [self.number_of(name) for name in other.names]
        self.clock.absorb(other.clock.content())
        self.former += [name for name in other.former if name not in self.all_names()]
        former = [self.all_names().index(name) for name in other.former]
        self.history.absorb(other.history, models + former)
        self.feed.absorb(other.feed, models)
        self.late += other.late
        if self.matcher is not None and other.tables is not None:
            self.matcher.closed_until = -_INF  # so that they reach the feed in order
            self.matcher.absorb(other.tables, models)
        self.finish(self.clock.enter(None))

    def content(self) -> dict[str, Any]:
        if self.is_torn:
            raise ValueError(
                "this monitor failed in the middle of a change, and is not saved: resume it from "
                "its last checkpoint"
            )
        return {
            "former": list(self.former),
            "versions": list(self.names) if self.has_versions else None,
            "clock": self.clock.content(),
            "history": self.history.content(),
            "join": None if self.tables is None else self.tables.content(),
            "feed": self.feed.content(),
            "late": self.late,
        }

    def load(self, content: dict[str, Any]) -> None:
        for number, name in enumerate(content["versions"] if self.has_versions else ()):
            if not isinstance(name, str) or self.number_of(name) != number:
                raise ValueError("the models' names are unsound")
        self.clock.absorb(content["clock"])
        self.former = [str(name) for name in content["former"]]
        if len(set(self.all_names())) < len(self.all_names()) or (
            self.has_versions and self.former
        ):
            raise ValueError("the models' names are unsound")
        self.history.load(content["history"], len(self.all_names()))
        if self.tables is not None:
            self.tables.load(content["join"], len(self.names) if self.has_versions else None)
        self.feed.load(content["feed"])
        self.late = counter(content["late"])
