"""Windows cut from a long table of sensor readings, and their split without overlap."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field, model_validator

from netsim.errors import InputError, count
from netsim.learning.data.partitions import members
from netsim.learning.data.sources.dataset import Dataset
from netsim.mapped import Mapped, held_if_fitting
from netsim.settings import ONE_OR_MORE, Count, NodeName, Number, Settings

KEY = ("data", "window")


class Window(Settings):
    """A sample is `length` readings in a row, as (channels, time). `window: 64` gives that alone.

    No window spans two recordings, a row that was left out, or a jump of the clock.
    """

    length: Annotated[Count, Field(ge=2)]
    """Rows in a window."""
    step: Count | None = None
    """Rows from one window's start to the next; by default `length`, so that none overlap."""
    by: Annotated[tuple[NodeName, ...], ONE_OR_MORE] = ()
    """Columns that tell recordings apart, such as a device's name. The partition's always does."""
    time: NodeName | None = None
    """The clock's column, of numbers or date stamps; by default any that is found to be one."""
    max_gap: Annotated[Number, Field(ge=1)] = 1.5
    """The longest step of the clock inside a window, as a multiple of its usual step."""
    label: Literal["commonest", "last"] = "commonest"
    """Which of its rows' classes a window gets. Other labels are always those of the last row."""

    @model_validator(mode="before")
    @classmethod
    def _length_alone(cls, value: Any) -> Any:
        return {"length": value} if type(value) is int else value

    def cut(
        self,
        rows: Dataset,
        recordings: np.ndarray,
        times: np.ndarray | None,
        are_classes: bool,
    ) -> Dataset:
        """The windows of `rows`, which has a sample for each row of the table.

        `recordings` numbers each row's. A row that was left out ends its recording.
        """
        order = np.argsort(recordings, kind="stable")
        breaks = np.diff(recordings[order]) != 0
        jumps = np.zeros_like(breaks)
        if times is not None:
            order, jumps = self._in_time(order, breaks, times)
        bounds = np.concatenate([[0], np.flatnonzero(breaks | jumps) + 1, [len(order)]])
        lengths, step = np.diff(bounds), self.step or self.length
        counts = np.maximum(0, (lengths - self.length) // step + 1)
        within = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
        starts = np.repeat(bounds[:-1], counts) + step * within
        test_from = None if rows.test_from is None else int((order[starts] < rows.test_from).sum())
        if not len(starts) or test_from in (0, len(starts)):
            raise InputError(
                f"found {self.length}, but the training or the test rows have no unbroken run of "
                f"so many (the longest of all has {lengths.max():,}); shorten it, name the columns "
                "that tell recordings apart in window.by, or raise window.max_gap",
                (*KEY, "length"),
            )
        values, offsets = np.asarray(rows.views[0]), np.arange(self.length)
        windows = Mapped(
            lambda at: values[order[starts[at, None] + offsets]].swapaxes(1, 2)[:, None].copy(),
            len(starts),
        )
        labelled = order[starts + self.length - 1]
        if are_classes and self.label == "commonest":
            labelled = order[_commonest(rows.labels.ravel()[order], starts, self.length)]
        unused = len(order) - int(np.diff([*starts, len(order)]).clip(max=self.length).sum())
        note = (
            f"cut {count(len(starts), 'window')} from {count(len(lengths), 'unbroken run')} "
            f"({count(int(jumps.sum()), 'jump')} of the clock); {count(unused, 'row')} lie in none"
        )
        cite = rows.cite
        return Dataset(
            labels=rows.labels[labelled],
            views=[lambda at: held_if_fitting(windows.take(at))],
            test_from=test_from,
            names=tuple(name for name in rows.names for _ in offsets),
            indicated=tuple(category for category in rows.indicated for _ in offsets),
            cite=(lambda window: cite(labelled[window])) if cite else None,
            label_names=rows.label_names,
            owners=None if rows.owners is None else rows.owners[order[starts]],
            extents=np.stack([starts, starts + self.length], 1),
            has_two_axes=True,
            notes=(*rows.notes, note),
        )

    def _in_time(
        self, order: np.ndarray, breaks: np.ndarray, times: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The rows' order, and where the clock jumps between them."""
        steps = np.diff(times[order])
        if (steps[~breaks] < 0).sum() > 3 * (steps[~breaks] > 0).sum():  # the newest come first
            order = np.concatenate(
                [run[::-1] for run in np.split(order, np.flatnonzero(breaks) + 1)]
            )
            steps = np.diff(times[order])
        forward = steps[~breaks & (steps > 0)]
        usual = np.median(forward) if len(forward) else 0
        return order, ~breaks & ~((steps >= 0) & (steps <= self.max_gap * usual))


def _commonest(labels: np.ndarray, starts: np.ndarray, length: int) -> np.ndarray:
    """For each window, the last of its rows that has its commonest label. Ties go to the later."""
    most, rows = np.zeros(len(starts), int), starts.copy()
    classes = np.unique(labels, return_inverse=True)[1]
    for places in members(classes, classes.max() + 1):
        first, end = np.searchsorted(places, [starts, starts + length])
        size, last = end - first, places[end - 1]
        better = (size > most) | ((size == most) & (size > 0) & (last > rows))
        most[better], rows[better] = size[better], last[better]
    return rows


def hold_out_stretches(
    rows: np.ndarray,
    strata: np.ndarray,
    share: float,
    extents: np.ndarray,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Of the windows `rows`: those to train on, and a stretch of each stratum's to score on.

    A window that shares a reading with one that is scored on is left out.
    """
    rows, held = np.sort(rows), []
    for places in members(strata[rows], strata.max() + 1):
        size = int(share * len(places) + rng.random())
        first = rng.integers(len(places) - size + 1)
        held.append(rows[places[first : first + size]])
    test = np.sort(np.concatenate(held))
    starts, ends = extents[test].T
    overlapping = np.searchsorted(starts, extents[rows, 1]) - np.searchsorted(
        ends, extents[rows, 0], side="right"
    )
    return rows[overlapping == 0], test
