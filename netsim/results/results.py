"""A folder of traces, as pandas frames."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import pandas as pd
import pyarrow as pa
import pyarrow.dataset as ds

from netsim.errors import InputError
from netsim.results.intervals import mean_interval
from netsim.results.quantities import (
    COSTS,
    QUANTITIES,
    SCORES,
    TO_TARGET,
    Quantity,
    pick,
    short_key,
)
from netsim.trace.tables import FORMAT_VERSION, TABLES


def load(folder: str | Path) -> "Results":
    """The results that `netsim run` left in `folder`."""
    folder = Path(folder)
    try:
        about = json.loads((folder / "netsim.json").read_text(encoding="utf-8"))
    except (OSError, ValueError):
        message = "found no readable netsim.json; expected a folder that `netsim run --out` wrote"
        raise InputError(message, place=str(folder)) from None
    if about.get("format") != FORMAT_VERSION:
        message = f"found trace format {about.get('format')}, expected {FORMAT_VERSION}"
        raise InputError(f"{message}; run the scenario into a new folder", place=str(folder))
    runs = _read(folder / "runs").to_pandas() if (folder / "runs").exists() else pd.DataFrame()
    if runs.empty:
        raise InputError("no run has finished here yet", place=str(folder))

    def rank(column: pd.Series) -> pd.Series:
        order = about.get("order", {}).get(column.name)
        return column if order is None else column.map({name: i for i, name in enumerate(order)})

    points = [key for key in about["swept"] if not _is_seed(key)]
    seeds = [key for key in about["swept"] if _is_seed(key)]
    runs = runs.sort_values([*points, "scheme", *seeds, "run"], key=rank, ignore_index=True)
    return Results(folder, about, runs)


def _read(source: Any, schema: pa.Schema | None = None, columns: Any = None) -> pa.Table:
    try:
        return ds.dataset(source, schema=schema, format="parquet").to_table(columns=columns)
    except (OSError, pa.ArrowInvalid) as error:
        raise InputError(f"a trace cannot be read: {error}") from None


def _is_seed(key: str) -> bool:
    return bool({"seed", "seeds"} & set(key.replace("_", ".").split(".")))


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """The runs of a study. Each trace table is an attribute: `.runs`, `.metrics`, `.messages`, ...

    A table is read when it is first used, and has each run's scheme, seed and swept keys.
    """

    folder: Path
    about: Mapping[str, Any]
    """The folder's netsim.json."""
    runs: pd.DataFrame
    _tables: dict[str, pd.DataFrame] = field(default_factory=dict, init=False)

    @property
    def name(self) -> str:
        return self.about["name"]

    @property
    def schemes(self) -> list[str]:
        return list(self.runs["scheme"].unique())

    @property
    def keys(self) -> dict[str, Quantity]:
        """The swept keys that make up a sweep point: all but the seeds."""
        swept = {key: unit for key, unit in self.about["swept"].items() if not _is_seed(key)}
        return {key: Quantity(short_key(key, swept), unit) for key, unit in swept.items()}

    @property
    def seeds(self) -> list[str]:
        """The columns whose values are repeats of one experiment."""
        return list(dict.fromkeys(["seed", *filter(_is_seed, self.about["swept"])]))

    @property
    def has_target(self) -> bool:
        return bool(self.runs["target_value"].notna().any())

    @property
    def score(self) -> str | None:
        """The score that the target is set on, or else the task's usual one."""
        for name in [*self.runs["target_metric"].dropna(), "accuracy", "rmse"]:
            if self.runs[name].notna().any():
                return name
        return None

    def __getattr__(self, name: str) -> pd.DataFrame:
        if name not in TABLES:
            raise AttributeError(f"Results has no attribute or table {name!r}")
        if name not in self._tables:
            self._tables[name] = self.table(name)
        return self._tables[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *TABLES]

    def table(self, name: str, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """A table, or only some of its columns, with each run's scheme, seed and swept keys."""
        name = pick(name, TABLES, "a table")
        labels = ["run", "scheme", *self.seeds, *self.keys]
        known = list(self.runs) if name == "runs" else TABLES[name].names
        wanted = [pick(column, [*labels, *known], f"in {name}") for column in columns or known]
        wanted = [column for column in wanted if column not in labels]
        if name == "runs":
            return self.runs[labels + wanted]
        rows = self.read(name, self.runs["run"], ["run", *wanted]).to_pandas()
        return self.runs[labels].merge(rows, on="run")

    def read(self, name: str, runs: Sequence[str], columns: Sequence[str]) -> pa.Table:
        """Some runs' rows of a table as they are on disk. Other runs' files are not opened."""
        files = [self.folder / name / f"{run}.parquet" for run in runs]
        return _read([str(file) for file in files if file.exists()], TABLES[name], list(columns))

    def _with(self, runs: pd.DataFrame) -> Self:
        return replace(self, runs=runs.reset_index(drop=True))

    def summary(self) -> pd.DataFrame:
        """One row per sweep point and scheme: means over seeds, and `<column>_ci` beside each.

        `_ci` is the half-width of the 95% t-interval. `runs`, `reached`, `diverged` and `failed`
        count runs. A mean is null unless every run has the value.
        """
        runs, by = self.runs.copy(), [*self.keys, "scheme"]
        columns = [name for name in QUANTITIES if runs[name].notna().any()]
        if self.has_target:
            columns = list(dict.fromkeys([*columns, *TO_TARGET]))
        # The last scoring of a run that broke off is not comparable with those of whole runs.
        final = [*SCORES, *COSTS]
        runs[final] = runs[final].where(runs["status"] == "ok", axis=0)
        mean, half = mean_interval(runs, by, self.seeds, columns)
        counts = runs[by].assign(
            runs=1,
            reached=runs["time_to_target_s"].notna(),
            diverged=runs["status"] == "diverged",
            failed=runs["status"] == "failed",
        )
        summary = counts.groupby(by, dropna=False, sort=False, as_index=False).sum()
        for name in columns:
            summary[name], summary[f"{name}_ci"] = mean[name].to_numpy(), half[name].to_numpy()
        return summary
