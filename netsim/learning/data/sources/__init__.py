"""Where samples come from."""

from typing import TYPE_CHECKING, Annotated, Any

import numpy as np
from pydantic import PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

from netsim.learning.data.sources.arrays import from_arrays, from_function
from netsim.learning.data.sources.dataset import Dataset
from netsim.settings import hashing
from netsim.usercode import Code, is_code, read_code

if TYPE_CHECKING:
    from netsim.learning.data.settings import DataSettings


def _read_source(value: Any, info: ValidationInfo) -> Any:
    if is_code(value):
        return read_code(value, info)
    if value != "digits":
        raise ValueError(f"found {value!r}, expected digits or file.py:function")
    return value


def _write_source(source: Any, info: SerializationInfo) -> Any:
    return source.digest() if isinstance(source, Code) and hashing(info) else str(source)


Source = Annotated[
    str | Code,
    PlainValidator(_read_source, json_schema_input_type=str),
    PlainSerializer(_write_source, when_used="json"),
]


def load(settings: "DataSettings", nodes: int, seed: int) -> Dataset:
    if isinstance(settings.source, Code):
        return from_function(settings.source, settings.owner_column)
    from sklearn.datasets import load_digits

    digits = load_digits()
    arrays = {"x": digits.images.astype(np.uint8), "y": digits.target}
    return from_arrays(arrays, "digits", settings.owner_column)
