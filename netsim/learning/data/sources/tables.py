"""From tables to a data set: which columns are labels and which features, and which rows count."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from netsim.errors import InputError
from netsim.learning.data.settings import DataSettings
from netsim.learning.data.sources import cells, images
from netsim.learning.data.sources.dataset import KEY, Dataset
from netsim.learning.data.sources.sheet import Sheet
from netsim.learning.data.views import Columns, find_columns

_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")
_COUNTER = re.compile(r"(.*[\W_])?(id|idx|index|row|no|nr|#)\.?", re.IGNORECASE)


def from_sheets(train: list[Sheet], test: list[Sheet], settings: DataSettings) -> Dataset:
    """The data set in the tables `train` and `test`, whose columns are matched by name."""
    notes: list[str] = []
    sheets = [_named_columns(sheet, notes) for sheet in train + test]
    label, owner, features = _roles(sheets[0], settings, notes)
    used = list(dict.fromkeys(label + owner + features))
    sheets = [_complete_rows(_select(sheet, used), settings, notes) for sheet in sheets]
    sheets = [
        replace(sheet, decimal=cells.decimal_mark(sheet, features + label)) for sheet in sheets
    ]

    def numbers(name: str) -> np.ndarray:
        return np.concatenate([cells.numbers(sheet, name) for sheet in sheets])

    def texts(name: str) -> np.ndarray:
        return np.concatenate([cells.texts(sheet, name) for sheet in sheets])

    numeric = cells.all_numbers if settings.task == "classification" else cells.mostly_numbers
    if len(label) > 1 or settings.task == "regression" or numeric(sheets[0], label[0]):
        labels = np.column_stack([numbers(name) for name in label])
    else:
        labels = _merge_spellings(texts(label[0]), notes)

    pictures = [name for name in features if images.holds_images(sheets[0].table.field(name))]
    values = None if pictures else np.stack([numbers(name) for name in features]).T

    def read(rows: np.ndarray) -> list[np.ndarray]:
        if values is None:
            return [images.decode(sheets, name, rows) for name in pictures]
        return [values[rows]]

    return Dataset(
        labels=labels,
        read=read,
        test_from=sum(len(sheet.table) for sheet in sheets[: len(train)]) if test else None,
        names=() if pictures else tuple(features),
        owners=texts(owner[0]) if owner else None,
        notes=tuple(dict.fromkeys(notes)),
    )


def _named_columns(sheet: Sheet, notes: list[str]) -> Sheet:
    """Without the columns that have no name: a saved row index, which can give the label away."""
    names = sheet.table.column_names
    named = [place for place, name in enumerate(names) if not _UNNAMED.fullmatch(name)]
    for place, name in enumerate(names):
        if _UNNAMED.fullmatch(name):
            alone = replace(sheet, table=sheet.table.select([place]))
            if not cells.is_missing(alone, name).all():
                notes.append(
                    f"column {place + 1} of {sheet.path.name} has no name, and is left out"
                )
    table = sheet.table.select(named)
    if twice := [name for name, count in Counter(table.column_names).items() if count > 1]:
        raise InputError(f"{sheet.path} has several columns named {twice[0]!r}; rename them", KEY)
    return replace(sheet, table=table)


def _roles(
    sheet: Sheet, settings: DataSettings, notes: list[str]
) -> tuple[list[str], list[str], list[str]]:
    """The names of the label columns, of the partition's column, and of the features."""

    def find(wanted: Sequence[str], among: list[str], *key: str | int) -> list[str]:
        return [among[place] for place in find_columns(wanted, among, ("data", *key))]

    names = sheet.table.column_names
    label = find(settings.label_columns, names, "label")
    owner = find(list(filter(None, [settings.owner_column])), names, "partition", "column")
    if len(owner) > 1:
        raise InputError(f"could be any of: {', '.join(owner)}", ("data", "partition", "column"))
    taken = {*label, *owner, *find(settings.ignore, names, "ignore")}
    features = [name for name in names if name not in taken]
    if pictures := [name for name in features if images.holds_images(sheet.table.field(name))]:
        return label, owner, pictures
    if isinstance(settings.views, Columns) and isinstance(settings.views.groups, tuple):
        groups = enumerate(settings.views.groups)
        wanted = {
            name for i, group in groups for name in find(group, features, "views", "groups", i)
        }
        return label, owner, [name for name in features if name in wanted]
    for name in [name for name in features if _counts_rows(sheet, name)]:
        notes.append(f"the column {name!r} only counts the rows, and is left out")
        features.remove(name)
    if not features:
        raise InputError(f"{sheet.path} has no column left to learn from", KEY)
    return label, owner, features


def _counts_rows(sheet: Sheet, name: str) -> bool:
    if not (_COUNTER.fullmatch(name) and cells.all_numbers(sheet, name)):
        return False
    return bool((np.diff(np.sort(cells.numbers(sheet, name))) == 1).all())


def _select(sheet: Sheet, names: list[str]) -> Sheet:
    """The columns `names`, which this sheet may have in another order or letter case."""
    own = sheet.table.column_names
    places = {name.casefold(): place for place, name in enumerate(own)}
    places |= {name: place for place, name in enumerate(own)}
    found = [places.get(name, places.get(name.casefold())) for name in names]
    if None in found:
        raise InputError(f"{sheet.path} lacks the column {names[found.index(None)]!r}", KEY)
    return replace(sheet, table=sheet.table.select(found).rename_columns(names))


def _complete_rows(sheet: Sheet, settings: DataSettings, notes: list[str]) -> Sheet:
    """Refuse the first cell that has no value, or drop all such rows."""
    if not len(sheet.table):
        raise InputError(f"{sheet.path} has no rows of data", KEY)
    incomplete = np.zeros(len(sheet.table), bool)
    for name in sheet.table.column_names:
        missing = cells.is_missing(sheet, name)
        if missing.all():
            raise sheet.error(0, name, "the whole column is empty; fill it, or see data.ignore")
        if missing.any() and settings.missing == "refuse":
            raise sheet.error(
                int(missing.argmax()),
                name,
                f"the cell has no value ({missing.sum()} in this column have none); fill it in, "
                "or set data.missing to drop, which leaves such rows out",
            )
        incomplete |= missing
    if incomplete.all():
        raise InputError(f"every row of {sheet.path} has an empty cell", ("data", "missing"))
    if not incomplete.any():
        return sheet
    notes.append(
        f"{incomplete.sum()} of the {len(incomplete)} rows of {sheet.path.name} have an empty "
        "cell, and are left out"
    )
    return replace(sheet, table=sheet.table.filter(~incomplete), rows=sheet.rows[~incomplete])


def _merge_spellings(labels: np.ndarray, notes: list[str]) -> np.ndarray:
    """`Kitchen` and `kitchen.` are one class; short codes, such as the letters A and a, are not."""
    names, places = np.unique(labels, return_inverse=True)
    spellings: dict[str, list[str]] = {}
    merged = []
    for name in names.tolist():
        word = unicodedata.normalize("NFKC", name).casefold().removesuffix(".")
        merged.append(word if len(word) > 2 or word == "no" else name)
        spellings.setdefault(merged[-1], []).append(name)
    notes += [
        f"the labels {' and '.join(map(repr, same))} are taken as one class"
        for same in spellings.values()
        if len(same) > 1
    ]
    return np.array(merged)[places]
