"""What the cache has of a training: recordings of other lengths, and savepoints to go on from."""

from functools import cached_property
from pathlib import Path

from netsim.agents.runtime.recording import Recording
from netsim.agents.runtime.run_length import RunLength
from netsim.agents.runtime.savepoint import STATE
from netsim.study.cache import Cache, link
from netsim.trace.folder import WEIGHTS

_SECTION = "savepoints"
_MOST_BYTES = 4 * 10**9


class Savepoints:
    """Entries are named `<training>-<rounds>`. Only who has claimed a training may use its own."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache

    def start_for(self, training: str, length: RunLength, needs_weights: bool) -> Path | None:
        """A recording that covers `length`, or else the latest savepoint before its end."""
        found = {
            self._cache.path(section, name): Recording.load(self._cache.path(section, name))
            for section in ("recordings", _SECTION)
            for name in self._cache.names(section, training)
            if self._cache.entry(section, name)
        }
        covering = [folder for folder, recording in found.items() if recording.covers(length)]
        for folder in covering:
            if found[folder].scored <= length.rounds and (folder / WEIGHTS).exists():
                return folder
        if covering and not needs_weights:
            return covering[0]
        before = [at for at in found if found[at].rounds < length.rounds and (at / STATE).exists()]
        return max(before, key=lambda folder: found[folder].rounds, default=None)

    def keep(self, folder: Path, training: str) -> None:
        """Moves any state in `folder` into a savepoint, which replaces earlier ones."""
        if not (folder / STATE).exists():
            return
        fresh, rounds = self._cache.new_folder(), Recording.load(folder).rounds
        name = f"{training}-{rounds}"
        for file in folder.iterdir():
            link(file, fresh / file.name)
        (folder / STATE).unlink()
        self._bytes[name] = (fresh / STATE).stat().st_size
        self._cache.commit(fresh, _SECTION, name, {})
        for other in self._cache.names(_SECTION, training):
            if int(other.partition("-")[2]) < rounds:
                self._drop(other)
        self._make_room()

    @cached_property
    def _bytes(self) -> dict[str, int]:
        """Of each savepoint's state, the oldest first."""
        entries = {at: self._cache.entry(_SECTION, at) for at in self._cache.names(_SECTION)}
        files = {name: entry["files"][STATE] for name, entry in entries.items() if entry}
        return {
            at: files[at]["bytes"] for at in sorted(files, key=lambda at: files[at]["mtime_ns"])
        }

    def _make_room(self) -> None:
        """The oldest go first, but none whose training is under way."""
        excess = sum(self._bytes.values()) - _MOST_BYTES
        for name in list(self._bytes) if excess > 0 else ():
            if excess > 0 and (claim := self._cache.claim(name.partition("-")[0])):
                excess -= self._bytes[name]
                self._drop(name)
                claim.release()

    def _drop(self, name: str) -> None:
        self._bytes.pop(name, None)
        self._cache.drop(_SECTION, name)
