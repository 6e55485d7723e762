"""Streams one run's rows to Parquet files, so that memory does not grow with the run."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from netsim.trace.tables import TABLES


def named(codes: np.ndarray, names: Any) -> pa.Array:
    """The text column that has `names[code]` for each code."""
    return pa.array(names, pa.string()).take(pa.array(codes))


class TraceWriter:
    """Writes `folder/<prefix><table>.parquet` for each table that it is given rows of.

    With a `prefix`, a table that has no such twin is left out.
    """

    def __init__(self, folder: Path, run: str, prefix: str = "") -> None:
        self._folder, self._run, self._prefix = folder, run, prefix
        self._files: dict[str, pq.ParquetWriter] = {}

    def write(self, table: str, columns: Mapping[str, Any]) -> None:
        """Append rows. A column that is left out, and a NaN, are written as null."""
        if (table := self._prefix + table) not in TABLES and self._prefix:
            return
        schema = TABLES[table]
        if unknown := columns.keys() - set(schema.names):
            raise KeyError(f"the table {table} has no columns {sorted(unknown)}")
        rows = len(next(iter(columns.values()), ()))
        given = {"run": pa.repeat(self._run, rows), **columns}
        arrays = [
            pa.array(given[field.name], field.type, from_pandas=True)
            if field.name in given
            else pa.nulls(rows, field.type)
            for field in schema
        ]
        if table not in self._files:
            text = [field.name for field in schema if field.type == pa.string()]
            path = self._folder / f"{table}.parquet"
            # Statistics take a quarter of the time, and only these two are worth filtering by.
            self._files[table] = pq.ParquetWriter(
                path, schema, use_dictionary=text, write_statistics=["run", "round"]
            )
        self._files[table].write_table(pa.Table.from_arrays(arrays, schema=schema))

    def write_rows(self, table: str, rows: Sequence[Mapping[str, Any]]) -> None:
        """Like `write`, for a few rows given one by one."""
        names = dict.fromkeys(name for row in rows for name in row)
        self.write(table, {name: [row.get(name) for row in rows] for name in names})

    def copy_tables(self, folder: Path, until_progress: float) -> None:
        """Append the rows, up to a scoring, of each table that another writer left in `folder`."""
        for path in sorted(folder.glob("*.parquet")):
            for rows in pq.ParquetFile(path).iter_batches(use_threads=False):
                kept = rows.filter(rows["progress"].to_numpy() <= until_progress)
                kept = kept.drop_columns("run")
                self.write(path.stem, dict(zip(kept.column_names, kept.columns, strict=True)))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for file in self._files.values():
            file.close()


class DiscardingWriter(TraceWriter):
    """For a run of which only the outcome matters."""

    def __init__(self) -> None:
        super().__init__(Path(), "")

    def write(self, table: str, columns: Mapping[str, Any]) -> None:
        pass
