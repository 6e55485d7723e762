"""Samples that come as arrays: from the user's function, or from a file of named arrays."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from netsim.errors import InputError, count
from netsim.learning.data.features import is_unusable
from netsim.learning.data.missing import ADVICE, REFUSE, Missing
from netsim.learning.data.sources import sequences
from netsim.learning.data.sources.dataset import KEY, Dataset
from netsim.mapped import Array, Mapped, blocks, concatenate, each, spans, take
from netsim.usercode import Code
from netsim.usercode.datasets import Items

_PLAIN_NAMES = {"input_ids": "x", "attention_mask": "mask", "labels": "y", "label": "y"}
_NUMERAL = re.compile(r"\s*[-+]?[\d.][\d.eE+-]*\s*")


@dataclass(frozen=True)
class ArrayOptions:
    """The part of the `data` block that bears on arrays."""

    owner: str | None
    missing: Missing
    pad_id: int | None
    labelled: bool


def call(code: Code) -> Any:
    """What the user's function returns."""
    try:
        return code.result
    except InputError as error:
        raise InputError(error.message, KEY) from error
    except Exception as error:
        raise InputError(f"{code} raised {type(error).__name__}: {error}", KEY) from error


def from_function(code: Code, options: ArrayOptions) -> Dataset:
    """The user's function gives (x, y), ((x, y), (x_test, y_test)) or named arrays."""
    result = call(code)
    match result:
        case Mapping():
            arrays = result
        case (tuple((x, y)), tuple((x_test, y_test))):
            arrays = {"x_train": x, "y_train": y, "x_test": x_test, "y_test": y_test}
        case tuple((x, x_test)) if not options.labelled and np.ndim(x_test[0]) == np.ndim(x[0]):
            arrays = {"x_train": x, "x_test": x_test}
        case _ if not options.labelled and not isinstance(result, tuple):
            arrays = {"x": result}
        case (x, y):
            arrays = {"x": x, "y": y}
        case _:
            raise InputError(
                f"{code} returned a {type(result).__name__}, expected (x, y), a data frame, a "
                "Dataset, ((x_train, y_train), (x_test, y_test)) or a dict with those names",
                KEY,
            )
    dataset = from_arrays(arrays, str(code), options)
    if not isinstance(result, Items):
        return dataset
    unused = f"the items of {code} also have {', '.join(result.unused)}, which no model gets"
    return replace(
        dataset, is_ready=True, notes=dataset.notes + ((unused,) if result.unused else ())
    )


