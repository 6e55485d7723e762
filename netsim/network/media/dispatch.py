"""The list of media, and the one place where a call goes to the medium of its link."""

from collections.abc import Sequence

import numpy as np

from netsim.compiled import Shared, method
from netsim.network.engine.state import NetworkState, Setup
from netsim.network.media import nr, shannon, wifi, wired
from netsim.network.media.base import Medium

MEDIA: tuple[type[Medium], ...] = (wired.Wired, shannon.Shannon, nr.NrMedium, wifi.WifiMedium)
"""A link belongs to the last of these that serves it."""


def build_media(setup: Setup) -> list[Medium]:
    """The media that have links. Only their code is compiled.

    The first is always among them, so that cells with and without wires share their machine code.
    """
    numbers = np.full(len(setup.links), -1)
    for number, medium in enumerate(MEDIA):
        numbers[medium.serves(setup.topology)] = number
    return [
        medium(setup, number, np.flatnonzero(numbers == number))
        for number, medium in enumerate(MEDIA)
        if number == 0 or number in numbers
    ]


def as_one(media: Sequence[Medium]) -> Shared:
    """An object with the compiled methods of a `Medium`, for the links of all `media`."""
    first, *rest = media
    return _Either(first=first, rest=as_one(rest)) if rest else first


class _Either(Shared):
    """Passes each call to the `first` medium if that has the link, and else to the `rest`."""

    @method
    def on_timer(self, state: NetworkState, timer: int) -> None:
        if timer < self.first.timers:
            self.first.on_timer(state, timer)
        else:
            self.rest.on_timer(state, timer - self.first.timers)

    @method
    def before_abort(self, state: NetworkState) -> None:
        self.first.before_abort(state)
        self.rest.before_abort(state)

    @method
    def room(self, state: NetworkState, at: int) -> int:
        if state.links[at].medium == self.first.number:
            return self.first.room(state, at)
        return self.rest.room(state, at)

    @method
    def on_enqueue(self, state: NetworkState, at: int, bits: int) -> None:
        if state.links[at].medium == self.first.number:
            return self.first.on_enqueue(state, at, bits)
        return self.rest.on_enqueue(state, at, bits)

    @method
    def catch_up(self, state: NetworkState, at: int) -> None:
        if state.links[at].medium == self.first.number:
            return self.first.catch_up(state, at)
        return self.rest.catch_up(state, at)

    @method
    def next_event_s(self, state: NetworkState, at: int) -> float:
        if state.links[at].medium == self.first.number:
            return self.first.next_event_s(state, at)
        return self.rest.next_event_s(state, at)

    @method
    def unbooked(self, state: NetworkState, at: int, now_s: float) -> tuple[int, float, float]:
        if state.links[at].medium == self.first.number:
            return self.first.unbooked(state, at, now_s)
        return self.rest.unbooked(state, at, now_s)

    @method
    def on_abort(self, state: NetworkState, at: int) -> None:
        if state.links[at].medium == self.first.number:
            return self.first.on_abort(state, at)
        return self.rest.on_abort(state, at)

    @method
    def stop(self, state: NetworkState, at: int) -> None:
        if state.links[at].medium == self.first.number:
            return self.first.stop(state, at)
        return self.rest.stop(state, at)
