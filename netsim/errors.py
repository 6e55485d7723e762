"""The errors that netsim reports to its users."""

from collections.abc import Iterable
from difflib import get_close_matches

Key = tuple[str | int, ...]


class InputError(ValueError):
    """The scenario, or a file that it names, is wrong.

    `key` is the path to the setting at fault. Inside a settings validator it is relative to the
    block being validated; anywhere else it starts at the top of the scenario. `place` is the file
    and line, which the scenario reader adds.
    """

    def __init__(self, message: str, key: Key = (), place: str = "") -> None:
        super().__init__(message, key, place)
        self.message, self.key, self.place = message, key, place

    def __str__(self) -> str:
        parts = (self.place, ".".join(map(str, self.key)), self.message)
        return ": ".join(part for part in parts if part)


class SimulationError(RuntimeError):
    """A run cannot go on."""


class DeadlockError(SimulationError):
    """Agents are waiting, and nothing is left that could wake them."""


def count(number: int, noun: str) -> str:
    """Such as "1 view" or "2,000 views"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def suggest(word: object, options: Iterable[str]) -> str:
    """The end of a message about an unknown `word`: the nearest option, or else all of them."""
    options = list(options)
    if near := get_close_matches(str(word).lower(), options, n=1):
        return f"did you mean {near[0]!r}?"
    return f"expected one of: {', '.join(options)}"
