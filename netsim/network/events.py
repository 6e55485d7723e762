"""Each source's next event, in a tournament tree. Events at the same time go in order of source.

The sources are the tree's leaves, and every other row holds the earlier of its two children, so row
1 has the next event of all. A change takes one fixed path to the top, which unlike a heap's has no
branch to mispredict.
"""

import numpy as np

from netsim.compiled import inner
from netsim.network.rows import NO_EVENT
from netsim.network.state import State


@inner
def next_event(state: State) -> tuple[float, int]:
    """Its time, which is infinite if there is none, and its source."""
    return np.int64(state.events[1].order).view(np.float64), state.events[1].source


@inner
def has_event(state: State, source: int) -> bool:
    return state.events[len(state.events) // 2 + source].order != NO_EVENT


@inner
def schedule(state: State, source: int, time_s: float) -> None:
    """Give `source` its next event, in place of any that it had. An infinite time gives it none."""
    tree = state.events
    at = len(tree) // 2 + source
    # The bits of times from +0 up are in the times' order, and are faster to compare.
    order = np.float64(time_s + 0.0).view(np.int64)
    while at:
        tree[at].order, tree[at].source = order, source
        rival_order, rival = tree[at ^ 1].order, tree[at ^ 1].source
        loses = rival_order - (at & 1) < order
        order, source = min(order, rival_order), rival if loses else source
        at >>= 1
