# cython: nonecheck=True
"""The hot loop: messages, pairs and columns become events, and their times are checked."""

import math
import time
from typing import Any

import msgspec
import numpy as np

from offby.inputs import keys, numbers, times
from offby.kernels import native
from offby.kernels.locks import Lock
from offby.monitor.columns import fitting_key, per_model
from offby.monitor.counting import Counting
from offby.monitor.decoder import Decoder
from offby.monitor.event import Event
from offby.monitor.messages import REASONS, BadMessage, Refusal, saved_time
from offby.monitor.positions import Positions
from offby.monitor.settings import Fields, require
from offby.summaries.accumulator import counter

_NAN = float("nan")
_ONE_MESSAGE = (bytes, str, bytearray, memoryview, dict, type(None))
_CLOCK_SKEW = 300e6
_LEAST_LEAP = 30 * 86400e6


class Admission:
    """Every door leads to `_admit`. Each takes the monitor's lock.

    A stamp is the time of an event that has no time field. It is NaN for its time of arrival.
    """

    def __init__(self, fields: Fields, counting: Counting, lock: Lock) -> None:
        self.decoder, self.counting = Decoder(fields), counting
        self.fields, self.lock = fields, lock
        self.is_timed, self.has_key = fields.schema.time is not None, bool(fields.schema.by)
        widths = len(fields.schema.preds), len(fields.schema.by)
        self.is_plain = max(widths) == 1 and fields.model_field is None
        self.event = Event(len(fields.schema.preds))
        self.bad = dict.fromkeys(REASONS, 0)
        self.refused: list[BadMessage] = []
        self.source: Any = None  # the `SourceClock` of the batch
        self.slack = min(self.counting.step, _CLOCK_SKEW)
        self.reach = max(self.counting.window, _CLOCK_SKEW)
        self.leap = self.label_leap = max(self.counting.window, _LEAST_LEAP)
        if self.counting.tables is not None:
            self.label_leap = min(self.leap, self.counting.tables.timeout)

    def take_messages(
        self, batch: list[Any], source: Any, offset: Any, stamps: Any, positions: Positions
    ) -> None:
        if source is not None and not isinstance(source, str):
            raise TypeError(f"source must be text, not {source!r:.60}")
        ticks = None if stamps is None else times.column(stamps, False)[0].tolist()
        if ticks is not None and len(ticks) != len(batch):
            raise ValueError(f"there are {len(batch)} messages but {len(ticks)} stamps")
        self._acquire()
        try:
            if offset is not None:
                require(offset, "offset", source, "source")
                positions.record_batch(str(source), offset, len(batch))
            self.source = self.counting.clock.enter(str(source or ""))
            for i in range(len(batch)):
                if type(batch[i]) is not bytes:
                    self._refuse(batch[i][0], batch[i][1], batch[i][2])
                    continue
                stamp = _NAN if ticks is None else ticks[i]
                is_sound = times.EARLIEST <= stamp <= self.counting.clock.now
                self._take(batch[i], stamp if is_sound else _NAN, False)
            self._finish()
        finally:
            self._release()

    def take_pair(self, y_true: Any, y_pred: Any, w: Any, key: Any, model: Any, t: Any) -> None:
        is_usual = type(y_pred) is float and model is None and self.is_plain
        if is_usual and (type(key) is str if self.has_key else key is None):
            y_preds = [y_pred]
        else:
            given = per_model(self.fields, y_pred, key, model)
            y_preds = [numbers.number(value, "y_pred", -1) for value in given]
            key, model = fitting_key(self.fields, keys.plain(key)), keys.plain(model)
        target, weight = numbers.number(y_true, "y_true", -1), numbers.number(w, "w", -1)
        ticks = _NAN if t is None else float(times.moment(t, -1))
        self._acquire()
        try:
            self.source = self.counting.clock.enter("")
            self._take_pair(target, y_preds, weight, key, model, ticks, False)
            self._finish()
        finally:
            self._release()

    def take_columns(
        self, y_true: Any, y_preds: list[Any], w: Any, segments: Any, versions: Any, ticks: Any
    ) -> None:
        """The columns are contiguous and of one length. `segments` and `versions` are lists."""
        event, targets, weights = self.event, native.floats(y_true), native.floats(w)
        moments, n, table = native.floats(ticks), len(y_true), np.column_stack(y_preds)
        values = native.floats(table)
        self._acquire()
        try:
            self.source = self.counting.clock.enter("")
            for i in range(n):
                for k in range(event.width):
                    value = self.decoder.masked(values[i * event.width + k])
                    event.y_preds[k] = value if math.isfinite(value) else _NAN
                event.y_true, event.w = self.decoder.masked(targets[i]), weights[i]
                event.key = None if segments is None else segments[i]
                event.version = None if versions is None else versions[i]
                self._admit_pair(moments[i], False)
            self._finish()
        finally:
            self._release()

    def has_news(self, knows_of_sampling: bool) -> bool:
        """Whether there is anything for the monitor's callbacks."""
        tables = self.counting.tables
        if tables is not None and tables.overdue is not None and tables.overdue.has_news:
            return True
        if tables is not None and not knows_of_sampling and tables.is_sampling():
            return True
        return len(self.refused) > 0 or self.counting.feed.has_news

    def _acquire(self) -> None:
        for record in self.counting.history.plan.given:
            if not callable(record.term):
                record.terms(np.zeros(0), np.zeros(0))  # says how to load it with its function
        self.lock.acquire()
        self.source = None

    def _finish(self) -> None:
        self.counting.finish(self.source)
        self.source = None

    def _release(self) -> None:
        self.counting.is_torn |= self.source is not None
        self.lock.release()

    def _take(self, message: bytes, stamp: float, is_vouched: bool) -> None:
        try:
            self.decoder.decode(message, self.event)
            if not self.is_timed:
                self.event.t = self.event.at = stamp
            self._admit(message, stamp, not self.is_timed, is_vouched)
        except Refusal as refusal:
            # A blank line in a file is no message at all.
            if not (message.isspace() and message.endswith(b"\n")):
                self._refuse(refusal.reason, str(refusal), message)

    def _take_pair(
        self,
        y_true: float,
        y_preds: list[float],
        w: float,
        key: Any,
        version: Any,
        t: float,
        is_vouched: bool,
    ) -> None:
        event = self.event
        event.set_prediction(y_preds, w, key)
        for k in range(event.width):
            event.y_preds[k] = self.decoder.masked(event.y_preds[k])
        event.y_true, event.version = self.decoder.masked(y_true), version
        self._admit_pair(t, is_vouched)

    def _admit_pair(self, t: float, is_vouched: bool) -> None:
        event = self.event
        event.has_prediction = event.has_label = True
        event.t = event.at = t
        event.id = None
        try:
            self._admit(None, t, True, is_vouched)
        except Refusal as refusal:
            self._refuse(refusal.reason, str(refusal), None)

    def _admit(
        self, message: bytes | None, stamp: float, needs_time: bool, is_vouched: bool
    ) -> None:
        event, source, now = self.event, self.source, self.counting.clock.now
        if math.isnan(event.at) and needs_time:
            event.t = event.at = now
            source.time = max(source.time, now)  # no later event is needed to vouch for it
        if not math.isnan(event.at):
            if not (event.t >= times.EARLIEST and event.at <= now):
                event.t, event.at = self._checked(event.t, now), self._checked(event.at, now)
            least = self.leap if event.has_prediction else self.label_leap
            if not is_vouched and (source.held is not None or source.leaps(event.at, least)):
                self._weigh_leap(message, stamp, source.leaps(event.at, least))
                return
        if event.has_prediction and self.counting.has_versions:
            event.model = self.counting.number_of(event.version)
        self.counting.add(event, source)

    def _checked(self, t: float, now: float) -> float:
        """The time to file an event under. One a little ahead of the clock happened just now."""
        if not times.EARLIEST <= t <= times.LATEST:
            raise Refusal("invalid_time", "the time is missing, or outside the years 1678 to 2262")
        if t > now + self.reach:
            ahead = (t - now) / 1e6
            raise Refusal("future", f"the time is {ahead:,.0f} s ahead of this machine's clock")
        return now if t > now + self.slack else t

    def _weigh_leap(self, message: bytes | None, stamp: float, leaps: bool) -> None:
        """Hold an event that leaps ahead. The next one shows whether the stream went with it."""
        event = self.event
        y_preds = [event.y_preds[k] for k in range(event.width)]
        pair = [event.y_true, y_preds, event.w, event.key, event.version]
        held, own = self.source.held, (pair if message is None else message, stamp)
        self.source.held = own if held is None else None
        if held is None:
            return
        if leaps:
            self._retake(held[0], held[1])
        else:
            self._drop(held[0], held[1])
        self._retake(own[0], own[1])

    def _retake(self, item: Any, stamp: float) -> None:
        if type(item) is bytes:
            self._take(item, stamp, True)
        else:
            y_true, y_preds, w, key, version = item
            self._take_pair(y_true, y_preds, w, key, version, stamp, True)

    def _drop(self, item: Any, stamp: float) -> None:
        event, message = self.event, item if type(item) is bytes else None
        try:
            if message is not None:
                self.decoder.decode(message, event)
                moment = event.at if self.is_timed else stamp
                if not (event.has_prediction or self.source.leaps(moment, self.leap)):
                    event.t = event.at = _NAN  # a label can do without its time
                    self.counting.add(event, self.source)
                    return
            raise Refusal("future", "its time leaps far ahead of the messages before and after it")
        except Refusal as refusal:
            self._refuse(refusal.reason, str(refusal), message)

    def _refuse(self, reason: str, detail: str, message: bytes | None) -> None:
        self.bad[reason] += 1
        if message is not None:
            self.refused.append(BadMessage(reason, detail, message))

    def checked_time(self, t: times.Time) -> float:
        """A time up to which the clock may be moved: by default, now."""
        now = math.floor(time.time() * 1e6)
        return now if t is None else self._checked(times.moment(t, -1), now)

    def held(self) -> dict[str, Any]:
        sources = self.counting.clock.sources
        return {name: source.held for name, source in sources.items() if source.held is not None}

    def absorb(self, other: "Admission") -> None:
        for reason, count in other.bad.items():
            self.bad[reason] += count
        for name, held in other.held().items():
            source = self.counting.clock.sources[name]
            self.bad["future"] += source.held is not None  # no next event can vouch for both
            source.held = held

    def content(self) -> dict[str, Any]:
        held = []
        for name, (item, stamp) in self.held().items():
            if type(item) is not bytes:
                item = [*item[:3], keys.encode(item[3]), keys.encode(item[4])]
            held.append([name, item, None if math.isnan(stamp) else stamp])
        return {"bad": dict(self.bad), "held": held}

    def load(self, content: dict[str, Any]) -> None:
        self.bad.update({reason: counter(content["bad"][reason]) for reason in REASONS})
        for name, item, stamp in content["held"]:
            if type(item) is not bytes:
                y_true, y_preds, w, key, version = item
                y_preds = [float(y_preds[k]) for k in range(self.event.width)]
                item = [float(y_true), y_preds, float(w), keys.decode(key), keys.decode(version)]
            moment = _NAN if stamp is None else saved_time(stamp)
            self.counting.clock.sources[name].held = (item, moment)


def as_batch(messages: Any) -> list[Any]:
    items = [messages] if isinstance(messages, _ONE_MESSAGE) else messages
    return [item if type(item) is bytes else _as_bytes(item) for item in items]


def _as_bytes(item: Any) -> bytes | BadMessage:
    """A `BadMessage` stands for one that a decoder of another format has refused."""
    if isinstance(item, BadMessage):
        return item
    if isinstance(item, str):
        return item.encode(errors="surrogatepass")
    if isinstance(item, bytes | bytearray | memoryview):
        return bytes(item)
    if item is None or isinstance(item, dict):
        return msgspec.json.encode(item)
    raise TypeError(f"a message must be JSON, as bytes, text or a dict, not {type(item).__name__}")
