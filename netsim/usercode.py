"""The user's own code in a scenario: `file.py:name`, or an object passed from Python."""

import hashlib
import importlib.util
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Annotated, Any

import cloudpickle
from pydantic import (
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationInfo,
    field_serializer,
)

from netsim.errors import InputError, suggest
from netsim.pickling import steady_pickle
from netsim.settings import Kinds, Settings, hashing, kinds, locate


@dataclass(frozen=True)
class Code:
    """A function or class of the user's. It carries its source, so that any worker can load it."""

    name: str
    path: Path | None = None
    source: bytes = b""
    given: Any = None

    def load(self) -> Any:
        """The object itself. This runs the file that defines it, once in each process."""
        if self.path is None:
            return self.given
        names = vars(_run_file(self.path, self.source))
        if self.name not in names:
            module = names["__name__"]
            public = (name for name in names if getattr(names[name], "__module__", 0) == module)
            raise InputError(f"{self.path} defines no {self.name!r}; {suggest(self.name, public)}")
        return names[self.name]

    def digest(self) -> str:
        content = self.source if self.path else _pickle_by_value(self.given)
        return hashlib.sha256(self.name.encode() + content).hexdigest()

    def __str__(self) -> str:
        return f"{self.path}:{self.name}" if self.path else self.name


def is_code(value: Any) -> bool:
    """Whether a setting's value points at the user's code."""
    return (
        isinstance(value, Code) or callable(value) or (isinstance(value, str) and ".py:" in value)
    )


def _pickle_by_value(given: Any) -> bytes:
    # An importable object pickles as its name, which stays the same when its code is edited.
    file = getattr(sys.modules.get(getattr(given, "__module__", "")), "__file__", None)
    return steady_pickle(given) + (Path(file).read_bytes() if file else b"")


@cache
def _run_file(path: Path, source: bytes) -> ModuleType:
    module = ModuleType(f"netsim_user_{hashlib.sha256(source).hexdigest()[:16]}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    cloudpickle.register_pickle_by_value(module)
    try:
        exec(compile(importlib.util.decode_source(source), path, "exec"), vars(module))
    except Exception as error:
        raise InputError(f"running {path} raised {type(error).__name__}: {error}") from error
    return module


def read_code(value: Any, info: ValidationInfo) -> Code:
    if isinstance(value, Code):
        return value
    if not is_code(value):
        raise ValueError(f"found {value!r}, expected file.py:name")
    if callable(value):
        return Code(getattr(value, "__name__", type(value).__name__), given=value)
    file, _, name = value.rpartition(":")
    if not (path := locate(file, info)).is_file():
        raise ValueError(f"there is no file {path}")
    return Code(name, path, path.read_bytes())


def _write_code(code: Code, info: SerializationInfo) -> str:
    return code.digest() if hashing(info) else str(code)


UserCode = Annotated[
    Code,
    PlainValidator(read_code, json_schema_input_type=str),
    PlainSerializer(_write_code, when_used="json"),
]


class Extensible(Settings):
    """Settings whose `kind` is a built-in name, or the user's code for a subclass."""

    kind: Any = None
    """A built-in name, or `file.py:Class`."""

    @field_serializer("kind", when_used="json")
    def _write_kind(self, kind: Any, info: SerializationInfo) -> Any:
        return _write_code(kind, info) if isinstance(kind, Code) else kind

    @property
    def kind_name(self) -> str:
        return self.kind.name if isinstance(self.kind, Code) else self.kind


def open_kinds(base: type[Extensible], *classes: type[Extensible]) -> Kinds:
    """Like `kinds`, but the kind may also be the user's subclass of `base`."""
    built_in = kinds(*classes).func

    def pick(value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, base) and type(value) not in classes:
            value = {"kind": type(value)} | {
                key: getattr(value, key) for key in value.model_fields_set
            }
        block = {"kind": value} if is_code(value) else value
        if not (isinstance(block, Mapping) and is_code(block.get("kind"))):
            return built_in(value, info)  # type: ignore[call-arg]
        code = read_code(block["kind"], info)
        if not (isinstance(cls := code.load(), type) and issubclass(cls, base)):
            raise InputError(f"{code} is not a subclass of netsim's {base.__name__}", ("kind",))
        settings = {key: setting for key, setting in block.items() if key != "kind"}
        return cls.model_validate(settings, context=info.context).model_copy(update={"kind": code})

    return Kinds(pick, classes=classes, base=base)
