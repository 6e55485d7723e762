"""From tables to a data set: which columns are labels and which features, and which rows count."""

import re
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np

from netsim.errors import InputError
from netsim.learning.data.labels import are_classes
from netsim.learning.data.settings import DataSettings
from netsim.learning.data.sources import cells, gaps, images, recordings, sequences
from netsim.learning.data.sources.categories import NO_CATEGORY, indicators, merge_spellings
from netsim.learning.data.sources.dataset import KEY, Dataset
from netsim.learning.data.sources.roles import TOKEN_COLUMNS, Roles, roles_of
from netsim.memory import require_memory
from netsim.tabular import numbers
from netsim.tabular.sheet import Sheet

_UNNAMED = re.compile(r"|Unnamed: \d+|__index_level_\d+__")


def from_sheets(train: list[Sheet], test: list[Sheet], settings: DataSettings) -> Dataset:
    """The data set in the tables `train` and `test`, whose columns are matched by name."""
    notes: list[str] = []
    sheets = [_named_columns(sheet, notes) for sheet in train + test]
    roles = roles_of(sheets[0], settings, notes)
    for sheet in sheets:
        if not len(sheet.table):
            raise InputError(f"{sheet.path} has no rows of data", KEY)
    whole = [_with_decimal(_select(sheet, roles.used), roles) for sheet in sheets]
    fillable = roles.features if roles.kind == "numbers" else []
    missing = gaps.find_gaps(whole, fillable, roles.label, roles.named, settings.gaps, notes)
    for sheet, own in zip(whole, missing, strict=True) if roles.kind == "texts" else ():
        for name in roles.features:
            own[roles.used.index(name)] = gaps.lacks_text(sheet, name, settings.gaps.texts)
    kept = [
        gaps.kept_rows(sheet, own, fillable, settings.gaps, notes)
        for sheet, own in zip(whole, missing, strict=True)
    ]
    sheets = list(map(gaps.only, whole, kept))
    dataset = Dataset(
        labels=_labels(sheets, roles.label, settings, notes),
        views=[],
        test_from=sum(len(sheet.table) for sheet in sheets[: len(train)]) if test else None,
        owners=_texts(sheets, roles.owner[0]) if roles.owner else None,
        cite=partial(_cite, [_select(sheet, roles.label[:1]) for sheet in sheets]),
        label_names=tuple(roles.label),
    )

    def has_classes() -> bool:
        return len(roles.label) == 1 and are_classes(dataset.labels, settings.task)

    for part in (slice(len(train)), slice(len(train), None)):
        if not all(rows.all() for rows in kept[part]) and has_classes():
            joined = np.hstack(missing[part]), np.hstack(kept[part])
            gaps.refuse_lost_class(whole[part], *joined, roles.label[0])
    if roles.kind == "numbers":
        left = [own[:, rows] for own, rows in zip(missing, kept, strict=True)]
        dataset = _with_features(dataset, sheets, left, roles, notes)
    else:
        dataset = _with_cells_as_samples(dataset, sheets, roles, settings)
    dataset = replace(dataset, notes=tuple(dict.fromkeys(notes)))
    if settings.window:
        runs = recordings.numbered(whole, roles.recording, np.hstack(kept))
        times = recordings.times(sheets, roles.clock[0]) if roles.clock else None
        return settings.window.cut(dataset, runs, times, has_classes())
    return dataset


def _with_cells_as_samples(
    dataset: Dataset, sheets: list[Sheet], roles: Roles, settings: DataSettings
) -> Dataset:
    """`dataset` with the tables' images, texts or lists of ids."""
    if roles.kind == "images":
        views = [images.in_column(sheets, name, settings.image_size) for name in roles.features]
        return replace(dataset, views=views)
    columns = [
        [cell for sheet in sheets for cell in sheet.table[name].to_pylist()]
        for name in roles.features
    ]
    if roles.kind == "texts":
        return replace(dataset, texts=np.array([[*map(str, at)] for at in columns], object).T)
    named = dict(zip(roles.features, columns, strict=True))
    ids, masks, types = (
        [(f"the column {name!r}", named[name])] if name in named else [] for name in TOKEN_COLUMNS
    )
    rows, known = sequences.as_rows(ids, masks, types, settings.pad_id)
    return replace(dataset, views=rows, tokens=known)