def from_arrays(arrays: Mapping[str, Any], origin: str, options: ArrayOptions) -> Dataset:
    """From `x` and `y`, or `x_train`, `y_train`, `x_test` and `y_test`, in any letter case."""
    keys, missing = {_array_name(key): key for key in arrays}, options.missing
    keys = {_plain_name(name): key for name, key in keys.items()} | keys
    suffixes = ["_train"] if "x_train" in keys else [""]
    if keys.keys() & {"x_train", "x_test", "y_test"}:
        suffixes.append("_test")
    notes: list[str] = []

    def parts(stem: str) -> list[tuple[str, Any]]:
        names = [_array_name(stem) + suffix for suffix in suffixes]
        if absent := [name for name in names if name not in keys]:
            found = ", ".join(map(str, arrays)) or "nothing"
            raise InputError(f"{origin} has no array {absent[0]!r}; it has {found}", KEY)
        return [(f"{name} of {origin}", arrays[keys[name]]) for name in names]

    def columns(stem: str, missing: Missing) -> list[np.ndarray]:
        return [_checked(values, what, missing)[:] for what, values in parts(stem)]

    features, known, are_texts = parts("x"), None, all(_are_texts(x) for _, x in parts("x"))
    labels = columns("y", missing) if options.labelled else [np.zeros(len(x)) for _, x in features]
    masks = parts("mask") if f"mask{suffixes[0]}" in keys else []
    views: list[list[Array]]
    if are_texts:
        views = [[np.array(x, object).reshape(len(x), -1)] for _, x in features]
    elif sequences.are_sequences([x for _, x in features], [mask for _, mask in masks]):
        types = parts("token_type_ids") if f"token_type_ids{suffixes[0]}" in keys else []
        rows, known = sequences.as_rows(features, masks, types, options.pad_id)
        views = [[part] for part in rows]
    else:
        views = [
            [_checked(view, what, missing, numeric=True) for view in _views(x, len(y))]
            for (what, x), y in zip(features, labels, strict=True)
        ]
        notes += [
            f"{what} is not used: a mask goes with rows of token ids" for what, _ in masks[:1]
        ]
    has_two_axes = all(view.ndim == 3 for view in views[0])
    named = zip(features, views, strict=True)
    views = [[_shaped(view, what) for view in part] for (what, _), part in named]
    owners = columns(options.owner, REFUSE) if options.owner else []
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
    joined = [concatenate(view) for view in zip(*views, strict=True)]
    all_labels, test_from = np.concatenate(labels), len(labels[0])
    kept = _kept_samples([] if are_texts else joined, all_labels, test_from, origin, missing, notes)
    if len(kept) < len(all_labels):
        joined = [take(view, kept) for view in joined]
    return Dataset(
        labels=all_labels[kept],
        views=[] if are_texts else joined,
        test_from=int(np.searchsorted(kept, test_from)) if len(labels) > 1 else None,
        names=tuple(map(str, getattr(features[0][1], "columns", ()))),
        owners=np.concatenate(owners).ravel()[kept] if owners else None,
        texts=joined[0][:] if are_texts else None,
        tokens=known,
        has_two_axes=has_two_axes,
        notes=tuple(notes),
    )


def _plain_name(name: str) -> str:
    """Token ids are often saved under the names that transformers gives them."""
    stem, suffix = re.fullmatch(r"(.*?)(_train|_test|)", name, re.DOTALL).groups()  # type: ignore[union-attr]
    return _PLAIN_NAMES.get(stem, stem) + suffix


def _are_texts(x: Any) -> bool:
    """Whether `x` has a text for each sample. A column of numbers may be written as text."""
    is_column = isinstance(x, list | tuple) or getattr(x, "ndim", 0) == 1
    if isinstance(x, Mapped) or not is_column or not all(isinstance(cell, str) for cell in x):
        return False
    return 2 * sum(bool(_NUMERAL.fullmatch(cell)) for cell in x) < len(x)


def _array_name(key: Any) -> str:
    """`X_test`, `xTest` and `test_x` are all `x_test`."""
    name = str(key).lower()
    match = re.fullmatch(r"(train|test)[-_ ]?(.+)|(.+?)[-_ ]?(train|test)", name)
    return f"{match[2] or match[3]}_{match[1] or match[4]}" if match else name


def _kept_samples(
    views: list[Array],
    labels: np.ndarray,
    test_from: int,
    origin: str,
    missing: Missing,
    notes: list[str],
) -> np.ndarray:
    """The numbers of the samples that have a label, and whose features are there or filled."""
    if missing.fill == "refuse" and not missing.marks:
        return np.arange(len(labels))
    if labels.dtype.kind in "iuf":
        marked = missing.in_labels(labels, notes)
    else:
        marked = np.isin(np.char.lower(labels.astype(str)), ["", *missing.texts])
    unlabelled = marked.reshape(len(labels), -1).sum(axis=1) > 0
    gaps = np.zeros(len(labels), int)
    for view in views:
        gaps += np.hstack([np.isnan(at).reshape(len(at), -1).sum(axis=1) for at in blocks(view)])
    if missing.fill == "refuse" and unlabelled.any():
        raise InputError(f"in {origin}, sample {unlabelled.argmax()} has no label; {ADVICE}", KEY)
    dropped = unlabelled if missing.fills else unlabelled | (gaps > 0)
    if dropped[:test_from].all() or (test_from < len(labels) and dropped[test_from:].all()):
        raise InputError(f"every training or test sample of {origin} lacks a value", KEY)
    if dropped.any():
        notes.append(
            f"left out {dropped.sum():,} of the {len(dropped):,} samples of {origin}, for lacking "
            "a value"
        )
        _refuse_lost_class(labels[~unlabelled], labels[~dropped])
    if filled := int(np.sum(gaps, where=~dropped)):
        notes.append(f"filled {count(filled, 'missing value')} of {origin}")
    return np.flatnonzero(~dropped)


