"""The cache of recordings, runs and heats in `DIR/.netsim`, which commands may share.

An entry is a folder, filled in a command's scratch space and then renamed into place, so it is
whole or absent whenever the command dies. One that has been damaged since counts as absent. Locks
are the operating system's, and die with the command.
"""

import json
import os
import shutil
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from filelock import BaseFileLock, FileLock, Timeout

from netsim.trace.folder import CACHE, checksum, file_checksum

_ENTRIES = ("recordings", "savepoints", "runs", "running", "heats", "failed")
_CHANGING = ("savepoints", "running", "failed")
"""Another command may take an entry of these away."""
SECTIONS = ("work", "locks", *_ENTRIES)

_RECORD = "entry.json"
_NOT_A_FILE = (FileNotFoundError, NotADirectoryError, IsADirectoryError)


class Cache:
    """The cache of one output folder. Reading needs no session and creates nothing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.root = self.folder / CACHE
        self.is_ignored = False
        """Whether every entry counts as absent."""
        self._known: dict[tuple[str, str], dict[str, Any]] = {}
        self._linked: dict[tuple[int, int, int], int] = {}
        self._scratch, self._numbers = self.root / "work", count()

    def path(self, section: str, name: str) -> Path:
        """Where an entry lies."""
        return self.root / section / name

    def names(self, section: str, training: str = "") -> list[str]:
        """Those of a section's entries, or of one training's. Some may be damaged."""
        return sorted(name for name in os.listdir(self.root / section) if name.startswith(training))  # noqa: PTH208

    def entry(self, section: str, name: str) -> dict[str, Any] | None:
        """An entry's `row`, and the `bytes`, `mtime_ns` and `crc32` of each of its `files`.

        None if it is absent or damaged.
        """
        if self.is_ignored:
            return None
        if entry := self._known.get((section, name)):
            return entry
        entry = _read_entry(f"{self.root}/{section}/{name}", name)
        if entry and section not in _CHANGING:
            self._known[section, name] = entry
        return entry

    def recording(self, name: str | None) -> Path | None:
        """The folder of a recording; None if it is absent or damaged."""
        return self.path("recordings", name) if name and self.entry("recordings", name) else None

    def finished(self, run: str) -> bool:
        """Whether the cache holds the run whole."""
        return self.entry("runs", run) is not None

    def outcome(self, run: str) -> dict[str, Any] | None:
        """The row of a run that has finished, or else of its last failure."""
        entry = self.entry("runs", run) or self.entry("failed", run)
        return entry["row"] if entry else None

    @cached_property
    def lock(self) -> BaseFileLock:
        """Held while the published tables, or the list of sessions, change."""
        return FileLock(self.root / "locks" / "folder")

    def claim(self, name: str) -> BaseFileLock | None:
        """The right to train `name`, until it is released; None if another command is at it."""
        return _try_lock(self.root / "locks" / name)

    @contextmanager
    def session(self, plan: str, waiting: Callable[[], None]) -> Iterator[None]:
        """Lets this command write. It first waits for those that run another scenario here."""
        work = self.root / "work"
        for section in SECTIONS:
            (self.root / section).mkdir(parents=True, exist_ok=True)
        self._scratch = work / f"{plan}-{uuid.uuid4().hex}"
        alive = FileLock(self._session_lock(self._scratch))
        while not alive.is_locked:
            with self.lock:
                others = [scratch for scratch in work.iterdir() if not self._clear_dead(scratch)]
                rival = next((other for other in others if not other.name.startswith(plan)), None)
                if rival is None:
                    alive.acquire()
                    self._scratch.mkdir()
            if rival:
                waiting()
                with FileLock(self._session_lock(rival)):
                    pass
        try:
            yield
        finally:
            shutil.rmtree(self._scratch, ignore_errors=True)
            alive.release()
            self._session_lock(self._scratch).unlink(missing_ok=True)

    def _session_lock(self, scratch: Path) -> Path:
        """The file that a command keeps locked for as long as it uses `scratch`."""
        return self.root / "locks" / scratch.name

    def _clear_dead(self, scratch: Path) -> bool:
        if not (lock := _try_lock(self._session_lock(scratch))):
            return False
        shutil.rmtree(scratch, ignore_errors=True)
        lock.release()
        self._session_lock(scratch).unlink(missing_ok=True)
        return True

    def scratch(self) -> Path:
        """An unused path, on the file system of the output folder."""
        return self._scratch / str(next(self._numbers))

    def new_folder(self) -> Path:
        """An empty scratch folder, to fill and `commit`."""
        folder = self.scratch()
        folder.mkdir()
        return folder

    def commit(self, folder: Path, section: str, name: str, row: Mapping[str, Any]) -> None:
        """Moves a filled scratch folder into the cache."""
        files = {file.name: self._describe(file) for file in os.scandir(folder) if file.is_file()}
        row = json.loads(json.dumps(row, default=lambda scalar: scalar.item()))
        entry = {"row": row, "files": files, "crc32": checksum(name, row, files)}
        (folder / _RECORD).write_text(json.dumps(entry), encoding="utf-8")
        target = self.path(section, name)
        with suppress(OSError):
            folder.rename(target)
            return
        with self.lock:
            # Another command may have done the same work meanwhile, with the same result.
            if not self.entry(section, name):
                self.remove(target)
                folder.rename(target)
        shutil.rmtree(folder, ignore_errors=True)

    def _describe(self, file: os.DirEntry[str]) -> dict[str, int]:
        stat = file.stat()
        identity = (stat.st_ino, stat.st_size, stat.st_mtime_ns)
        if stat.st_nlink == 1:
            crc32 = file_checksum(file)
        elif identity in self._linked:  # weights, which many replays share
            crc32 = self._linked[identity]
        else:
            crc32 = self._linked[identity] = file_checksum(file)
        return {"bytes": stat.st_size, "mtime_ns": stat.st_mtime_ns, "crc32": crc32}

    def drop(self, section: str, name: str) -> None:
        """Removes a savepoint, a run that was under way, or a failure that is to be tried again."""
        if (folder := self.path(section, name)).exists():
            with self.lock:
                self.remove(folder)

    def discard(self, names: Collection[str], spared: Collection[str]) -> None:
        """Removes trainings and runs, and all that was made from them unless it is `spared`."""
        self.is_ignored = False
        with self.lock:
            entries = [path for section in _ENTRIES for path in (self.root / section).iterdir()]
            rows = {path.name: self.outcome(path.name) or {} for path in entries}
            gone = {*names, *(name for name in rows if name.partition("-")[0] in names)}
            for _ in range(2):  # the replays of recordings, then the copies of those
                gone |= {name for name, row in rows.items() if row.get("made_from") in gone}
                gone -= set(spared) - set(names)
            for path in reversed(entries):
                if path.name in gone:
                    self.remove(path)
            self._known.clear()

    def put(self, content: bytes, file: Path) -> None:
        """Replaces `file` at a stroke, unless it holds `content` already."""
        if not (file.is_file() and file.read_bytes() == content):
            file.parent.mkdir(parents=True, exist_ok=True)
            fresh = self.scratch()
            fresh.write_bytes(content)
            fresh.replace(file)

    def remove(self, path: Path) -> None:
        """Removes a file or folder at a stroke, if it is there."""
        with suppress(FileNotFoundError):
            shutil.rmtree(path.rename(self.scratch()), ignore_errors=True)


def _read_entry(folder: str, name: str) -> dict[str, Any] | None:
    try:
        entry = json.loads(Path(folder, _RECORD).read_bytes())
        if entry["crc32"] != checksum(name, entry["row"], entry["files"]):
            return None
        # A power cut can leave a renamed folder whose files were never written out, and an edit of
        # a published file is one of the cache's. A copied folder has other times, and is read.
        for file, written in entry["files"].items():
            stat = Path(folder, file).stat()
            if stat.st_size != written["bytes"] or (
                stat.st_mtime_ns != written["mtime_ns"]
                and file_checksum(Path(folder, file)) != written["crc32"]
            ):
                return None
    except (*_NOT_A_FILE, ValueError, KeyError, TypeError, RecursionError):
        return None
    return entry


def _try_lock(path: Path) -> BaseFileLock | None:
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        return None
    return lock


def link(source: str | Path, target: str | Path) -> None:
    """Gives a file a second name, or copies it where the file system has no hard links."""
    try:
        os.link(source, target)
    except OSError:
        shutil.copy2(source, target)
