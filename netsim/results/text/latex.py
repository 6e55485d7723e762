"""The comparison of schemes as a table for a paper."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from numbers import Integral
from textwrap import wrap
from typing import Any

import numpy as np
import pandas as pd

from netsim.errors import InputError
from netsim.results.reading.configurations import best_configurations
from netsim.results.reading.quantities import QUANTITIES, TO_TARGET, Quantity, pick
from netsim.results.reading.sweep_points import varying
from netsim.results.reading.traces import Traces
from netsim.results.statistics.pairs import lower_is_better
from netsim.results.statistics.summary import criterion, measured, summarize
from netsim.results.text import caveats, tables
from netsim.results.text.options import Options
from netsim.units import magnitude, readable

_NOTE_WIDTH = 90
ESCAPES = (
    {char: f"\\{char}" for char in "&%$#_{}"}
    # Braces keep a name that starts a row from being read as an argument of the line break.
    | {char: f"{{{char}}}" for char in "[]*"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "\n": " "}
    | {"±": r"$\pm$", "µ": r"$\mu$", "∞": r"$\infty$", "\N{EN DASH}": "--"}
)
_ESCAPED = str.maketrans(ESCAPES)


@dataclass(frozen=True)
class LatexOptions(Options):
    """The keyword arguments of `Results.to_latex`."""

    columns: str | Sequence[str] | None = None
    """Columns of the summary; by default those that `netsim run` prints."""
    by: str | None = None
    """Keep each scheme's best configuration by this column, and put the best rows first."""
    wide: bool = False
    """A row for each sweep point, and the schemes side by side."""
    labels: Mapping[str, str] = field(default_factory=dict)
    """Other names for schemes and columns."""
    units: Mapping[str, str] = field(default_factory=dict)
    decimals: int | Mapping[str, int] | None = None
    """A column that has either of these two has one unit, which stands in its heading."""
    intervals: bool | None = None
    """By default only the columns that a verdict rests on have them."""
    bold: bool = False
    """The best value of each column at each sweep point."""
    notes: bool = True
    caption: str | None = None
    label: str | None = None
    """With either of these two, the tabulars stand in a `table`."""
    escape: bool = True
    """Whether `labels` and `caption` are plain text, and not LaTeX."""

    def written(self, text: str) -> str:
        """The user's own words as LaTeX."""
        return _escaped(text) if self.escape else text

    def name(self, key: str, usual: str) -> str:
        """A scheme's or a column's name as LaTeX."""
        return self.written(self.labels[key]) if key in self.labels else _escaped(usual)


@dataclass(frozen=True)
class _InOneUnit(Quantity):
    """A quantity whose values are bare numbers of `size` SI units each."""

    size: float = 1.0
    decimals: int | None = None

    def text(self, value: Any) -> str:
        if pd.isna(value) or value == np.inf:
            return super().text(value)
        if self.decimals is None:
            return np.format_float_positional(value / self.size, 3, fractional=False, trim="-")
        return f"{value / self.size:.{self.decimals}f}"


def latex(results: Traces, options: LatexOptions) -> str:
    """The table of `Results.to_latex`."""
    options = _checked(results, options)
    by = options.by
    summary = summarize(replace(results, runs=best_configurations(results, by)) if by else results)
    column_sets = tables.column_sets(results, summary)
    if options.columns is not None:
        column_sets = [list(options.columns)]
    elif options.wide:
        column_sets = [[criterion(results, by)]]
    rows, broken = _rows(results, summary, options), summary.apply(tables.broken_off, axis=1)
    keys = [options.name(key, results.keys[key].label) for key in varying(results)]
    note = _note(results, options) if options.notes else ""
    blocks = []
    for columns in column_sets:
        first, *others = (_column(results, summary, rows, name, options) for name in columns)
        # Runs that broke off are why a value is missing, so the first column says so.
        first = first.mask((broken != "") & summary[columns[0]].isna(), broken)
        cells = pd.concat([first, *others], axis=1)
        sides, lines = _wide(rows, cells, keys) if options.wide else _long(rows, cells)
        blocks.append(_tabular(sides, lines, note if columns is column_sets[-1] else ""))
    return _floating("\n\\medskip\n\n".join(blocks), options)


