"""The files that match a pattern, each followed from when it appears."""

import glob
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from offby.monitor.positions import Positions
from offby.monitor.sources.base import Notify, Source, Stream
from offby.monitor.sources.file import OUTAGES, path_of
from offby.monitor.sources.log_file import COMPRESSED, LogFile, open_log
from offby.monitor.sources.matched_file import MatchedFile, State, holds, state_of
from offby.monitor.sources.rotation import Family, is_being_compressed

SCAN_SECONDS = 0.5
_READABLE, _UNREADABLE = ", ".join(COMPRESSED), (".zip", ".lz4")


def is_pattern(place: str) -> bool:
    return "://" not in place and glob.has_magic(place) and not Path(place).exists()


def matches(patterns: Iterable[str], path: Path) -> bool:
    """Whether a pattern would find this file, which need not exist."""
    return any(_fits(_absolute(pattern).parts, path.absolute().parts) for pattern in patterns)


class PatternSource(Source):
    """All of the user's patterns together, so that a file which fits two is read once."""

    def __init__(
        self, patterns: Sequence[str], positions: Positions, notify: Notify, until_end: bool
    ) -> None:
        super().__init__(", ".join(patterns), positions, notify)
        self._patterns, self._until_end = patterns, until_end
        self._files: list[MatchedFile] = []
        #: Files that are gone. They are remembered while there is no other, as on an absent disk.
        self._missing: list[MatchedFile] = []
        self._unpacking: set[MatchedFile] = set()
        self._has_warned = False

    def start(self, unclaimed: Sequence[str]) -> None:
        self._files = [self._resume(log) for log in self._positions if self.owns(log)]
        self._scan([self._resume(log) for log in unclaimed if log.startswith("file:")])
        if not self._files:
            if self._until_end:
                raise ValueError(f"cannot read {self.name}: no file matches")
            self._notify(f"waiting for {self.name} to appear")

    def streams(self) -> Sequence[Stream]:
        if not self._until_end and time.monotonic() >= self._scan_at:
            try:
                self._scan([])
            except OSError as error:
                if error.errno not in OUTAGES:
                    raise
        return self._files

    def owns(self, log: str) -> bool:
        return log.startswith("file:") and matches(self._patterns, path_of(log))

    def has_ended(self) -> bool:
        return self._until_end and super().has_ended()

    def close(self) -> None:
        for file in self._files:
            file.close()

    def _new_file(self, path: Path) -> MatchedFile:
        return MatchedFile(path, self, self._until_end, self._unpacking)

    def _resume(self, log: str) -> MatchedFile:
        file = self._new_file(path_of(log))
        file.resume(log)
        return file

    def _scan(self, unclaimed: list[MatchedFile]) -> None:
        started, before = time.monotonic(), [*self._files, *self._missing]
        known = {file.bookmark.inode: file for file in before}
        past = self._read_by_name([*before, *unclaimed])
        found, strangers = [], []
        for inode, (path, seen) in self._listing().items():
            file = known.get(inode)
            if file is not None and ((file.path, file.seen) == (path, seen) or holds(path, file)):
                found.append(file)
            else:
                strangers.append(path)
        present = set(found)
        displaced = [file for file in before if file not in present]
        by_stem: defaultdict[str, list[Path]] = defaultdict(list)
        for file in found if strangers else []:
            by_stem[str(file.path.with_suffix(""))].append(file.path)
        for path in strangers:
            with suppress(FileNotFoundError), open_log(path) as opened:
                file = _take(displaced, opened) or _take(unclaimed, opened)
                is_past = file is None and path in past
                if is_past or (file is None and not _is_copy(opened, by_stem)):
                    file = self._new_file(path)
                if file is not None:
                    file.path = path
                    file.move_to(opened, is_past=is_past)
                    found.append(file)
                    by_stem[str(path.with_suffix(""))].append(path)
        self._follow(displaced, found)
        names = set()
        for file in found:  # a file that was emptied in place has the inode of its own past
            while file.clock_name in names:
                file.clock_name += "+"
            names.add(file.clock_name)
        self._files = found
        self._scan_at = started + max(SCAN_SECONDS, 20 * (time.monotonic() - started))

    def _read_by_name(self, files: list[MatchedFile]) -> set[Path]:
        """The rotations that a file left behind while the user named it, and not a pattern."""
        named = [file for file in files if file.bookmark.is_named]
        return {path for file in named for path in Family(file.path, file.bookmark).older()}

    def _follow(self, displaced: list[MatchedFile], found: list[MatchedFile]) -> None:
        """Find files that were rotated to a name that does not match, and those rotated after."""
        gone, latest = [], dict[Path, MatchedFile]()
        for file in sorted(displaced, key=lambda file: file.bookmark.changed):
            latest[file.path] = file
            if (rotated := file.open()) is None:
                gone.append(file)
                continue
            with rotated:
                file.see(rotated)
                if rotated.inode != file.bookmark.inode or file.bookmark.is_named:
                    file.move_to(rotated)
            found.append(file)
        outrun = [file for file in latest.values() if self._add_rotations_after(file, found)]
        self._missing = [] if found else gone
        for file in gone if found else []:
            if file.has_unread() or file in outrun:
                self.lose(0, f"{file.path} is gone, with any lines not yet read", is_exact=False)
            file.forget()

    def _add_rotations_after(self, file: MatchedFile, found: list[MatchedFile]) -> bool:
        count = len(found)
        with suppress(FileNotFoundError):
            for path in Family(file.path, file.bookmark).newer():
                with open_log(path) as opened:
                    kin = [one.bookmark for one in found if one.path in (path, file.path)]
                    is_known = any(mark.inode == opened.inode or opened.holds(mark) for mark in kin)
                    if not (is_known or _begins_like(opened, file.path)):
                        found.append(self._new_file(file.path))
                        found[-1].move_to(opened)
        return len(found) > count

    def _listing(self) -> dict[int, tuple[Path, State]]:
        """The files that have something in them, by inode."""
        listing = {}
        names: set[str] = set()
        for pattern in self._patterns:
            names.update(glob.glob(str(_absolute(pattern)), recursive=True))  # noqa: PTH207
        for path in map(Path, sorted(names)):
            with suppress(FileNotFoundError):
                status = path.stat()
                if path.suffix in _UNREADABLE:
                    if not self._has_warned:
                        self._notify(f"{path} is not read: of archives, only {_READABLE} are")
                    self._has_warned = True
                elif path.suffix in COMPRESSED and is_being_compressed(path):
                    continue
                elif status.st_size and path.is_file():
                    listing[status.st_ino] = (path, state_of(status))
        return listing


