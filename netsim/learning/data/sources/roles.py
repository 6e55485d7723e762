"""Which of a table's columns are its labels, its features, and those that order its rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np
import pyarrow as pa

from netsim.errors import InputError, shortlist
from netsim.learning.data.columns import ColumnFinder
from netsim.learning.data.settings import DataSettings
from netsim.learning.data.sources import images
from netsim.learning.data.sources.counters import counters
from netsim.learning.data.sources.dataset import KEY
from netsim.learning.data.views import Columns
from netsim.tabular import numbers
from netsim.tabular.sheet import Sheet

TOKEN_COLUMNS = ("input_ids", "attention_mask", "token_type_ids")
_JUDGED_ROWS = 100


@dataclass(frozen=True)
class Roles:
    """The names of the columns that are used."""

    label: list[str]
    owner: list[str]
    """The partition's column, if it has one."""
    recording: list[str]
    """For windows: the columns that tell recordings apart."""
    clock: list[str]
    """For windows: the clock's column, if there is one."""
    features: list[str] = field(default_factory=list)
    kind: Literal["numbers", "images", "texts", "ids"] = "numbers"
    """What the features hold. A column of `ids` may be followed by their masks and token types."""
    categorical: set[str] = field(default_factory=set)
    """Those of the features that hold categories."""

    @property
    def used(self) -> list[str]:
        """All of them, each once."""
        all_roles = self.label + self.owner + self.recording + self.clock + self.features
        return list(dict.fromkeys(all_roles))

    @property
    def numeric(self) -> list[str]:
        """The features that hold a number in each cell."""
        features = self.features if self.kind == "numbers" else []
        return [name for name in features if name not in self.categorical]

    @property
    def named(self) -> list[str]:
        """Those that may hold words, among which `NA` need not be a missing value."""
        words = [name for name in self.features if name in self.categorical]
        return list(dict.fromkeys(self.label + self.owner + self.recording + words))


def roles_of(sheet: Sheet, settings: DataSettings, notes: list[str]) -> Roles:
    """The roles that `settings` give the columns of `sheet`, or that their cells show."""
    names, window = sheet.table.column_names, settings.window
    finder = ColumnFinder(names)

    def find(words: Sequence[str], *key: str) -> list[str]:
        return [names[place] for place in finder.find(words, ("data", *key))]

    def find_one(word: str | None, *key: str) -> list[str]:
        found = find([word] if word else [], *key)
        if len(found) > 1:
            raise InputError(f"could be any of: {', '.join(found)}", ("data", *key))
        return found

    label = find(settings.label_columns, "label")
    owner = find_one(settings.owner_column, "partition", "column")
    recording = find(window.by, "window", "by") + owner if window else []
    roles = Roles(
        label, owner, recording, find_one(window.time if window else None, "window", "time")
    )
    taken = {*roles.used, *find(settings.ignore, "ignore")}
    categorical = set(find(settings.categorical, "categorical"))
    free = [column for column in sheet.table.schema if column.name not in taken]
    features = [column.name for column in free]
    if not window:
        if settings.text:
            texts = [name for word in settings.text for name in find_one(word, "text")]
            return replace(roles, features=texts, kind="texts")
        if pictures := [column.name for column in free if images.holds_images(column)]:
            return replace(roles, features=pictures, kind="images")
        if TOKEN_COLUMNS[0] in features and pa.types.is_nested(sheet.table[TOKEN_COLUMNS[0]].type):
            return replace(
                roles, features=[at for at in TOKEN_COLUMNS if at in features], kind="ids"
            )
        if settings.any_tokenizer and (texts := _text_columns(sheet, features)):
            return replace(roles, features=texts, kind="texts")
    if isinstance(settings.views, Columns) and isinstance(settings.views.groups, tuple):
        wanted = {place for group in settings.views.find(features) for place in group}
        used = [features[place] for place in sorted(wanted)]
        rest = [name for name in features if name not in used] if window else []
        left_out = counters(sheet, rest, label[0], [], only_certain=True) if rest else []
    else:
        left_out = counters(sheet, features, [*label, *names][0], notes, only_certain=bool(window))
        used = [name for name in features if name not in left_out]
    if not used:
        fault = f"{sheet.path} has no column left to learn from"
        if free:
            fault += "; to learn from a counter or a clock, list it in data.views.groups"
        raise InputError(fault, KEY)
    clock = roles.clock or (left_out[:1] if window else [])
    return replace(roles, clock=clock, features=used, categorical=categorical)


def _text_columns(sheet: Sheet, names: list[str]) -> list[str]:
    """The one of `names` that holds texts, if any does."""
    top = replace(sheet, table=sheet.table.slice(0, _JUDGED_ROWS), decimal=sheet.decimal or ".")
    kinds = (pa.types.is_string, pa.types.is_large_string)
    strings = [name for name in names if any(is_kind(top.table[name].type) for is_kind in kinds)]
    texts = [name for name in strings if np.isnan(numbers.parse(top, [name])).mean() > 0.5]
    found = [name for name in texts if name.casefold() == "text"] or texts
    if len(found) > 1:
        raise InputError(
            f"is missing, and several columns hold texts: {shortlist(found, 6)}; name one, or two "
            "for pairs",
            ("data", "text"),
        )
    return found
