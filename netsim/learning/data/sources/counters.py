"""Columns that number or time the rows. In a file that was sorted, they give the label away."""

import re
from dataclasses import replace

import numpy as np

from netsim.errors import InputError, shortlist
from netsim.learning.data.features import is_whole
from netsim.learning.data.sources import cells
from netsim.tabular import numbers
from netsim.tabular.names import IDENTIFIER, TIME, words
from netsim.tabular.sheet import Sheet

_STAMP = re.compile(r".*\b(time ?stamp|date ?time|unix ?time)\b.*|date|unix|epoch( time| ms)?")
_CLOCK = re.compile(
    r"(at|t|ts|when|seconds?|secs?|time|(.* )?(clock|elapsed|date)( .*)?|uptime|millis|micros"
    r"|ticks?|[mun]s)( in)?( [mun]?s| secs?| seconds| min| h)?"
)
"""Names of clocks. Other names of times, such as `contact_time`, may be those of measurements."""
# In fewer rows, measurements could look like a count by chance.
_TELLING_ROWS = 30
_RECORDING_ROWS = 5
"""Sorting by a feature leaves shorter runs of a label than this, where the classes meet."""
_UNIX_S = (1e9, 2.2e9)
"""The years 2001 to 2039."""


def counters(
    sheet: Sheet, names: list[str], label: str, notes: list[str], only_certain: bool = False
) -> list[str]:
    """Those of `names` that time the rows, and then those that number them.

    A column that the rows are sorted by may be a clock or a feature. It is refused if it would
    give the label away, and otherwise gets a note; with `only_certain`, it is a feature.
    """
    left_out, ordered = {}, []
    for name in _candidates(sheet, names):
        column = _values(sheet, name)
        present = np.isfinite(column)
        if present.mean() <= 0.9:
            continue
        values, labels = column[present], cells.texts(sheet, label)[present]
        if _is_counter(name, values):
            left_out[name] = "numbers"
        elif _is_clock(name, values, labels):
            left_out[name] = "times"
        elif not only_certain and len(values) >= _TELLING_ROWS and len(np.unique(values)) > 2:
            if _runs_on(values) and _tells_recordings_apart(values, labels):
                raise _clock_or_feature(sheet, name)
            if _share_in_order(values, strictly=False) == 1:
                ordered.append(repr(name))
    for name, verb in left_out.items():
        notes.append(f"the column {name!r} only {verb} the rows, and is left out")
    if ordered:
        notes.append(
            f"the rows are in the order of {shortlist(ordered, 4)}, which is learned from; list a "
            "counter or a time in data.ignore, because it can give the label away"
        )
    return sorted(left_out, key=lambda name: left_out[name] != "times")


def _clock_or_feature(sheet: Sheet, name: str) -> InputError:
    return InputError(
        f"the rows of {sheet.path} are in the order of {name!r} and their labels come in blocks, "
        "so that column gives the label away. If it is a clock or a counter, list it here; to "
        "learn from it, shuffle the file's rows or list it in data.views.groups",
        ("data", "ignore"),
    )


def _candidates(sheet: Sheet, names: list[str]) -> list[str]:
    """The columns whose name, or a few of whose rows, make it worth reading the rest."""
    likely = np.zeros(len(names), bool)
    if len(sheet.table) >= _TELLING_ROWS:
        spread = np.linspace(0, len(sheet.table) - 1, _TELLING_ROWS).astype(int)
        few = sheet.table.take(np.concatenate([np.arange(_TELLING_ROWS), spread]))
        for mark in sheet.decimal or ".,":
            values = numbers.parse(replace(sheet, table=few, decimal=mark), names)
            top, throughout = np.hsplit(values, 2)
            ranked = np.sort(top)
            whole = (ranked == np.rint(ranked)).mean(axis=1) > 0.9
            likely |= whole & (ranked[:, 1:] != ranked[:, :-1]).all(axis=1)
            likely |= _share_in_order(top, strictly=True) > 0.8
            likely |= _is_unix_time(top[:, 0]) | _is_date(top[:, 0])
            # A clock that repeats its readings may stand still in the first rows.
            rises = (throughout[:, 1:] > throughout[:, :-1]).sum(axis=1)
            falls = (throughout[:, 1:] < throughout[:, :-1]).sum(axis=1)
            likely |= np.maximum(rises, falls) > 2 * np.minimum(rises, falls) + 1
    return [
        name
        for at, name in enumerate(names)
        if likely[at] or _is_identifier(name) or _named_as(name, _STAMP, _CLOCK, TIME)
    ]


def _named_as(name: str, *meanings: re.Pattern[str]) -> bool:
    return any(meaning.fullmatch(words(name)) for meaning in meanings)


