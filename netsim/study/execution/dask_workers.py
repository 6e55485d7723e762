"""Does work units on the workers of a Dask cluster, which need not share a disk with this computer.

A work unit names its input files by their content. A worker that lacks one asks for it, and keeps
it for later units. What a unit writes travels back with its outcome.
"""

import io
import logging
import pickle
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from netsim.agents.runtime.observer import Progress, Report
from netsim.errors import InputError
from netsim.learning.data.sources import forget_folders
from netsim.settings import content_digest, files_in
from netsim.study.execution.work_unit import Failure, Outcome, WorkerLostError, WorkUnit
from netsim.study.execution.workers import Workers
from netsim.study.trials.environment import code_digest
from netsim.study.trials.inputs import inputs_of
from netsim.usercode import Code, pickling

Files = dict[str, bytes]

_CONNECT_S = 10
_MOST_WORKERS = 4096
# torch's settings and generator belong to the process, so its threads must not share them.
_ONE_UNIT = threading.Lock()


class DaskWorkers(Workers):
    """One work unit at a time on each worker of the cluster, with all that worker's threads."""

    are_other_processes = True

    def __init__(self, address: str, say: Callable[[str], None]) -> None:
        try:
            import dask.config
            from distributed import Client
            from distributed.comm import resolve_address
        except ImportError:
            message = 'needs Dask; install it with: pip install "dask[distributed]"'
            raise InputError(message, place="--scheduler") from None
        try:
            resolve_address(address)  # a client made from a bad address hangs when it is freed
            self._client = Client(address, timeout=_CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            message = f"found no Dask scheduler at {address}: {error}"
            raise InputError(message, place="--scheduler") from None
        self._say = say
        self._busy: set[str] = set()
        self._known: list[str] = []
        self._asked_s: float | None = None
        self._digest = cache(content_digest)
        self._threads = ThreadPoolExecutor(_MOST_WORKERS)
        self._open = ExitStack()
        # Dask logs a traceback when it loses its scheduler; netsim says so in one line.
        log = logging.getLogger("distributed.client")
        self._open.callback(log.setLevel, log.level)
        log.setLevel(logging.CRITICAL)
        self._open.callback(self._threads.shutdown)
        self._open.callback(self._client.close)
        quiet = {"distributed.admin.large-graph-warning-threshold": "1 PB"}
        self._open.enter_context(dask.config.set(quiet))

    def size(self) -> int:
        if self._asked_s is None or time.monotonic() > self._asked_s + 1:
            if self._client.status != "running":
                raise ConnectionError("the Dask scheduler is gone")
            workers = list(self._client.nthreads())
            if not workers and (self._known or self._asked_s is None):
                self._say("Waiting for a worker to join the Dask cluster")
            self._known, self._asked_s = workers, time.monotonic()
        return len(self._known)

    def submit(self, unit: WorkUnit, folder: Path, report: Report, threads: int) -> Future[Outcome]:
        worker = next(worker for worker in self._known if worker not in self._busy)
        self._busy.add(worker)
        inputs = {path: self._digest(path) for path in _paths(unit)}
        portable = PortableUnit.of(unit, inputs)
        return self._threads.submit(self._perform, portable, folder, report, worker)

    def _perform(
        self, portable: "PortableUnit", folder: Path, report: Report, worker: str
    ) -> Outcome:
        from distributed import KilledWorker

        sent: dict[str, Files] = {}
        place = {"workers": [worker], "allow_other_workers": True, "pure": False}
        try:
            while True:
                reply = self._client.submit(_on_worker, portable, sent, **place).result()
                if not isinstance(reply, list):
                    break
                sent |= {portable.inputs[path]: _read(Path(path)) for path in reply}
        except KilledWorker:
            return Failure("every Dask worker that tried it died; it may need more memory")
        except CancelledError as error:
            raise WorkerLostError(str(error)) from None
        except InputError:
            raise
        except ImportError as error:
            raise InputError(f"a worker cannot run netsim: {error}", place="--scheduler") from None
        except Exception as error:
            return Failure.of(error)
        finally:
            self._busy.discard(worker)
        outcome, files, reports = reply
        _write(files, folder)
        for progress in reports:
            report(progress)
        return outcome

    def close(self) -> None:
        self._open.close()


@dataclass(frozen=True)
class PortableUnit:
    """A work unit that can be opened on another computer."""

    pickled: bytes
    inputs: dict[str, str]
    """The hash of each file or folder that it reads, by its path on the computer that sent it."""
    code: str

    @classmethod
    def of(cls, unit: WorkUnit, inputs: Mapping[Path, str]) -> "PortableUnit":
        """Pickles `unit`, with a placeholder for each path among `inputs`."""

        class PathPickler(pickling.Pickler):
            def persistent_id(self, value: Any) -> str | None:
                return str(value) if isinstance(value, Path) and value in inputs else None

        buffer = io.BytesIO()
        PathPickler(buffer).dump(unit)
        return cls(buffer.getvalue(), {str(path): inputs[path] for path in inputs}, code_digest())

    def open(self, kept: Path, sent: Mapping[str, Files]) -> WorkUnit | list[str]:
        """The unit with its paths pointing at local files, or else the paths that are missing."""
        if self.code != code_digest():
            message = "a worker's netsim differs from this one; install the same version on both"
            raise InputError(message, place="--scheduler")
        local = {path: _find(Path(path), held, kept, sent) for path, held in self.inputs.items()}
        if missing := [path for path, found in local.items() if found is None]:
            return missing

        class PathUnpickler(pickle.Unpickler):
            def persistent_load(self, path: str) -> Path | None:
                return local[path]

        return PathUnpickler(io.BytesIO(self.pickled)).load()


def _on_worker(
    portable: PortableUnit, sent: Mapping[str, Files]
) -> tuple[Outcome, Files, list[Progress]] | list[str]:
    from distributed import get_worker

    worker = get_worker()
    with _ONE_UNIT, tempfile.TemporaryDirectory(dir=worker.local_directory) as folder:
        forget_folders()
        unit = portable.open(Path(worker.local_directory, "netsim"), sent)
        if isinstance(unit, list):
            return unit
        reports: list[Progress] = []
        outcome = unit.perform(Path(folder), reports.append, worker.state.nthreads)
        return outcome, {} if isinstance(outcome, Failure) else _read(Path(folder)), reports


def _find(path: Path, digest: str, kept: Path, sent: Mapping[str, Files]) -> Path | None:
    copy = kept / digest / path.name
    if copy.exists():
        return copy
    if digest in sent:
        partial = kept / "partial" / digest
        _write(sent[digest], partial)
        copy.parent.mkdir(exist_ok=True)
        return partial.rename(copy)
    return path if _is_shared(path, digest) else None


@cache
def _is_shared(path: Path, digest: str) -> bool:
    try:
        return content_digest(path) == digest
    except OSError:
        return False


def _read(path: Path) -> Files:
    """A folder's files by their relative paths; a file itself has the path "."."""
    files = files_in(path) if path.is_dir() else [path]
    return {file.relative_to(path).as_posix(): file.read_bytes() for file in files}


def _write(files: Files, path: Path) -> None:
    for name, content in files.items():
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (path / name).write_bytes(content)


def _paths(unit: WorkUnit) -> Iterator[Path]:
    """The files and folders that a work unit reads. The user's code carries its own source."""
    for found in inputs_of(unit):
        path = found.result_file if isinstance(found, Code) else found
        if path:
            yield path