def _note(results: Traces, options: LatexOptions) -> str:
    """With the warnings that elsewhere stand beside the verdict."""
    warnings = [*caveats.unfinished(results), *caveats.of_another_target(results)]
    return " ".join([tables.footnote(results, options.intervals is not False), *warnings])


def _checked(results: Traces, options: LatexOptions) -> LatexOptions:
    """The options with every name in full. One that these results lack is refused."""
    schemes = [*results.about["order"].get("scheme", []), *results.schemes]
    known = dict.fromkeys([*schemes, *QUANTITIES, *results.keys])
    labels = {pick(key, known, "a scheme or a column"): to for key, to in options.labels.items()}
    by_column = options.decimals if isinstance(options.decimals, Mapping) else {}
    for name in [*options.units, *by_column]:
        pick(name, measured(results), "a quantity of these runs")
    for decimals in by_column.values() if by_column else filter(None, [options.decimals]):
        if not isinstance(decimals, Integral) or decimals < 0:
            raise InputError(f"found {decimals!r}, expected 0, 1, 2 or more", place="decimals")
    columns = options.columns
    if columns is not None:
        columns = [criterion(results, name) for name in np.atleast_1d(columns).tolist()]
        if not columns:
            raise InputError("found none, expected at least one", place="columns")
    return replace(
        options, labels=labels, columns=columns, by=options.by and criterion(results, options.by)
    )


def _rows(results: Traces, summary: pd.DataFrame, options: LatexOptions) -> pd.DataFrame:
    """The summary's rows in the table's order: each one's `name`, `point` and keys' `values`."""
    points, variants = tables.places(results, summary)
    keys, rows = varying(results), []
    for row, point, variant in zip(summary.to_dict("records"), points, variants, strict=True):
        name = options.name(row["scheme"], row["scheme"])
        # A scheme's best configuration may change from point to point, and still has one column.
        if variant and not (options.wide and options.by):
            name += f" ({_escaped(variant)})"
        values = [_escaped(results.keys[key].text(row[key])) for key in keys]
        rows.append({"name": name, "point": _escaped(point), "values": values})
    rank = summary["scheme"].map(options.place)
    if options.by and not options.wide:
        rank = lower_is_better(summary[options.by], options.by)
    return pd.DataFrame(rows).iloc[np.lexsort((rank, pd.factorize(pd.Series(points))[0]))]


def _column(
    results: Traces, summary: pd.DataFrame, rows: pd.DataFrame, name: str, options: LatexOptions
) -> pd.Series:
    """A column's cells as LaTeX, under its heading."""
    quantity, unit = _in_unit(summary[name], name, options)
    has_interval = options.intervals
    if has_interval is None:
        has_interval = name in [*tables.judged_columns(results), options.by]
    rank = lower_is_better(summary[name], name)
    rivals = rank.groupby(rows["point"].sort_index())
    is_best = (rank == rivals.transform("min")) & (rank < np.inf) & (rivals.transform("size") > 1)
    cells = []
    for row, best in zip(summary.to_dict("records"), is_best, strict=True):
        # That seeds missed the target is never left out.
        missed = name in TO_TARGET and row["reached"] < row["runs"]
        value, remark = map(_escaped, tables.cell(row, name, has_interval or missed, quantity))
        value = rf"\textbf{{{value}}}" if best and options.bold else value
        cells.append(f"{value} {remark}".strip())
    heading = options.name(name, tables.heading(name))
    return pd.Series(cells, name=f"{heading} ({_escaped(unit)})" if unit else heading)