def _is_identifier(name: str) -> bool:
    return _named_as(name, IDENTIFIER) or name.removesuffix(".").endswith("#")


def _values(sheet: Sheet, name: str) -> np.ndarray:
    """The column's numbers, under the decimal mark that gives most."""
    readings = [numbers.parse(replace(sheet, decimal=m), [name])[0] for m in sheet.decimal or ".,"]
    return max(readings, key=lambda values: np.isfinite(values).sum())


def _is_counter(name: str, values: np.ndarray) -> bool:
    if not is_whole(values) or len(np.unique(values)) < len(values):
        return False
    # Some rows may have been deleted since they were numbered, and the rest shuffled.
    dense = len(values) > 0.9 * _TELLING_ROWS and np.ptp(values) < 1.5 * len(values)
    return dense or _is_identifier(name)


def _is_clock(name: str, values: np.ndarray, labels: np.ndarray) -> bool:
    """A clock may jitter, pause, repeat a reading, and start again for each recording."""
    distinct = np.unique(values)
    if len(distinct) > 1 and (_named_as(name, _STAMP) or _is_date(distinct).all()):
        return True
    if len(distinct) < 3 or len(values) <= 0.9 * _TELLING_ROWS:
        return False
    is_unix_time = bool(_is_unix_time(distinct).all())
    if _runs_on(values) and (is_unix_time or _named_as(name, _CLOCK)):
        return True
    # The rows may have been shuffled since they were recorded.
    order = np.argsort(values, kind="stable")
    if _named_as(name, _CLOCK) and _tells_recordings_apart(values[order], labels[order]):
        return True
    if _named_as(name, _CLOCK, TIME):
        ticks_evenly = 2 * len(distinct) > len(values) and _is_steady(np.diff(distinct))
        if ticks_evenly or is_unix_time:
            return True
    # Under another name, even steps may be those of a setting that an experiment varied.
    return _is_steady(np.diff(values)) and _comes_in_runs(labels)


def _runs_on(values: np.ndarray) -> bool:
    return bool(_share_in_order(values, strictly=False) >= 0.95)


def _tells_recordings_apart(values: np.ndarray, labels: np.ndarray) -> bool:
    """Whether the labels come in long runs, each with a range of `values` to itself."""
    runs = _run_lengths(labels)
    if len(runs) < 2 or np.median(runs) < _RECORDING_ROWS:
        return False
    moves_within_runs = len(np.unique(values)) >= 2 * len(runs)
    by_value = _run_lengths(labels[np.argsort(values, kind="stable")])
    # A value that two runs share can cut each in two.
    return moves_within_runs and len(by_value) < 3 * len(runs)


def _run_lengths(labels: np.ndarray) -> np.ndarray:
    changes = np.flatnonzero(labels[1:] != labels[:-1]) + 1
    return np.diff([0, *changes, len(labels)])


def _share_in_order(values: np.ndarray, strictly: bool) -> np.ndarray:
    """The share of the steps along the last axis that go the way that most do."""
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.diff(values)
    rising, falling = (steps > 0, steps < 0) if strictly else (steps >= 0, steps <= 0)
    share = np.maximum(rising.mean(axis=-1), falling.mean(axis=-1))
    if strictly:
        return share
    # A measurement that seldom changes is in order too, but goes up as often as down.
    moves = np.sign(steps[steps != 0])
    return np.minimum(share, max((moves > 0).mean(), (moves < 0).mean()) + 0.05)


def _is_steady(steps: np.ndarray) -> bool:
    usual = np.median(steps)
    return bool(np.mean(np.abs(steps - usual) < 0.5 * abs(usual)) >= 0.7)


def _is_unix_time(values: np.ndarray) -> np.ndarray:
    """Where values are times since 1970, in s, ms, µs or ns."""
    low, high = _UNIX_S
    return np.any([(low * k <= values) & (values < high * k) for k in (1, 1e3, 1e6, 1e9)], axis=0)


def _is_date(values: np.ndarray) -> np.ndarray:
    """Where values read as dates such as 20210131, alone or before an hour, minute and second."""
    found = np.zeros(values.shape, bool)
    finite = np.where(np.isfinite(values), values, 0)
    for time_digits in (0, 2, 4, 6):
        date = finite // 10**time_digits
        year, month, day = date // 10_000, date // 100 % 100, date % 100
        in_year = (month >= 1) & (month <= 12) & (day >= 1) & (day <= 31)
        found |= (year >= 1970) & (year < 2040) & in_year
    return found


def _comes_in_runs(labels: np.ndarray) -> bool:
    """Whether the label changes from row to row less than half as often as by chance."""
    shares = np.unique(labels, return_counts=True)[1] / len(labels)
    return bool(np.mean(labels[1:] != labels[:-1]) < (1 - shares @ shares) / 2)
