"""A heap with at most one event for each source. Events at the same time go in order of source."""

import math

from netsim.compiled import inner
from netsim.network.state import State


@inner
def _before(time_s: float, source: int, other_s: float, other: int) -> bool:
    return (time_s < other_s) | ((time_s == other_s) & (source < other))


@inner
def schedule(state: State, source: int, time_s: float) -> None:
    """Give `source` its next event, in place of any that it had. An infinite time gives it none."""
    heap, place_of, count = state.events, state.event_of, state.event_count
    at = place_of[source]
    if time_s == math.inf:
        if at < 0:
            return
        place_of[source], count = -1, count - 1
        state.event_count = count
        if at == count:
            return
        time_s, source = heap[count].time_s, heap[count].source
    elif at < 0:
        at, count = count, count + 1
        state.event_count = count

    while at > 0:
        parent = heap[(at - 1) >> 1]
        if not _before(time_s, source, parent.time_s, parent.source):
            break
        heap[at].time_s, heap[at].source, place_of[parent.source] = parent.time_s, parent.source, at
        at = (at - 1) >> 1
    while 2 * at + 1 < count:
        below = 2 * at + 1
        left, right = heap[below], heap[min(below + 1, count - 1)]
        below += _before(right.time_s, right.source, left.time_s, left.source)
        child = heap[below]
        if not _before(child.time_s, child.source, time_s, source):
            break
        heap[at].time_s, heap[at].source, place_of[child.source] = child.time_s, child.source, at
        at = below
    heap[at].time_s, heap[at].source, place_of[source] = time_s, source, at
