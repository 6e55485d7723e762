"""What the keyword arguments of `to_latex` and `plot` have in common."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self

from netsim.errors import InputError, suggest


@dataclass(frozen=True)
class Options:
    """A subclass's fields are the options."""

    schemes: Sequence[str] | None = None

    WORDS: ClassVar[Mapping[str, Collection[str]]] = {}
    """The words that an option takes, if it takes any."""

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """Refuses what is no option, or no value of one."""
        known = [option.name for option in fields(cls)]
        for name, value in given.items():
            if name not in known:
                raise InputError(f"{name!r} is not an option; {suggest(name, known)}")
            if isinstance(value, str) and value not in cls.WORDS.get(name, [value]):
                raise InputError(f"found {value!r}; {suggest(value, cls.WORDS[name])}", place=name)
        return cls(**given)

    def place(self, scheme: str) -> int:
        """A key that sorts schemes as `schemes` lists them, if it does."""
        return self.schemes.index(scheme) if self.schemes else 0
