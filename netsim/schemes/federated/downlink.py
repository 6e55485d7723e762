"""A vector that a server keeps its clients told of."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import astuple
from itertools import chain
from typing import TYPE_CHECKING, Any

from netsim import learning
from netsim.learning.payload import Coding, Encoded
from netsim.learning.stateful import Stateful

if TYPE_CHECKING:
    from torch import Tensor


class Downlink(Stateful):
    """Successive versions of a vector, which all clients first hold as `initial`.

    A client gets the differences that it lacks, or the whole vector if that is less.
    """

    lasting = ("_coder", "published", "_bits_until", "_version_at")

    def __init__(self, coder: learning.WeightCoder, initial: Tensor) -> None:
        self._coder, self._whole_bits = coder, coder.part.bits
        self.published = initial
        """The newest version, as the clients decode it."""
        self._bits_until = [0]  # what the differences cost, from the start to each version
        self._codings: list[tuple[Coding, ...]] = []  # of each difference
        self._version_at: dict[str, int] = {}

    def state_dict(self) -> dict[str, Any]:
        codings = [[astuple(coding) for coding in each] for each in self._codings]
        return super().state_dict() | {"codings": codings}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        super().load_state_dict(state)
        self._codings = [tuple(Coding(*coding) for coding in each) for each in state["codings"]]

    def publish(self, values: Tensor) -> None:
        """Make `values`, as they are now, the version that clients get."""
        coded = self._coder.track(values.clone(), self.published)
        self.published = coded.value
        self._bits_until.append(self._bits_until[-1] + coded.bits)
        self._codings.append(coded.codings)

    def catch_up(self, client: str) -> int | None:
        """Count `client` as told. Gives the version that its message builds on, if any."""
        version, self._version_at[client] = self._version_at.get(client, 0), len(self._codings)
        gets_whole = self._coder.lossless or self._bits_since(version) >= self._whole_bits
        return None if gets_whole else version

    def payload(self, version: int | None) -> Encoded:
        """The newest version, for a client that builds on `version`."""
        if version is None:
            return Encoded(self.published, self._whole_bits)
        codings = tuple(chain.from_iterable(self._codings[version:]))
        return Encoded(self.published, self._bits_since(version), codings=codings)

    def _bits_since(self, version: int) -> int:
        return self._bits_until[-1] - self._bits_until[version]