def _take(files: list[MatchedFile], opened: LogFile) -> MatchedFile | None:
    """The one of these that was moved, copied or compressed to `opened`."""
    for file in files:
        if file.bookmark.has_content() and file.is_in(opened):
            files.remove(file)
            return file
    return None


def _is_copy(opened: LogFile, by_stem: Mapping[str, list[Path]]) -> bool:
    """Whether it copies a file that is still in place, as just before a truncation."""
    name = str(opened.path)
    stems = (name[:end] for end in range(len(str(opened.path.parent)), len(name)))
    originals = (path for stem in stems for path in by_stem.get(stem, []))
    return any(path != opened.path and _begins_like(opened, path) for path in originals)


def _begins_like(opened: LogFile, original: Path) -> bool:
    with suppress(FileNotFoundError), open_log(original) as file:
        return bool(opened.head()) and file.head().startswith(opened.head())
    return False


def _absolute(pattern: str) -> Path:
    path = Path(pattern).expanduser()
    return path if path.is_absolute() else Path(glob.escape(str(Path.cwd()))) / path


def _fits(pattern: Sequence[str], parts: Sequence[str]) -> bool:
    if not pattern or not parts:
        return not pattern and not parts
    if pattern[0] == "**":
        return len(pattern) == 1 or any(_fits(pattern[1:], parts[i:]) for i in range(len(parts)))
    is_hidden = parts[0].startswith(".") and not pattern[0].startswith(".")
    return not is_hidden and fnmatchcase(parts[0], pattern[0]) and _fits(pattern[1:], parts[1:])
