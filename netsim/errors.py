"""The errors that netsim reports to its users."""

from collections.abc import Iterable, Sequence
from difflib import get_close_matches

Key = tuple[str | int, ...]

# What other tools call netsim's keys and kinds.
_SYNONYMS = {
    "epochs": "rounds",
    "fedavg": "fl",
    "learning_rate": "lr",
    "max_grad_norm": "clip_norm",
}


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


def shortlist(items: Sequence[str], most: int) -> str:
    """`items` joined by commas. Of more than `most`, those at either end."""
    if len(items) > most:
        items = [*items[: most - most // 2], "...", *items[len(items) - most // 2 :]]
    return ", ".join(items)


def suggest(word: object, options: Iterable[str], most: int | None = None) -> str:
    """The end of a message about an unknown `word`: the nearest option, or else all of them."""
    options = list(options)
    if (meant := _SYNONYMS.get(str(word).lower())) in options:
        return f"did you mean {meant!r}?"
    if near := get_close_matches(str(word).lower(), options, n=1):
        return f"did you mean {near[0]!r}?"
    return f"expected one of: {shortlist(options, most or len(options))}"
