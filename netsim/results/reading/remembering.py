"""Lets one long job, such as the report, work each statistic out once.

Results do not do so by default, since users edit `runs` in place.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps
from typing import Any, ParamSpec, TypeVar
from weakref import WeakKeyDictionary

from netsim.results.reading.traces import Traces

_Arguments = ParamSpec("_Arguments")
_Value = TypeVar("_Value")
_Traces = TypeVar("_Traces", bound=Traces)
_KNOWN: WeakKeyDictionary[Any, dict[Any, Any]] = WeakKeyDictionary()


def remembering(results: _Traces) -> _Traces:
    """A copy of `results` for which `remembered` functions keep their values."""
    copy = replace(results)
    _KNOWN[copy] = {}
    return copy


def remembered(function: Callable[_Arguments, _Value]) -> Callable[_Arguments, _Value]:
    """For a function of results and names that gives a frame or a list. Callers get copies."""

    @wraps(function)
    def recall(*arguments: _Arguments.args, **more: _Arguments.kwargs) -> _Value:
        results, *names = arguments
        known = _KNOWN.get(results)
        if known is None or more or not all(isinstance(name, str | None) for name in names):
            return function(*arguments, **more)
        if (key := (function, *names)) not in known:
            known[key] = function(*arguments, **more)
        return known[key].copy()

    return recall
