"""The links that wait at a node, in the order of their turns."""

from netsim.compiled import Record, Shared, inner
from netsim.network.engine.state import NetworkState
from netsim.network.media.wifi.tables import DATA


@inner
def join(wifi: Shared, rota: Record, at: int) -> None:
    """Put a link last."""
    wifi.links[at].in_rota = True
    if rota.count:
        wifi.links[rota.last].next_in_rota = at
    else:
        rota.first = at
    rota.last, rota.count = at, rota.count + 1


@inner
def has_work(wifi: Shared, state: NetworkState, at: int) -> bool:
    """Whether a link has packets, or has yet to learn the fate of some."""
    return state.links[at].head >= 0 or wifi.links[at].next_kind != DATA


@inner
def next_turn(wifi: Shared, state: NetworkState, rota: Record) -> None:
    """The first link goes last, or leaves if it has no more work."""
    at = rota.first
    link = wifi.links[at]
    rota.first, rota.count, link.in_rota = link.next_in_rota, rota.count - 1, False
    if has_work(wifi, state, at):
        join(wifi, rota, at)
