"""What a data function returns: arrays, tensors or data frames, in tuples, lists and dicts."""

import hashlib
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from netsim.mapped import FileArray, Mapped, blocks
from netsim.usercode import datasets
from netsim.usercode.pickling import identify

_PLAIN = (str, bytes, int, float, type(None), np.generic)


def as_arrays(value: Any) -> Any:
    """`value` with arrays for its tensors and torch data sets. Large memory maps stay mapped."""
    parts = list(value) if isinstance(value, tuple | list) and len(value) <= 2 else [value]
    if isinstance(value, Mapping) and value.keys() == {"train", "test"}:
        parts = [value["train"], value["test"]]
    if parts and all(map(datasets.is_dataset, parts)):
        return datasets.arrays_of(*parts)
    if isinstance(value, np.ndarray) and (in_file := FileArray.of(value)):
        return in_file.mapped() or np.asarray(value)
    if isinstance(value, Mapping):
        return {key: as_arrays(member) for key, member in value.items()}
    if isinstance(value, tuple):
        return tuple(map(as_arrays, value))
    if isinstance(value, list):
        return list(map(as_arrays, value))
    if hasattr(value, "shape") and not hasattr(value, "columns"):
        with suppress(TypeError, ValueError, RuntimeError):  # The reader of arrays says why.
            return datasets.as_array(value) if value.shape else value
    return value


def digest(value: Any) -> str:
    """A hash of the values, their types, shapes and names, however they lie in memory."""
    hashed = hashlib.sha256()
    for part in _parts(value):
        hashed.update(part)
    return hashed.hexdigest()


def _parts(value: Any) -> Iterator[Any]:
    if isinstance(value, _PLAIN):
        yield f"{value!r},".encode(errors="surrogatepass")
    elif isinstance(value, dict):
        yield type(value).__name__.encode()
        yield from _parts(list(value.items()))
    elif isinstance(value, list | tuple | range):
        yield f"{type(value).__name__} of {len(value)}:".encode()
        for member in value:
            yield from _parts(member)
    elif hasattr(value, "iloc"):
        yield from _parts({"frame": [(name, np.asarray(column)) for name, column in value.items()]})
    elif isinstance(value, np.ndarray | Mapped):
        yield f"{value.dtype} {value.shape}:".encode()
        for part in blocks(value) if isinstance(value, Mapped) else [value]:
            if value.dtype.hasobject:
                yield from _parts(part.tolist())
            else:
                yield np.ascontiguousarray(part).reshape(-1).view(np.uint8)
    else:
        yield identify(value)[0].encode()
