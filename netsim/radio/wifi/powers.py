"""The mean power at which each Wi-Fi node hears each other one, with or without a link."""

from dataclasses import replace

import numpy as np

from netsim.radio.draws import link_keys, node_keys
from netsim.radio.layout import RadioLayout

_PAIRS_AT_ONCE = 50_000


def received_w(layout: RadioLayout, nodes: np.ndarray, seed: int, time_s: float) -> np.ndarray:
    """A row for each of `nodes` as the sender, and a column for each as the receiver."""
    keys = node_keys(seed, "propagation", layout.radios.names)
    gains = np.zeros((len(nodes), len(nodes)), np.float32)
    places, rows = np.arange(len(nodes)), max(_PAIRS_AT_ONCE // len(nodes), 1)
    for first in range(0, len(nodes), rows):
        later, earlier = np.nonzero(places[first : first + rows, None] > places)
        later += first
        near, far = nodes[later], nodes[earlier]
        pair_keys = link_keys(keys, near, far, mutual=True)
        paths = replace(layout.propagation, near=near, far=far, keys=pair_keys)
        gain_db = paths.at(np.array([time_s])).gain_db[0]
        gains[later, earlier] = gains[earlier, later] = 10 ** (gain_db / 10)
    gains *= layout.radios.power_w[nodes, None]
    return gains
