"""Decides what people are told, and sends it from threads of its own."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Self

from offby.inference import Episode
from offby.inputs.text import printable
from offby.metrics.text_tables import format_value
from offby.monitor.health import Health, label_delay, minute
from offby.monitor.messages import MAX_MODELS
from offby.monitor.monitor import Monitor
from offby.monitor.sources.base import Notify
from offby.operations.destinations import Destination
from offby.operations.outbox import Notice, Outbox

_LONG_OVER_SECONDS = 3600.0
_FIRST_RETRY_SECONDS, _LAST_RETRY_SECONDS = 1.0, 300.0
_CLOSING_SECONDS = 10.0
_POLL_SECONDS = 0.2
_BACKLOG_SECONDS = 5.0
_MOST_CAUSES = 5


class Notifier:
    """Compares what is so with what was told, so it needs no event to come exactly once."""

    def __init__(
        self,
        monitor: Monitor,
        health: Health,
        destinations: Sequence[Destination],
        path: Path,
        name: str,
        log: Notify,
    ) -> None:
        self._monitor, self._health, self._log = monitor, health, log
        self._name = printable(name, 80)
        self._outbox = Outbox(path, [one.name for one in destinations], log)
        told = self._outbox.open()
        self._changed = {model for model in monitor.models if _subject(model) in told}
        for subject in told.keys() - set(map(_subject, self._changed)):
            if told[subject].kind == "drift":
                text = "The monitor no longer has this model."
                self._outbox.add(Notice("drift", subject, text, is_over=True))
        self._changed.update(monitor.models[-MAX_MODELS:])
        self._next_check, self._closing = 0.0, threading.Event()
        self._reviewing, self._has_caught_up = threading.Lock(), False
        self._watcher = threading.Thread(target=self._watch_health, daemon=True)
        self._senders = [
            threading.Thread(target=self._deliver, args=[one], daemon=True) for one in destinations
        ]

    def __enter__(self) -> Self:
        for thread in (self._watcher, *self._senders):
            thread.start()
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self._review_health(has_ended_well=error is None)
        # A mistake in the very first command is seen by whoever typed it.
        was_running = self._health.commits or not self._outbox.is_new
        subject = "the monitor has stopped"
        if isinstance(error, Exception) and was_running and subject not in self._outbox.open():
            text = f"It stopped with an error, and sees nothing: {printable(error, 500)}"
            self._outbox.add(Notice("stopped", subject, text))
        deadline = time.monotonic() + _CLOSING_SECONDS
        self._closing.set()
        for thread in (self._watcher, *self._senders):
            thread.join(max(deadline - time.monotonic(), 0))
        if was_running:
            self._outbox.save()
        if self.unsent():
            self._log(f"notifications that wait for the next start: {self.unsent()}")

    def unsent(self) -> int:
        return len(self._outbox)

    def note_change(self, model: str) -> None:
        self._changed.add(model)

    def review(self, commit: Callable[[], None]) -> None:
        """Between batches: tell of the episodes that have changed, unless this is a backlog."""
        if self._changed and (self._health.caught_up or self._is_in_the_present()):
            commit()  # so that no crash takes back what people have been told
            changed, self._changed = self._changed, set()
            for model in sorted(changed):
                self._review_model(model)
        self._has_caught_up |= self._health.caught_up

    def _is_in_the_present(self) -> bool:
        """A busy monitor may never quite catch up."""
        if time.monotonic() < self._next_check or not self._has_true_times():
            return False
        self._next_check = time.monotonic() + _BACKLOG_SECONDS
        span = self._monitor.span(self._monitor.models[-1])
        return span.end is not None and not span.stale

    def _has_true_times(self) -> bool:
        """Without a time field, all of a backlog may seem to have happened just now."""
        return self._monitor.fields.schema.time is not None or self._has_caught_up

    def _review_model(self, model: str) -> None:
        subject, done = _subject(model), self._outbox.done(model)
        is_open, notices = subject in self._outbox.open(), []
        for episode in self._monitor.episodes(model):
            if episode.cleared_at is not None:
                if episode.number > done:
                    if is_open or self._is_recent(episode):
                        notices.append(Notice("drift", subject, _text(episode), is_over=True))
                    is_open, done = False, episode.number
            elif episode.number <= done and not self._health.caught_up:
                self._changed.add(model)  # an older commit is being brought up to date
            elif not is_open:
                notices.append(Notice("drift", subject, _text(episode)))
                is_open = True
        if is_open and not self._monitor.drifting(model):
            if self._health.caught_up:
                text = "After a restart with other settings or an older commit, no episode is open."
                notices.append(Notice("drift", subject, text, is_over=True))
            else:
                self._changed.add(model)
        self._outbox.add(*notices, done=(model, done) if done else None)

    def _is_recent(self, episode: Episode) -> bool:
        if episode.cleared_time is None or not self._has_true_times():
            return False
        delay = label_delay(self._monitor)
        age = time.time() - episode.cleared_time - (0 if math.isnan(delay) else delay)
        return age < _LONG_OVER_SECONDS

    def _watch_health(self) -> None:
        """In a thread, so that it can tell of a loop that is stuck."""
        while not self._closing.wait(_POLL_SECONDS):
            self._review_health()
            if self._health.commits:
                self._outbox.save()

    def _review_health(self, has_ended_well: bool = False) -> None:
        with self._reviewing:
            problems = {problem.subject: problem for problem in self._health.problems()}
            told = self._outbox.open()
            for kind, subject, text, is_urgent in problems.values():
                if is_urgent and subject not in told:
                    self._outbox.add(Notice(kind, subject, text))
            for subject, notice in told.items():
                if notice.kind == "drift" or subject in problems:
                    continue
                is_mended = notice.kind == "stopped" and has_ended_well
                if is_mended or not self._health.is_unproven(notice.kind):
                    text = f"This is over. The alarm of {minute(notice.at)} was: {notice.text}"
                    self._outbox.add(Notice(notice.kind, subject, text, is_over=True))

    def _deliver(self, destination: Destination) -> None:
        """In order, and each until it is taken. At the close, what is left gets one more try."""
        pause = _FIRST_RETRY_SECONDS
        while True:
            is_closing = self._closing.is_set()
            if (notice := self._outbox.next_for(destination.name)) is None:
                if is_closing:
                    return
                self._closing.wait(_POLL_SECONDS)
                continue
            self._outbox.save()
            if not (failure := destination.send(notice, self._name, self._outbox.id)):
                self._outbox.mark_sent(notice, destination.name)
                self._outbox.save()
                self._log(f"told {destination.name}: {notice.title}")
                pause = _FIRST_RETRY_SECONDS
                continue
            if pause == _FIRST_RETRY_SECONDS:
                self._log(f"cannot notify {destination.name} ({failure}): it will be tried again")
            if is_closing:
                return
            self._closing.wait(pause)
            pause = min(2 * pause, _LAST_RETRY_SECONDS)


def _subject(model: str) -> str:
    return f"drift of {printable(model, 200)}"


def _text(episode: Episode) -> str:
    """Its sentence, which names a lone cause, and of several the share of each."""
    lines = [
        f"{share:.0%} of the rise: {format_value('', key)}"
        for key, share in episode.causes[:_MOST_CAUSES]
    ]
    return "\n".join([printable(episode), *(lines if lines[1:] else ())])
