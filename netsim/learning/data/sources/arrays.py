"""Samples that come as arrays: from the user's function, or from a file of named arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from netsim.errors import InputError
from netsim.learning.data.features import is_unusable
from netsim.learning.data.sources.dataset import KEY, Dataset
from netsim.usercode import Code


def from_function(code: Code, owner: str | None) -> Dataset:
    """Call the user's function: it gives (x, y), ((x, y), (x_test, y_test)) or named arrays."""
    try:
        result = code.load()()
    except InputError as error:
        raise InputError(error.message, KEY) from error
    except Exception as error:
        raise InputError(f"{code} raised {type(error).__name__}: {error}", KEY) from error
    match result:
        case Mapping():
            arrays = result
        case (tuple((x, y)), tuple((x_test, y_test))):
            arrays = {"x_train": x, "y_train": y, "x_test": x_test, "y_test": y_test}
        case (x, y):
            arrays = {"x": x, "y": y}
        case _:
            raise InputError(
                f"{code} returned a {type(result).__name__}, expected (x, y), "
                "((x_train, y_train), (x_test, y_test)) or a dict with those names",
                KEY,
            )
    return from_arrays(arrays, str(code), owner)


def from_arrays(arrays: Mapping[str, Any], origin: str, owner: str | None = None) -> Dataset:
    """From `x` and `y`, or `x_train`, `y_train`, `x_test` and `y_test`, in any letter case."""
    keys = {str(key).lower(): key for key in arrays}
    suffixes = ["_train", "_test"] if "x_train" in keys else [""]

    def parts(stem: str) -> list[tuple[str, Any]]:
        names = [stem.lower() + suffix for suffix in suffixes]
        if missing := [name for name in names if name not in keys]:
            found = ", ".join(map(str, arrays)) or "nothing"
            raise InputError(f"{origin} has no array {missing[0]!r}; it has {found}", KEY)
        return [(f"{name} of {origin}", arrays[keys[name]]) for name in names]

    features = parts("x")
    labels = [_checked(y, what) for what, y in parts("y")]
    views = [
        [_features(view, what) for view in _views(x, len(y))]
        for (what, x), y in zip(features, labels, strict=True)
    ]
    owners = [_checked(values, what) for what, values in parts(owner)] if owner else []
    for index, suffix in enumerate(suffixes):
        lengths = {len(part) for part in (*views[index], labels[index], *owners[index : index + 1])}
        if len(lengths) > 1:
            raise InputError(
                f"the arrays that go with x{suffix} of {origin} hold {min(lengths)} and "
                f"{max(lengths)} samples; expected the same number in each",
                KEY,
            )
    shapes = [[part.shape[1:] for part in (*x, y)] for x, y in zip(views, labels, strict=True)]
    if shapes[0] != shapes[-1]:
        raise InputError(
            f"in {origin}, a training sample and its label have the shapes {shapes[0]}, "
            f"but a test sample and its label have {shapes[-1]}",
            KEY,
        )
    joined = [np.concatenate(view) for view in zip(*views, strict=True)]
    return Dataset(
        labels=np.concatenate(labels),
        read=lambda rows: [view[rows] for view in joined],
        test_from=len(labels[0]) if len(labels) > 1 else None,
        names=tuple(map(str, getattr(features[0][1], "columns", ()))),
        owners=np.concatenate(owners).ravel() if owners else None,
    )


def _views(x: Any, samples: int) -> list[Any]:
    """A list of arrays holds views, unless it has one array for each sample."""
    arrays = isinstance(x, list | tuple) and all(hasattr(view, "shape") for view in x)
    return list(x) if arrays and len(x) not in (0, samples) else [x]


def _checked(values: Any, what: str, dtype: type | None = None) -> np.ndarray:
    try:
        array = np.asarray(values, dtype)
    except (ValueError, TypeError) as error:
        raise InputError(f"{what} is not an array of numbers: {error}", KEY) from None
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"{what} is empty, or is not an array", KEY)
    if array.dtype.kind == "O":
        import pandas as pd

        missing, array = pd.isna(array), np.array(array.tolist())
    else:
        missing = is_unusable(array) if array.dtype.kind == "f" else np.False_
    if missing.any():
        place = ", ".join(map(str, np.unravel_index(missing.argmax(), array.shape)))
        raise InputError(
            f"{what} has a missing or infinite value at [{place}]; fill it in or drop the sample",
            KEY,
        )
    return array.astype(np.uint8) if array.dtype == bool else array


def _features(values: Any, what: str) -> np.ndarray:
    """`values` as (samples, features) or (samples, channels, height, width)."""
    array = _checked(values, what)
    if array.dtype.kind not in "iuf":
        array = _checked(array, what, float)
    match array.shape:
        case (_,) | (_, _, _):
            return array[:, None]
        case (_, first, _, last) if last <= 4 < first:
            return array.transpose(0, 3, 1, 2)
        case (_, _) | (_, _, _, _):
            return array
    raise InputError(f"{what} has the shape {array.shape}, expected rows or images", KEY)
