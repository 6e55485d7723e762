"""Where samples come from, and the setting that names a source."""

from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo

from netsim.errors import suggest
from netsim.learning.data.sources import named
from netsim.learning.data.sources.arrays import call
from netsim.learning.data.sources.gaussian import Gaussian
from netsim.learning.data.sources.localization import Localization
from netsim.settings import as_spelled, content_digest, hashing, kinds, locate
from netsim.usercode import Code, is_code, read_code
from netsim.usercode.datasets import is_dataset

Synthetic = Gaussian | Localization
AnySource = str | Path | Code | Synthetic
_SYNTHETIC = ("gaussian", "localization")
_Name: Any = Literal[*named.NAMES, *_SYNTHETIC]


def _read_source(value: Any, info: ValidationInfo) -> AnySource:
    if is_code(value):
        return read_code(value, info)
    if is_dataset(value) or (isinstance(value, tuple) and value and all(map(is_dataset, value))):
        known = (info.context or {}).get("code", {})
        return known.setdefault(id(value), Code("Dataset", given=lambda: value))
    if hasattr(value, "to_parquet"):
        raise ValueError(
            "found a data frame; save it with to_parquet(), or give a function that returns it"
        )
    if isinstance(value, str) and (name := value.lower().replace("_", "-")) in named.NAMES:
        return name
    if isinstance(value, Mapping | Synthetic) or as_spelled(value, _SYNTHETIC) in _SYNTHETIC:
        return kinds(Gaussian, Localization).func(value, info)  # type: ignore[call-arg]
    if not isinstance(value, str | Path) or not str(value).strip():
        raise ValueError(f"found {value!r}, expected a name, a file or folder, or file.py:function")
    path = locate(value, info)
    if not path.exists():
        hint = suggest(value, get_args(_Name))
        raise ValueError(
            f"there is no file or folder {path}"
            + ("" if path.suffix else f", and no built-in data set of that name; {hint}")
        )
    if path.suffix == ".py":
        raise ValueError(f"name the function that makes the data, as in {path.name}:load")
    return path


def _write_source(source: AnySource, info: SerializationInfo) -> Any:
    if isinstance(source, Synthetic):
        return source.model_dump(mode="json")
    if not hashing(info):
        return str(source)
    if isinstance(source, Code):
        call(source)
        return source.result_digest
    if isinstance(source, Path):
        return content_digest(source)
    folder = named.local_folder(source)
    return [source, folder and content_digest(folder)]


Source = Annotated[
    AnySource,
    PlainValidator(_read_source, json_schema_input_type=_Name | str | Synthetic),
    PlainSerializer(_write_source, when_used="json"),
]
