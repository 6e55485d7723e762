"""Analog aggregation with truncated channel inversion: Zhu, Wang and Huang, "Broadband Analog
Aggregation for Low-Latency Federated Edge Learning" (2020).

All clients send their weighted differences at once, scaled to unit power. Each inverts its channel,
or stays silent where that has faded, so the hub receives their sum and its own noise.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

import numpy as np
from pydantic import Field

from netsim import learning
from netsim.agents import Node
from netsim.learning.payload import VALUE_BITS, Encoded
from netsim.schemes.federated.server import Server
from netsim.settings import Number, Settings
from netsim.streams import generator

if TYPE_CHECKING:
    from torch import Tensor


class OverTheAir(Settings):
    """The radio channel adds up the clients' analog updates (Zhu et al., 2020)."""

    threshold: Annotated[Number, Field(gt=0)] = 0.1
    """The fading power gain, relative to its mean, under which a client stays silent."""

    def announce(self, weights: Tensor, part: learning.Part) -> Encoded:
        """As bits, a client sends only its difference's power, and its batch-norm statistics.

        The weights ride along in the simulation alone: `mean` lets the hub see just their sum.
        """
        return Encoded(weights, VALUE_BITS + part.statistics_bits)

    async def mean(
        self,
        problem: learning.Problem,
        hub: Node,
        ready: dict[str, Tensor],
        shares_by_client: dict[str, float],
        server: Server,
    ) -> Tensor:
        """What the hub makes out of the weighted mean of the `ready` clients' weights."""
        start, shares = server.published, np.array([*shares_by_client.values()])
        mean = learning.weighted_sum(list(ready.values()), shares.tolist())
        signals = [
            share * (weights - start)[server.trained].numpy()
            for share, weights in zip(shares, ready.values(), strict=True)
        ]
        analog = hub.live.superpose(list(ready), len(signals[0]), self.threshold)
        await hub.sleep_until(hub.now_s + analog.duration_s)
        scale = max(np.sqrt(np.mean(signal**2)) for signal in signals)
        noise = generator(problem.seed, "receiver noise", hub.round).normal(size=len(signals[0]))
        received, widths = scale * analog.noise_std * noise, np.diff(analog.edges)
        for signal, sent in zip(signals, analog.sent, strict=True):
            received += signal * np.repeat(sent, widths)
        heard = np.repeat(shares @ analog.sent, widths)
        difference = np.divide(received, heard, out=np.zeros_like(received), where=heard > 0)
        mean[server.trained] = start[server.trained] + start.new_tensor(difference)
        return mean
