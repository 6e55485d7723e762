"""One function or class of the user's: how it is loaded, and what identifies it."""

import pickle
from functools import cached_property
from pathlib import Path
from typing import Any

from netsim.errors import InputError, suggest
from netsim.settings import fingerprint
from netsim.usercode import arrays, pickling
from netsim.usercode.program import Program


class Code:
    """The member `name` of a `program`, or else an object that was `given` from Python."""

    def __init__(self, name: str, program: Program | None = None, given: Any = None) -> None:
        self.name, self.program, self.given = name, program, given
        self.result_file: Path | None = None
        """Where other processes find `result`."""

    def load(self) -> Any:
        """The object itself. This runs the file that defines it, once in each process."""
        if self.program is None:
            return self.given
        names = vars(self.program.load())
        if self.name not in names:
            module = names["__name__"]
            public = (name for name in names if getattr(names[name], "__module__", 0) == module)
            hint = suggest(self.name, public)
            raise InputError(f"{self.program.path} defines no {self.name!r}; {hint}")
        return names[self.name]

    @cached_property
    def _identity(self) -> tuple[str, dict[str, str]]:
        if self.program:
            return self.program.digest, self.program.versions
        return pickling.identify(self.given)

    @cached_property
    def digest(self) -> str:
        """A hash of the code, of all the user's code that it uses, and of `versions`."""
        return fingerprint(self.name, self._identity)

    @property
    def versions(self) -> dict[str, str]:
        """Those of the libraries that it uses, beyond netsim's own."""
        return self._identity[1]

    @cached_property
    def result(self) -> Any:
        """What a data function returns. It is called once, and all processes get that result."""
        if self.result_file:
            return pickle.loads(self.result_file.read_bytes())
        if self.program is None:
            return arrays.as_arrays(self.given())
        with self.program.importing_anything():
            return arrays.as_arrays(self.load()())

    @cached_property
    def result_digest(self) -> str:
        """A hash of `result`."""
        return arrays.digest(self.result)

    @property
    def is_shared(self) -> bool:
        """Whether `share_result` has left a file that is still there."""
        return self.result_file is not None and self.result_file.exists()

    def share_result(self, file: Path) -> None:
        """Leaves `result` in `file`, so that it need not travel with every job."""
        with file.open("wb") as opened:
            pickling.Pickler(opened).dump(self.result)
        self.result_file = file

    def __getstate__(self) -> dict[str, Any]:
        if self.result_file is None:
            return vars(self)
        state = {name: value for name, value in vars(self).items() if name != "result"}
        return state | {"given": None}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Code) and (self is other or self.digest == other.digest)

    def __hash__(self) -> int:
        return hash(self.name)

    def __str__(self) -> str:
        return f"{self.program.path}:{self.name}" if self.program else self.name
