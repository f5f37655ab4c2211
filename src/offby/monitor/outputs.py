"""What a running monitor writes as it goes: drift episodes and bad messages, as JSON lines."""

import json
import sys
from collections.abc import Callable, Hashable
from functools import partial

from offby.inference import Episode
from offby.inputs.text import printable
from offby.monitor.journal import Journal
from offby.monitor.messages import MAX_MESSAGE_BYTES, BadMessage
from offby.monitor.monitor import Monitor
from offby.monitor.sources.base import Notify


class Outputs:
    """Takes the monitor's callbacks. A file that cannot be written never stops the counting."""

    def __init__(
        self,
        monitor: Monitor,
        notify: Notify,
        episodes: str | None,
        dead_letter: str | None,
        *,
        replayed: bool,
        prints_episodes: bool,
    ) -> None:
        self._monitor, self._notify, self._prints_episodes = monitor, notify, prints_episodes
        journal = partial(_open, monitor, replayed)
        self._episode_file = journal(episodes, _episode_identity)
        self._dead_letter_file = journal(dead_letter, _dead_letter_identity)
        self._files = [file for file in (self._episode_file, self._dead_letter_file) if file]
        self._episodes: list[bytes] = []
        self._dead_letters: list[bytes] = []
        self._said: set[str] = set()
        #: Takes the name of each model whose episode was raised or cleared.
        self.on_change: Callable[[str], object] = lambda model: None
        monitor.on_episode, monitor.on_bad = self._on_episode, self._on_bad

    def flush(self, caught_up: bool) -> None:
        """Write what the last batch produced."""
        if self._episode_file:
            self._attempt(self._episode_file, partial(self._episode_file.write, self._episodes))
        elif self._episodes and self._prints_episodes:
            sys.stdout.write(b"".join(self._episodes).decode())
            sys.stdout.flush()
        if self._dead_letter_file:
            write = partial(self._dead_letter_file.write, self._dead_letters)
            self._attempt(self._dead_letter_file, write)
        self._episodes, self._dead_letters = [], []
        for model, detectors in zip(
            self._monitor.models, self._monitor._counting.feed.detectors, strict=False
        ):
            if detectors.live.warning:
                self._say_once(f"reference of {model}", f"{model}: {detectors.live.warning}")
        if caught_up:
            for file in self._files:
                file.end_replay()

    def sync(self) -> None:
        """Before each commit."""
        if (join := self._monitor.join) and not self._monitor._corrections and join.conflicts:
            advice = "to have the later one win, give --corrections, such as 1d"
            self._say_once("conflicts", f"a label came again with another value, unused: {advice}")
        for file in self._files:
            self._attempt(file, file.sync)

    def close(self) -> None:
        for file in self._files:
            file.close()

    def _on_episode(self, model: str, episode: Episode) -> None:
        event = "raised" if episode.cleared_at is None else "cleared"
        self._notify(f"drift {event} for {model}: {episode}")
        self._episodes.append(_line({"event": event, "model": model, **episode.to_dict()}))
        self.on_change(model)

    def _on_bad(self, bad: BadMessage) -> None:
        if not self._dead_letter_file and bad.reason in self._said:
            return
        text = bad.message[:MAX_MESSAGE_BYTES].decode(errors="surrogateescape").rstrip("\r\n")
        self._say_once(
            bad.reason,
            f"bad message ({bad.reason}): {printable(bad.detail, 160)}: {printable(text[:200], 80)}"
            " (more like it are only counted)",
        )
        if self._dead_letter_file:
            line = _line({"reason": bad.reason, "message": text, "detail": bad.detail})
            self._dead_letters.append(line)

    def _attempt(self, file: Journal, action: Callable[[], None]) -> None:
        try:
            action()
        except OSError as error:
            self._say_once(str(file.path), f"cannot write {file.path}: {error.strerror}")

    def _say_once(self, subject: str, message: str) -> None:
        if subject not in self._said:
            self._said.add(subject)
            self._notify(message)


def _open(
    monitor: Monitor, replayed: bool, path: str | None, identity: Callable[[bytes], Hashable]
) -> Journal | None:
    if path is None:
        return None
    return Journal(path, monitor.positions, identity, replayed=replayed)


def _line(fields: dict[str, object]) -> bytes:
    return json.dumps(fields).encode() + b"\n"


def _episode_identity(line: bytes) -> Hashable:
    """The event, model and number. The figures after them depend on where a batch ended."""
    return line.partition(b', "onset":')[0]


def _dead_letter_identity(line: bytes) -> Hashable:
    """The reason and message. The detail after them may name the present time."""
    return hash(line.rpartition(b', "detail":')[0])
