"""Reads an output folder's files, and refuses any that is not as netsim wrote it."""

from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from netsim.errors import InputError
from netsim.trace.folder import (
    CACHE,
    RUN_FILES,
    WHOLE,
    file_checksum,
    unsealed,
    visible_name,
)
from netsim.trace.tables import TABLES

_ROWS_FOR_THREADS = 20_000


def _damaged(path: Path) -> InputError:
    fault = "is damaged, or was edited" if path.exists() else "is missing"
    advice = "run its scenario into this folder again, which makes only what is lacking"
    return InputError(f"{fault}; {advice}", place=str(path))


def read_whole(folder: Path, name: str) -> tuple[pa.Table, dict[str, Any]]:
    """The table `runs` or `tuning`, and its description."""
    if not (path := folder / name / WHOLE).is_file():
        raise _damaged(path)
    try:
        with pq.ParquetFile(path) as file:
            table = file.read()
        return table, unsealed(table)
    except (OSError, ValueError, TypeError, pa.ArrowException):
        raise _damaged(path) from None


@cache
def empty(name: str, columns: tuple[str, ...]) -> pa.Table:
    return pa.schema([TABLES[name].field(column) for column in columns]).empty_table()


@dataclass(frozen=True)
class RunFiles:
    """The files that each run left."""

    folder: Path
    checksums: Mapping[str, Mapping[str, int]]
    """By run and visible folder."""

    def path(self, name: str, run: str) -> Path | None:
        """The run's file in the folder `name`; None if it left none."""
        if (checksum := self.checksums[run].get(name)) is None:
            return None
        visible = self.folder / name / visible_name(name, run)
        # A later scenario in the same folder hides these runs, and the cache still has them.
        for path in (visible, self.folder / CACHE / "runs" / run / RUN_FILES[name]):
            if path.is_file() and file_checksum(path) == checksum:
                return path
        raise _damaged(visible)

    def chunks(
        self, name: str, run: str, columns: Sequence[str], coded: Sequence[str] = ()
    ) -> Iterator[pa.Table]:
        """The run's rows of a table, part by part. `coded` columns come as dictionaries."""
        if not (path := self.path(name, run)):
            return
        with pa.OSFile(str(path)) as source:
            file = pq.ParquetFile(source, read_dictionary=coded)
            for group in range(file.num_row_groups):
                long = file.metadata.row_group(group).num_rows > _ROWS_FOR_THREADS
                yield file.read_row_group(group, columns, use_threads=long)

    def read(self, name: str, runs: Sequence[str], columns: Sequence[str]) -> pa.Table:
        """Some runs' rows of a table. A column that a later release has added is null."""
        with ThreadPoolExecutor(pa.cpu_count()) as threads:
            each = threads.map if len(runs) > 1 else map
            of_runs = each(lambda run: [*self.chunks(name, run, columns)], runs)
            chunks = [empty(name, tuple(columns)), *chain.from_iterable(of_runs)]
        return pa.concat_tables(chunks, promote_options="default")