def _refuse_lost_class(labelled: np.ndarray, kept: np.ndarray) -> None:
    classes, sizes = np.unique(labelled, return_counts=True)
    lost = classes[~np.isin(classes, kept) & (sizes > 1)]
    # Labels that seldom repeat are quantities.
    if len(lost) and 5 * len(classes) <= len(labelled):
        raise InputError(
            f"would leave out the whole class {lost[0].item()!r}, because each of its samples "
            "lacks a value; fill them in, or remove the class",
            ("data", "missing"),
        )


def _views(x: Any, samples: int) -> list[Any]:
    """A list of arrays holds views, unless it has one array for each sample."""
    arrays = isinstance(x, list | tuple) and all(hasattr(view, "shape") for view in x)
    return list(x) if arrays and len(x) not in (0, samples) else [x]


def _checked(values: Any, what: str, missing: Missing, numeric: bool = False) -> Array:
    """`values` as an array. A missing value is refused, or else is NaN or empty text."""
    array: Array = values
    try:
        if not isinstance(values, Mapped):
            array = np.asarray(values)
        if array.ndim and array.size and array.dtype.kind not in "biuf":
            array = _from_objects(array[:], missing, numeric)
    except (ValueError, TypeError) as error:
        raise InputError(f"{what} is not an array of numbers: {error}", KEY) from None
    if array.ndim == 0 or array.size == 0:
        raise InputError(f"{what} is empty, or is not an array", KEY)
    if numeric and missing.numbers and any(missing.in_features(at).any() for at in blocks(array)):
        real = np.promote_types(array.dtype, np.float32)
        array = each(lambda at: np.where(missing.in_features(at), np.nan, at.astype(real)), array)
    for span in spans(array) if array.dtype.kind in "fU" else ():
        _refuse_unusable(array[span], span.start, what, missing)
    return each(partial(np.asarray, dtype=np.uint8), array) if array.dtype == bool else array


def _refuse_unusable(part: np.ndarray, first: int, what: str, missing: Missing) -> None:
    """`part` begins at sample number `first`."""
    faults, fix = is_unusable(part) if part.dtype.kind == "f" else part == "", ADVICE
    if missing.fill != "refuse":
        faults &= part.dtype.kind == "f" and ~np.isnan(part)
        fix = "correct it, or list it in data.missing.marks"
    if faults.any():
        sample, *within = np.unravel_index(faults.argmax(), part.shape)
        place = ", ".join(map(str, (first + sample, *within)))
        raise InputError(f"{what} has a missing or infinite value at [{place}]; {fix}", KEY)


def _from_objects(array: np.ndarray, missing: Missing, numeric: bool) -> np.ndarray:
    """An array of numbers or of text, from one that may hold None and marks among them."""
    import pandas as pd

    absent = pd.isna(array)
    if missing.texts:
        absent |= np.isin(np.char.lower(np.char.strip(array.astype(str))), missing.texts)
    present = np.array(array[~absent].tolist())
    if numeric and present.dtype.kind not in "biuf":
        present = present.astype(float)
    if not absent.any():
        return present.reshape(*array.shape, *present.shape[1:])
    result = np.full(array.shape, np.nan if present.dtype.kind in "biuf" else "", object)
    result[~absent] = present
    return np.array(result.tolist())


def _shaped(array: Array, what: str) -> Array:
    """`array` as (samples, features) or (samples, channels, height, width)."""
    match array.shape:
        case (_,) | (_, _, _):
            return each(lambda part: part[:, None], array)
        case (_, first, _, last) if last <= 4 < first:
            return each(lambda part: part.transpose(0, 3, 1, 2), array)
        case (_, _) | (_, _, _, _):
            return array
    raise InputError(f"{what} has the shape {array.shape}, expected rows or images", KEY)
