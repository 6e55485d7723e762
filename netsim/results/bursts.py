"""Tells a sender's own sending from the queueing that others cause.

`messages` counts all of a message's wait behind others as queueing. But when a node sends a model
and then a flag, the flag is waited for and the model is what takes the time. So a message is given
the parts of those that its own sender had put ahead of it.
"""

import numpy as np
import pandas as pd
import pyarrow as pa

WAITS = ["queueing_s", "window_s", "slot_wait_s", "retry_s", "transmission_s"]
"""The parts of a latency before the flight, those first under which a wait in a burst is booked."""
COLUMNS = ["src", "dst", "slowest_link", "delivered_s", "propagation_s", *WAITS]
_QUEUEING, _SERVING = 0, slice(2, None)


def with_own_sending(messages: pa.Table, rows: np.ndarray) -> dict[str, pa.ChunkedArray]:
    """`WAITS` and `slowest_link` of some `rows` of the delivered `messages`.

    Each row's parts add up to what they did before.
    """
    src, dst, link = (_codes(messages[name]) for name in COLUMNS[:3])
    times_s = np.nan_to_num(np.stack([messages[name].to_numpy() for name in COLUMNS[3:]]))
    flow = src * (dst.max() + 1) + dst
    order = np.lexsort((times_s[0], flow))
    src, link, flow, times_s = src[order], link[order], flow[order], times_s[:, order]
    delivered_s, propagation_s, own_s = times_s[0], times_s[1], times_s[2:]

    # A message's turn begins when the one before it, to the same node, is through.
    follows = (flow == np.roll(flow, 1)) & (np.arange(len(flow)) > 0)
    waited_s = own_s.sum(axis=0)
    behind_s = np.where(follows, waited_s - (delivered_s - np.roll(delivered_s, 1)), 0).clip(0)
    own_s = (own_s.cumsum(axis=0) - behind_s).clip(0, own_s)
    turn_s = own_s.sum(axis=0)

    # A flag's slowest link is that of the model that held it up.
    carrier = np.maximum.accumulate(np.where(behind_s > turn_s, 0, np.arange(len(flow))))
    queue = pd.factorize(src * (link.max() + 1) + link[carrier])[0]
    serving_s = own_s[_SERVING].sum(axis=0)
    served_s = _served(queue, delivered_s - propagation_s, turn_s, serving_s)
    # What the link did meanwhile for the sender's messages to other nodes, in its usual mix.
    to_others_s = (served_s - serving_s).clip(0, own_s[_QUEUEING])
    usual_s = np.array([np.bincount(queue, part) for part in own_s[_SERVING]])
    mix = np.divide(usual_s, usual_s.sum(axis=0), out=np.zeros_like(usual_s), where=usual_s > 0)
    moved_s = to_others_s * mix[:, queue]
    own_s[_QUEUEING] = (own_s[_QUEUEING] - moved_s.sum(axis=0)).clip(0)
    own_s[_SERVING] += moved_s

    at = np.argsort(order)[rows]
    parts_s = own_s[:, at] + _turns_before(own_s, at, behind_s[at])
    links = messages["slowest_link"].take(order[carrier[at]]).cast(pa.string())
    parts = {name: pa.chunked_array([part]) for name, part in zip(WAITS, parts_s, strict=True)}
    return parts | {"slowest_link": links}


def _codes(names: pa.ChunkedArray) -> np.ndarray:
    return names.combine_chunks().dictionary_encode().indices.fill_null(0).to_numpy().astype(int)


def _served(
    queue: np.ndarray, left_s: np.ndarray, turn_s: np.ndarray, serving_s: np.ndarray
) -> np.ndarray:
    """How long the messages of its queue were being served during each message's turn.

    A message is taken to be served in the last `serving_s` before it left.
    """
    # One time axis holds all queues, one after the other.
    left_s = left_s + queue * 2 * (np.abs(left_s).max() + turn_s.max())
    edges_s = np.concatenate([left_s - serving_s, left_s])
    order = np.argsort(edges_s, kind="stable")
    edges_s, under_way = edges_s[order], np.where(order < len(left_s), 1, -1).cumsum()
    served_s = np.concatenate([[0], (under_way[:-1] * np.diff(edges_s)).cumsum()])
    return np.interp(left_s, edges_s, served_s) - np.interp(left_s - turn_s, edges_s, served_s)


def _turns_before(own_s: np.ndarray, at: np.ndarray, behind_s: np.ndarray) -> np.ndarray:
    """The parts of the last `behind_s` of the turns that come before the messages `at`."""
    so_far_s = np.pad(own_s.cumsum(axis=1), [(0, 0), (1, 0)])
    clock_s = so_far_s.sum(axis=0)
    parts_s = np.array(
        [part[at] - np.interp(clock_s[at] - behind_s, clock_s, part) for part in so_far_s]
    )
    # What these long sums have rounded off stays queueing.
    parts_s = parts_s.clip(0, behind_s)
    parts_s[_QUEUEING] = (behind_s - parts_s[_QUEUEING + 1 :].sum(axis=0)).clip(0)
    return parts_s
