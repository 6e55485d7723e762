"""Follows the operations of a module's own `forward`, as it really runs."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

Key = tuple[str, str, int]
"""Names a tensor from one run to the next: it is the nth that this module made by this function."""
Call = tuple[str, int]
"""The nth call of a module."""

INPUT: Key = ("", "input", 0)

_DRAWS = re.compile(
    r"rand|bernoulli|dropout|normal_?$|uniform|multinomial|gumbel|exponential|poisson"
)
_READS_NO_VALUES = re.compile(r"new_|.*_like$")
_READS_ONLY_FIRST = {"to", "type_as", "view_as", "expand_as", "reshape_as"}
LEAVES_TORCH = {
    *("__bool__", "__int__", "__float__", "__index__", "__array__", "__contains__"),
    *("item", "tolist", "numpy", "equal", "allclose", "is_nonzero"),
}
"""The functions by which a tensor's values reach Python, where they can steer what runs."""


def tensors_in(value: Any) -> Iterator[Tensor]:
    """At any depth of lists, tuples and dicts."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from tensors_in(inner)


def mapped(value: Any, change: Callable[[Tensor], Any]) -> Any:
    """`value`, with each tensor in it changed."""
    if isinstance(value, Tensor):
        return change(value)
    if type(value) in (list, tuple):
        return type(value)(mapped(inner, change) for inner in value)
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        return type(value)(*(mapped(inner, change) for inner in value))
    if type(value) is dict:
        return {key: mapped(inner, change) for key, inner in value.items()}
    return value


def draws(name: str) -> bool:
    """Whether the function so named may give random numbers."""
    return bool(_DRAWS.search(name))


def read_by(name: str, args: Any, kwargs: Any, result: Any) -> list[Tensor]:
    """The tensors whose values, and not just whose shape or type, an operation has used."""
    gives_values = name in LEAVES_TORCH or name == "__setitem__" or [*tensors_in(result)]
    if not gives_values or _READS_NO_VALUES.match(name):
        return []
    return [*tensors_in(args[:1] if name in _READS_ONLY_FIRST else (args, kwargs))]


class Tracer(TorchFunctionMode):
    """Runs a module, and tells a subclass of each operation and of each layer that returns."""

    def __init__(self) -> None:
        super().__init__()
        self.stack: list[Call] = [("", 0)]
        self._counts: Counter[Any] = Counter()

    def operate(self, name: str, function: Any, args: Any, kwargs: Any) -> Any:
        """Stands for `function(*args, **kwargs)`."""
        raise NotImplementedError

    def returned(self, call: Call, output: Any) -> Any:
        """Stands for the `output` of a layer."""
        raise NotImplementedError

    def made(self, name: str, args: Any, result: Any) -> list[tuple[Key, Tensor]]:
        """The tensors that an operation made or wrote to. To be asked once for each."""
        tensors = args[:1] if name == "__setitem__" else tensors_in(result)
        place = self.stack[-1][0], name
        return [((*place, self._next(place)), tensor) for tensor in tensors]

    def run(self, module: nn.Module, input: Tensor) -> Any:
        with self._around_layers(module), self:
            return module(input)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        return self.operate(func.__name__, func, args, kwargs or {})

    def _next(self, what: Any) -> int:
        self._counts[what] += 1
        return self._counts[what] - 1

    @contextmanager
    def _around_layers(self, module: nn.Module) -> Iterator[None]:
        # A forward hook would come before the layer's backward hooks are set up.
        layers = dict(module.named_modules())
        for path, layer in layers.items():
            vars(layer)["_call_impl"] = partial(self._call, path, layer._call_impl)
        try:
            yield
        finally:
            for layer in layers.values():
                del vars(layer)["_call_impl"]

    def _call(self, path: str, layer: Any, /, *args: Any, **kwargs: Any) -> Any:
        self.stack.append((path, self._next(path)))
        output = layer(*args, **kwargs)
        return self.returned(self.stack.pop(), output)
