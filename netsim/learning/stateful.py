"""What lasts from round to round, in the form in which it is saved: torch's `state_dict`."""

from collections.abc import Mapping
from typing import Any, ClassVar


class Stateful:
    """An object that is rebuilt from the scenario, and then given back its `lasting` attributes."""

    lasting: ClassVar[tuple[str, ...]] = ()

    def state_dict(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in self.lasting}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        for name in self.lasting:
            setattr(self, name, state[name])


class UnsavableError(Exception):
    """A value is neither plain data nor has a `state_dict`."""
