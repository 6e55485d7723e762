"""The nodes that each link joins. A handover moves one end of a terminal's two links."""

import numpy as np
import pyarrow as pa

from netsim.network.topology import Topology
from netsim.trace.writer import named


class LinkEnds:
    """`src` and `dst` are by link, as they are now."""

    def __init__(self, topology: Topology) -> None:
        self._topology = topology
        self.src, self.dst = topology.link_src, topology.link_dst
        self._moves: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []

    def move(self, links: np.ndarray, src: np.ndarray, dst: np.ndarray, time_s: float) -> None:
        """From `time_s` on all links have these ends, of which those of `links` are new."""
        self.src, self.dst = src, dst
        self._moves.append((links + 1j * time_s, src[links], dst[links]))

    def columns(self, links: np.ndarray, times_s: np.ndarray) -> dict[str, pa.Array]:
        """The columns `src` and `dst` of a table whose rows are about `links` at `times_s`."""
        topology = self._topology
        src, dst = topology.link_src[links], topology.link_dst[links]
        if self._moves:
            # Complex numbers sort by their real part first: here by link, and then by time.
            keys, new_src, new_dst = map(np.concatenate, zip(*self._moves, strict=True))
            order = np.argsort(keys, kind="stable")
            before = np.searchsorted(keys[order], links + 1j * times_s, side="right")
            last = order[before - 1]
            moved = (before > 0) & (keys[last].real == links)
            src, dst = np.where(moved, new_src[last], src), np.where(moved, new_dst[last], dst)
        return {"src": named(src, topology.nodes), "dst": named(dst, topology.nodes)}
