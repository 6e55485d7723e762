"""Whether labels are classes or quantities, and their numbering."""

from typing import Any, Literal

import numpy as np

from netsim.errors import InputError, count
from netsim.learning.data.features import is_whole
from netsim.learning.data.sources.dataset import Dataset

Task = Literal["classification", "regression", "multi-label", "next-token"]
_KEY = ("data", "task")
_FEW_CLASSES = 20
_QUOTED = 4


def encode_labels(labels: np.ndarray, task: Task | None) -> tuple[np.ndarray, int | None]:
    """Classes numbered from 0 in sorted order, and their count; or (samples, labels) of 0 and 1,
    and the labels' count; or (samples, targets), and None."""
    table = labels.reshape(len(labels), -1)
    if task == "next-token":  # whose labels come from the samples
        return table, None
    if task == "multi-label" or (task is None and _are_flags(table) and not _is_one_hot(table)):
        if not _are_flags(table):
            raise InputError(
                "multi-label needs two or more label columns that hold only 0 and 1", _KEY
            )
        return table.astype(np.float32), table.shape[1]
    if task != "regression" and _is_one_hot(table):
        return table.argmax(axis=1).astype(np.int64), table.shape[1]
    if (task or _evident_task(table)) == "regression":
        if not _is_numeric(table):
            raise InputError(f"regression needs numbers, but a label is {str(table[0, 0])!r}", _KEY)
        return table.astype(np.float64), None
    if table.shape[1] > 1:
        raise InputError(
            f"classification needs one label a sample, not {table.shape[1]}; see multi-label", _KEY
        )
    names, numbers = np.unique(table[:, 0], return_inverse=True)
    if not 2 <= len(names) < len(numbers):
        raise InputError(
            f"the {len(numbers)} samples have {len(names)} distinct labels, so there is nothing "
            "to classify; check which column or array is the label",
            ("data", "label"),
        )
    return numbers.astype(np.int64), len(names)


def are_classes(labels: np.ndarray, task: Task | None) -> bool:
    """Whether a single column of `labels` is classified."""
    return (task or _evident_task(labels.reshape(-1, 1))) == "classification"


def task_of(labels: np.ndarray, classes: int | None) -> Task:
    """The task that `encode_labels` found."""
    if classes is None:
        return "regression"
    return "classification" if labels.ndim == 1 else "multi-label"


def strata_of(labels: np.ndarray, classes: int | None) -> np.ndarray:
    """What splits keep in proportion: a sample's class, or the rarest of its several labels."""
    if classes is None:
        return np.zeros(len(labels), np.int64)
    if labels.ndim == 1:
        return labels
    rarest = (labels / labels.sum(axis=0).clip(min=1)).argmax(axis=1)
    return np.where(labels.any(axis=1), rarest, classes)


def class_names(dataset: Dataset, classes: np.ndarray) -> tuple[Any, ...]:
    """Each class's label as its first sample has it, given each sample's class."""
    given = dataset.labels.reshape(len(classes), -1)
    if given.shape[1] > 1:
        named = classes.ndim > 1 and dataset.label_names
        return named or tuple(range(given.shape[1]))
    first = np.unique(classes, return_index=True)[1]
    if _is_numeric(given):
        return tuple(int(label) if label % 1 == 0 else label for label in given[first, 0].tolist())
    return tuple(dataset.cite(row)[0] if dataset.cite else str(given[row, 0]) for row in first)


def check_classes(
    dataset: Dataset, classes: np.ndarray, train: np.ndarray, test: np.ndarray
) -> tuple[str, ...]:
    """Notes on classes that no model can learn, which are often slips in the labels."""
    unseen = np.setdiff1d(classes[test], classes[train])
    if len(unseen) == len(np.unique(classes[test])):
        raise InputError("no class of the test samples has a training sample", ("data", "label"))
    names, sizes = class_names(dataset, classes), np.bincount(classes)

    def quote(number: int) -> str:
        first = int(np.argmax(classes == number))
        place = f", first in {dataset.cite(first)[1]}" if dataset.cite else ""
        return f"{names[number]!r} ({count(int(sizes[number]), 'sample')}{place})"

    notes = []
    if len(unseen):
        notes.append(
            f"no node holds a training sample of {len(unseen)} of the test set's classes, "
            f"such as {names[unseen[0]]!r}"
        )
    dwarfed = (sizes > 0) & (sizes < 10) & (20 * sizes <= sizes.max())
    rare = np.flatnonzero(dwarfed | (sizes == 1))
    if len(rare):
        listed = ", ".join(map(quote, rare[:_QUOTED]))
        if len(rare) > _QUOTED:
            listed += ", ..."
        notes.append(f"rare labels, which may be slips, are classes of their own: {listed}")
    return tuple(notes)


def _is_numeric(table: np.ndarray) -> bool:
    return table.dtype.kind in "biuf"


def _are_flags(table: np.ndarray) -> bool:
    return table.shape[1] > 1 and _is_numeric(table) and bool(np.isin(table, (0, 1)).all())


def _is_one_hot(table: np.ndarray) -> bool:
    return _are_flags(table) and bool((table.sum(axis=1) == 1).all())


def _evident_task(table: np.ndarray) -> Task:
    if not _is_numeric(table):
        return "classification"
    if table.shape[1] > 1 or not is_whole(table):
        return "regression"
    values = np.unique(table)
    numbered = values[0] in (0, 1) and values[-1] - values[0] == len(values) - 1
    if len(values) <= _FEW_CLASSES or (numbered and 5 * len(values) <= len(table)):
        return "classification"
    raise InputError(
        f"the labels are {len(values)} distinct whole numbers from {values[0]:g} to "
        f"{values[-1]:g}, which could be classes or quantities; "
        "set it to classification or regression",
        _KEY,
    )
