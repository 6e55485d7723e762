"""Moves trains of packets through a link's queue and onto its way, whatever its medium.

`take` may move a whole table in memory, so a row of it is looked up only after that call.
"""

from netsim.compiled import Row, call_python, inner
from netsim.network.state import Log, Pool, State
from netsim.radio.air import NEVER


@inner
def take(pool: Pool) -> int:
    if pool.count == 0:
        call_python(pool, "grow", 0)
    pool.count -= 1
    return pool.unused[pool.count]


@inner
def give_back(pool: Pool, row: int) -> None:
    pool.unused[pool.count] = row
    pool.count += 1


@inner
def new_row(log: Log) -> Row:
    if log.count == len(log.rows):
        call_python(log, "flush", 0)
    log.count += 1
    return log.rows[log.count - 1]


@inner
def bits_of(state: State, leg: int, first: int, count: int) -> int:
    """The size, with headers, of `count` packets from number `first` on."""
    message = state.messages[state.legs[leg].message]
    short_by = state.packet_bits - message.last_packet_bits
    return count * state.packet_bits - (short_by if first + count == message.packets else 0)


@inner
def is_broadcast(leg: Row) -> bool:
    return leg.listens or leg.mate >= 0


@inner
def goes_whole(state: State, link: Row, train: Row) -> bool:
    """Whether nothing depends on when the train's packets leave, but for its last."""
    watched = state.packet_log.wanted or state.broadcast or link.queue_limit != NEVER
    return state.legs[train.leg].next < 0 and not watched


@inner
def enqueue(state: State, on: int, first: int, count: int) -> None:
    """Put packets in the queue of the leg's link.

    Those of a broadcast join its waiting train wherever that stands, so that payloads which
    trickle in side by side are not sent one packet to a slot.
    """
    leg = state.legs[on]
    link = state.links[leg.link]
    link.waiting += count
    if leg.train >= 0 and (leg.train == link.tail or is_broadcast(leg)):
        train = state.trains[leg.train]
        if train.first + train.count == first:
            train.count += count
            return
    leg.train = take(state.train_pool)
    train = state.trains[leg.train]
    train.leg, train.first, train.count, train.next = on, first, count, -1
    train.start_s = state.now_s
    if link.head < 0:
        link.head = leg.train
    else:
        state.trains[link.tail].next = leg.train
    link.tail = leg.train


@inner
def dispatch(state: State, link: Row, count: int) -> int:
    """Move the first `count` packets of the queue's first train onto the way, as a train."""
    link.waiting -= count
    link.packets += count
    if count == state.trains[link.head].count:
        at, train = link.head, state.trains[link.head]
        link.head = train.next
        if state.legs[train.leg].train == at:
            state.legs[train.leg].train = -1
    else:
        at = take(state.train_pool)
        train, rest = state.trains[at], state.trains[link.head]
        train.leg, train.first, train.count = rest.leg, rest.first, count
        rest.first, rest.count = rest.first + count, rest.count - count
    train.next, train.attempts, train.lost = -1, 0, False
    if link.way_head < 0:
        link.way_head = at
    else:
        state.trains[link.way_tail].next = at
    link.way_tail = at
    return at


@inner
def charge(state: State, leg: Row, bits: int, tx_j: float, rx_j: float) -> None:
    """Book a transmission on the leg's link and on its message."""
    link, message = state.links[leg.link], state.messages[leg.message]
    link.wire_bits += bits
    link.tx_energy_j += tx_j
    link.rx_energy_j += rx_j
    message.wire_bits += bits
    message.energy_j += tx_j + rx_j