def _with_decimal(sheet: Sheet, roles: Roles) -> Sheet:
    fix = "set data.decimal to '.' or ','"
    return replace(sheet, decimal=numbers.decimal_mark(sheet, roles.numeric + roles.label, fix))


def _cite(labels: list[Sheet], row: int) -> tuple[str, str]:
    for sheet in labels:
        if row < len(sheet.table):
            return str(sheet.table[0][row]), f"row {sheet.rows[row]} of {sheet.path.name}"
        row -= len(sheet.table)
    raise IndexError(row)


def _texts(sheets: list[Sheet], name: str) -> np.ndarray:
    return np.concatenate([cells.texts(sheet, name) for sheet in sheets])


def _labels(
    sheets: list[Sheet], names: list[str], settings: DataSettings, notes: list[str]
) -> np.ndarray:
    if not names:
        return np.zeros(sum(len(sheet.table) for sheet in sheets))
    if len(names) == 1 and settings.task != "regression":
        share = np.mean(~np.isnan(numbers.parse(sheets[0], names)))
        # In a column that is mostly numbers, text is a slip unless the user says otherwise.
        if share <= 0.5 or (share < 1 and settings.task == "classification"):
            return merge_spellings(_texts(sheets, names[0]), names[0], notes)
    return np.hstack([cells.numbers(sheet, names) for sheet in sheets]).T.copy()


def _with_features(
    dataset: Dataset,
    sheets: list[Sheet],
    missing: list[np.ndarray],
    roles: Roles,
    notes: list[str],
) -> Dataset:
    """`dataset` with the tables' numbers and categories as its features; NaN where `missing`."""
    size = len(roles.features) * sum(len(sheet.table) for sheet in sheets)
    require_memory(16 * size, f"the table's {size:,} cells", "see data.ignore", KEY)
    place = {name: at for at, name in enumerate(sheets[0].table.column_names)}
    places = [place[name] for name in roles.numeric]
    tables = zip(sheets, missing, strict=True)
    numeric = iter(np.hstack([cells.numbers(s, roles.numeric, own[places]) for s, own in tables]))
    parts, names, spans, indicated = [], list[str](), [], list[str | None]()
    for name in roles.features:
        if name in roles.categorical:
            lacking = np.hstack([own[place[name]] for own in missing])
            texts = np.where(lacking, NO_CATEGORY, _texts(sheets, name))
            categories, part = indicators(texts, name, notes)
            parts.append(part)
            indicated += categories
            spans.append(slice(len(names), len(names) + len(parts[-1])))
        else:
            parts.append(next(numeric)[None])
            indicated.append(None)
        names += [name] * len(parts[-1])
    values = np.concatenate(parts, dtype=np.float64).T
    return replace(
        dataset,
        views=[values],
        names=tuple(names),
        categories=tuple(spans),
        indicated=tuple(indicated),
    )


def _named_columns(sheet: Sheet, notes: list[str]) -> Sheet:
    """Without the columns that have no name: a saved row index, which can give the label away."""
    names = sheet.table.column_names
    named = [place for place, name in enumerate(names) if not _UNNAMED.fullmatch(name)]
    for place, name in enumerate(names):
        if _UNNAMED.fullmatch(name):
            alone = replace(sheet, table=sheet.table.select([place]))
            if not gaps.is_missing(alone, [name]).all():
                notes.append(
                    f"column {place + 1} of {sheet.path.name} has no name, and is left out"
                )
    table = sheet.table.select(named)
    if twice := [name for name, count in Counter(table.column_names).items() if count > 1]:
        raise InputError(f"{sheet.path} has several columns named {twice[0]!r}; rename them", KEY)
    return replace(sheet, table=table)


def _select(sheet: Sheet, names: list[str]) -> Sheet:
    """The columns `names`, which this sheet may have in another order or letter case."""
    own = sheet.table.column_names
    places = {name.casefold(): place for place, name in enumerate(own)}
    places |= {name: place for place, name in enumerate(own)}
    found = [places.get(name, places.get(name.casefold())) for name in names]
    if None in found:
        raise InputError(f"{sheet.path} lacks the column {names[found.index(None)]!r}", KEY)
    return sheet.pick([place for place in found if place is not None], names)
