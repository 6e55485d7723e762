"""A torch `Dataset` as named arrays: `x`, `y`, and any masks and token types."""

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from netsim.errors import InputError
from netsim.mapped import Mapped, fits

_LABELS = ("y", "label", "labels", "target", "targets")
_INPUTS = ("x", "input_ids", "pixel_values", "image", "img", "text", "input", "inputs", "features")
_MASKS = ("mask", "attention_mask")
_KEYS = {"x": _INPUTS, "mask": _MASKS, "token_type_ids": ("token_type_ids",), "y": _LABELS}
_TRIED_ITEMS = 8


class Items(dict[str, Any]):
    """The arrays of data sets whose items are already what a model takes."""

    unused: tuple[str, ...] = ()
    """The keys of an item that no array holds."""


def is_dataset(value: Any) -> bool:
    """Whether `value` is a torch `Dataset`. Whoever made one has imported torch."""
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].utils.data.Dataset)


def arrays_of(train: Any, test: Any = None) -> Items:
    """The items of one data set, or of a training and a test set."""
    if test is None:
        return _arrays(train)
    parts = {"train": _arrays(train), "test": _arrays(test)}
    both = Items({f"{name}_{part}": parts[part][name] for part in parts for name in parts[part]})
    both.unused = parts["train"].unused
    return both


def as_array(value: Any) -> np.ndarray:
    """Also of a tensor that a model gave: one with gradients, on a GPU, or in bfloat16."""
    torch = sys.modules.get("torch")
    if torch and isinstance(value, torch.Tensor):
        value = value.detach().cpu()
        value = value.float() if value.dtype == torch.bfloat16 else value
    return np.asarray(value)


def _arrays(dataset: Any) -> Items:
    """Inputs that would not fit in memory stay in `dataset`, and are read when they are needed."""
    if not hasattr(dataset, "__len__") or hasattr(dataset, "__iter__"):
        # An iterable one has no numbered items to come back to.
        dataset = list(dataset)
    if not len(dataset):
        raise InputError("the Dataset is empty")
    _require_repeatable(dataset)
    item = dataset[0]
    first = _fields(item)
    if "mask" in first and not isinstance(item, Mapping) and not _is_mask_of(first):
        raise InputError(
            "an item of three values should be (ids, mask, y), and the second is no mask of the "
            "first; give (x, y), with any further inputs joined into x"
        )
    is_large = not fits(2 * len(dataset) * np.asarray(first["x"]).nbytes)
    columns: dict[str, list[Any]] = {name: [] for name in first if name != "x" or not is_large}
    for at in range(len(dataset)) if columns else ():
        fields = _fields(dataset[at])
        for name, column in columns.items():
            column.append(fields[name])
    arrays = Items({name: _stacked(column) for name, column in columns.items()})
    if isinstance(item, Mapping):
        arrays.unused = tuple(str(key) for key in item if key not in _keys_in(item).values())
    if is_large:
        arrays["x"] = Mapped(partial(_inputs, dataset), len(dataset))
    return arrays


def _is_mask_of(fields: dict[str, Any]) -> bool:
    mask = fields["mask"]
    return np.shape(mask) == np.shape(fields["x"]) and bool(np.isin(mask, (0, 1)).all())


def _inputs(dataset: Any, rows: np.ndarray) -> np.ndarray:
    return np.stack([_fields(dataset[row])["x"] for row in rows.tolist()])


def _stacked(column: list[Any]) -> Any:
    """Sequences of several lengths stay a list, to be padded."""
    first, *others = dict.fromkeys(map(np.shape, column))
    if others and len(first) > 1:
        raise InputError(
            f"items of the Dataset have the shapes {first} and {others[0]}; bring them to one size"
        )
    return column if others else np.array(column)


def _keys_in(item: Mapping[Any, Any]) -> dict[str, str]:
    """For each array, the key of `item` that it comes from."""
    return {name: key for name, keys in _KEYS.items() for key in reversed(keys) if key in item}


def _fields(item: Any) -> dict[str, Any]:
    if isinstance(item, Mapping):
        found = {name: item[key] for name, key in _keys_in(item).items()}
    elif isinstance(item, tuple | list):
        names = {1: ["x"], 2: ["x", "y"], 3: ["x", "mask", "y"]}.get(len(item), [])
        found = dict(zip(names, item, strict=False))
    else:
        found = {"x": item}
    if "x" not in found:
        raise InputError(
            "an item of the Dataset should be (x, y), (ids, mask, y), or a dict with one of "
            f"{', '.join(_INPUTS)} and one of {', '.join(_LABELS)}"
        )
    if isinstance(x := found["x"], Mapping) or (isinstance(x, tuple | list) and _is_uneven(x)):
        raise InputError(
            "the input of an item of the Dataset has several parts; join them into one tensor, "
            "and take that apart in forward"
        )
    # A copy, so that a view of a large tensor or of a reused buffer is not kept.
    return {name: v if isinstance(v, str) else as_array(v).copy() for name, v in found.items()}


def _is_uneven(parts: Sequence[Any]) -> bool:
    return len({getattr(part, "shape", ()) for part in parts}) > 1


def _require_repeatable(dataset: Any) -> None:
    torch = sys.modules["torch"]
    before = torch.get_rng_state()
    for at in range(min(len(dataset), _TRIED_ITEMS)):
        once, again = (np.asarray(_fields(dataset[at])["x"]).tobytes() for _ in range(2))
        if once != again or not torch.equal(before, torch.get_rng_state()):
            raise InputError(
                "the Dataset draws random numbers as it reads an item, so no run could be "
                "repeated, and the test set would be changed too; move its random transforms to "
                "train.augment"
            )
