"""Bytes that stand for a Python object, and are the same after the interpreter restarts."""

import io
from dataclasses import fields
from types import CodeType, FunctionType, SimpleNamespace
from typing import Any

import cloudpickle
from pydantic import BaseModel

_CODE = ["code", "consts", "names", "varnames", "freevars", "cellvars", "exceptiontable", "flags"]
_CODE += ["argcount", "posonlyargcount", "kwonlyargcount"]
_INCIDENTAL = ("__pydantic_", "_abc_", "__signature__", "__slotnames__", "__firstlineno__")
_LAZY_ANNOTATIONS = ("__annotate_func__", "__annotations_cache__")  # from Python 3.14


def steady_pickle(value: Any) -> bytes:
    """A pickle to hash, never to load. It holds the code of all that `__main__` defines."""
    _SteadyPickler(buffer := io.BytesIO()).dump(value)
    return buffer.getvalue()


class _SteadyPickler(cloudpickle.Pickler):
    """Leaves out a cell's file name, a class's random tag, and the order and identity of text."""

    def persistent_id(self, value: Any) -> Any:
        if type(value) in (set, frozenset) and all(type(member) is str for member in value):
            return [type(value), *sorted(value)]
        return value.encode(errors="surrogatepass") if type(value) is str else None

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):
            return list, ([getattr(value, f"co_{part}") for part in _CODE],)
        if isinstance(value, type) and value.__module__ == "__main__":
            # As state, since its methods may refer to it.
            return SimpleNamespace, (), _parts(value)
        reduced = super().reducer_override(value)
        if isinstance(value, FunctionType) and reduced is not NotImplemented:
            # These are whichever of a library's modules happen to be imported by now.
            reduced[2][1].pop("_cloudpickle_submodules", None)
        return reduced


def _parts(cls: type) -> list[Any]:
    left_out = (*_INCIDENTAL, *_LAZY_ANNOTATIONS)
    own = {name: part for name, part in vars(cls).items() if not name.startswith(left_out)}
    parts = [cls.__qualname__, type(cls), cls.__bases__, own]
    if issubclass(cls, BaseModel):
        keys = cls.model_fields.items()
        parts += [
            (name, f.annotation, f.default, f.default_factory, f.metadata) for name, f in keys
        ]
        hooks = cls.__pydantic_decorators__
        parts += [
            hook.info for kind in fields(hooks) for hook in getattr(hooks, kind.name).values()
        ]
    return parts
