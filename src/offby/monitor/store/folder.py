"""A state's folder: making it, finding its newest sound commit, and keeping an earlier one."""

import errno
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from offby.monitor.store.database import Damaged, Database
from offby.storage import FOLDER_MARK, replace_file, sync_folder

CURRENT, EARLIER, DAMAGED, RELEASED = "current", "earlier", "damaged", "before-upgrade.offby"
_DRAFT, _UNSOUND = "draft", "UNSOUND"


class Folder:
    """Whoever changes it holds its lock. A crash at any point leaves a commit that opens."""

    def __init__(self, path: Path) -> None:
        self.path, self.current = path, path / CURRENT
        self._draft = path.with_name(f".{path.name}.draft")

    def finish_or_undo(self) -> None:
        """A draft has its mark once it is whole, and only then is a file in its way removed."""
        if (self._draft / FOLDER_MARK).exists() and not self.path.exists():
            self._draft.rename(self.path)
        _remove(self._draft)

    @contextmanager
    def new_database(self, commit: int) -> Iterator[Path]:
        """A place to build a database, which takes over from whatever is here once it is whole."""
        is_folder = self.path.is_dir()
        draft = self.path / _DRAFT if is_folder else self._draft
        _remove(draft)
        try:
            draft.mkdir(mode=self._mode())
            yield draft if is_folder else draft / CURRENT
            if not is_folder:
                if self.path.exists():
                    replace_file(draft / RELEASED, self.path.read_bytes())
                replace_file(draft / FOLDER_MARK, _mark(commit))
        except BaseException:
            _remove(draft)
            raise
        if not is_folder:
            self.path.unlink(missing_ok=True)
        elif self.current.exists():
            _remove(self.path / EARLIER)
            self.current.rename(self.path / EARLIER)
        draft.rename(target := self.current if is_folder else self.path)
        sync_folder(target.parent)

    def opened[T](self, read: Callable[[Path], T]) -> tuple[T, str]:
        """What `read` makes of the newest sound database, and what is wrong with a newer one."""
        try:
            if (self.current / _UNSOUND).exists():
                raise Damaged((self.current / _UNSOUND).read_text())
            return read(self.current), ""
        except Damaged as error:
            reason = str(error.strerror)
        try:
            return read(self.path / EARLIER), reason
        except Damaged:
            raise ValueError(
                f"{self.path} is damaged ({reason}), and has no sound earlier commit: restore it "
                "from a backup, or move it away to start anew"
            ) from None

    def go_back(self) -> None:
        """Set the current database aside, for the earlier one."""
        if self.current.exists():
            _remove(self.path / DAMAGED)
            self.current.rename(self.path / DAMAGED)
        (self.path / EARLIER).rename(self.current)
        sync_folder(self.path)

    def keep_earlier(self, database: Database) -> None:
        draft = self.path / _DRAFT
        _remove(draft)
        database.link_to(draft)
        _remove(self.path / EARLIER)
        draft.rename(self.path / EARLIER)

    def keep_copy(self, database: Database) -> str:
        """A state of its own within this one, which nothing here ever removes. Returns its name."""
        name, draft = f"before-{time.strftime('%Y%m%dT%H%M%SZ', time.gmtime())}", self.path / _DRAFT
        if not (self.path / name).exists():
            _remove(draft)
            draft.mkdir()
            database.link_to(draft / CURRENT)
            replace_file(draft / FOLDER_MARK, _mark(0))
            draft.rename(self.path / name)
        return name

    def condemn(self, damage: Damaged) -> None:
        """Have the next start pass over the current database."""
        with suppress(OSError):
            (self.current / _UNSOUND).write_text(str(damage.strerror))

    def note_commit(self, commit: int) -> None:
        """Outside the database, so that the loss of its newest commits shows. It need not last."""
        with suppress(OSError), (self.path / FOLDER_MARK).open("r+b") as mark:
            mark.write(_mark(commit))

    def noted_commit(self) -> int:
        with suppress(OSError, ValueError):
            return int((self.path / FOLDER_MARK).read_bytes().split(b":")[-1])
        return 0

    def identity(self) -> tuple[int, int] | None:
        """It differs once the database has been deleted or replaced."""
        if not (self.current / "CURRENT").exists():
            return None
        status = self.current.stat()
        return status.st_dev, status.st_ino

    def _mode(self) -> int:
        """No one may read the folder who could not read the file that it replaces."""
        if not self.path.parent.is_dir():
            raise OSError(errno.ENOENT, "its folder is gone, so nothing is saved")
        if not self.path.is_file():
            return 0o777
        mode = self.path.stat().st_mode & 0o666
        return 0o700 | mode | (mode & 0o044) >> 2


def _mark(commit: int) -> bytes:
    return b"The state of an offby monitor. Newest commit: %20d\n" % commit


def _remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