def _in_unit(values: pd.Series, name: str, options: LatexOptions) -> tuple[Quantity, str | None]:
    """How a column's values read, and the unit for its heading if they all have one."""
    quantity, unit, decimals = QUANTITIES[name], options.units.get(name), options.decimals
    decimals = decimals.get(name) if isinstance(decimals, Mapping) else decimals
    if unit is None and decimals is None:
        return quantity, None
    if quantity.unit in (None, "%"):
        if unit not in (None, quantity.unit):
            raise InputError(f"found {unit!r}, but {name} has no unit to change", place="units")
        unit, size = quantity.unit, 0.01 if quantity.unit else 1.0
    else:
        least = values[values.between(0, np.inf, "neither")].min()
        unit = unit or readable(least if least > 0 else 1, quantity.unit).split()[1]
        try:
            size = magnitude(f"1 {unit}", quantity.unit)
        except ValueError:
            message = f"found {unit!r} for {name}, expected a unit like {quantity.unit}"
            raise InputError(message, place="units") from None
    return _InOneUnit(**asdict(quantity), size=size, decimals=decimals), unit


def _long(rows: pd.DataFrame, cells: pd.DataFrame) -> tuple[str, list[str]]:
    """The columns' alignments and the lines of a table with a block for each sweep point."""
    width = 1 + len(cells.columns)
    lines = [_line(["scheme", *cells.columns])]
    for point, block in rows.groupby("point", sort=False):
        lines.append(r"\midrule")
        if point:
            lines.append(_line([_across(width, "l", rf"\emph{{{point}}}")]))
        lines += [_line([name, *cells.loc[row]]) for row, name in block["name"].items()]
    return "l".ljust(width, "r"), lines


def _wide(rows: pd.DataFrame, cells: pd.DataFrame, keys: list[str]) -> tuple[str, list[str]]:
    """The same for a table with a row for each sweep point, which starts with its `keys`."""
    names, columns = list(rows["name"].unique()), range(len(cells.columns))
    firsts = [len(keys) + 1 + len(names) * i for i in columns]
    lines = [
        _line([""] * len(keys) + [_across(len(names), "c", heading) for heading in cells.columns]),
        "".join(rf"\cmidrule(lr){{{first}-{first + len(names) - 1}}}" for first in firsts),
        _line([*keys, *names * len(columns)]),
        r"\midrule",
    ]
    for _, block in rows.groupby("point", sort=False):
        own = dict(zip(block["name"], cells.loc[block.index].to_numpy(), strict=True))
        values = [own[name][i] if name in own else "" for i in columns for name in names]
        lines.append(_line([*block["values"].iloc[0], *values]))
    return "l" * len(keys) + "r" * len(names) * len(columns), lines


def _tabular(sides: str, lines: list[str], note: str) -> str:
    start, width = rf"\begin{{tabular}}{{{sides}}}", len(sides)
    below = [
        _line([_across(width, "l", rf"\footnotesize {_escaped(part)}")])
        for part in wrap(note, _NOTE_WIDTH)
    ]
    return "\n".join([start, r"\toprule", *lines, r"\bottomrule", *below, r"\end{tabular}", ""])


def _floating(tabulars: str, options: LatexOptions) -> str:
    if options.caption is None and options.label is None:
        return tabulars
    lines = [
        r"\begin{table}",
        r"\centering",
        rf"\caption{{{options.written(options.caption or '')}}}",
    ]
    lines += [rf"\label{{{options.label}}}"] if options.label else []
    return "\n".join([*lines, tabulars + r"\end{table}", ""])


def _line(cells: Iterable[str]) -> str:
    return " & ".join(cells) + r" \\"


def _across(columns: int, side: str, text: str) -> str:
    return rf"\multicolumn{{{columns}}}{{{side}}}{{{text}}}"


def _escaped(text: str) -> str:
    return text.translate(_ESCAPED)
