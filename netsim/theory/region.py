"""How much of a Gaussian target a network can bring to its hub, given its links' capacities.

The source is that of `netsim.theory.gaussian`. Capacities are in bits a sample.
"""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass

import networkx as nx
import numpy as np
from scipy.optimize import minimize

from netsim.errors import InputError
from netsim.theory.gaussian import (
    HIGHEST_RATE_BITS,
    information_bits,
    non_negative,
    relevance,
)

_UNLIMITED_BITS = 1e6
_TOLERANCE_BITS = 1e-7
_STEPS_PER_BIT = 2**44


def achievable_relevance(
    snr: Mapping[Hashable, float],
    capacity_bits: Mapping[tuple[Hashable, Hashable], float],
    hub: Hashable = "hub",
) -> float:
    """Theorem 1 of Moldoveanu and Zaidi: the relevance of compressing, routing and then decoding.

    `snr` has an entry for each node that observes, and `capacity_bits` for each directed edge.
    With r_j = I(U_j; X_j | Y) and t_j = snr_j (1 - 4^-r_j), the theorem becomes

        max over r >= 0, min over sets S of sources, of
        cut(S) - sum_{j in S} r_j + log2(1 + sum_{j not in S} t_j) / 2,

    where cut(S) is the capacity of the smallest cut between S and the hub. On a star nothing can
    do better. A relay that fuses what it hears can: see `cut_set_relevance`.

    The program is convex, with 2^J constraints. Only those that a solution breaks are added.
    """
    network = _Network(snr, capacity_bits, hub)
    snrs = network.snrs
    cuts: set[_Cut] = set()
    rates_bits, promised = np.ones(len(snrs)), np.inf
    while True:
        candidates = network.cheapest_cuts(rates_bits, snrs * (1 - 4**-rates_bits))
        allowed = _Limits(candidates, snrs).allowed_bits(rates_bits).min()
        if promised - allowed < _TOLERANCE_BITS:
            return max(0.0, float(allowed))
        if cuts.issuperset(candidates):
            raise ArithmeticError(f"the relevance lies in [{allowed}, {promised}] bits")
        cuts.update(candidates)
        rates_bits, promised = _Limits(sorted(cuts), snrs).solve(rates_bits)


def cut_set_relevance(
    snr: Mapping[Hashable, float],
    capacity_bits: Mapping[tuple[Hashable, Hashable], float],
    hub: Hashable = "hub",
) -> float:
    """A relevance that no scheme can pass, however its relays fuse.

    For a cut, let the sources behind it pool their views, and give the hub the other views for
    nothing. That leaves one view, and one link of the cut's capacity. Every cut gives a bound;
    this is the least over those that are cheapest for the snr that they cut off.
    """
    network = _Network(snr, capacity_bits, hub)
    snrs = network.snrs
    cuts = network.cheapest_cuts(np.zeros(len(snrs)), snrs)
    behind = np.array([cut.behind for cut in cuts])
    known = ~behind @ snrs
    gained = relevance(behind @ snrs / (1 + known), [cut.bits for cut in cuts])
    return float(np.min(information_bits(known) + gained))


@dataclass(frozen=True, order=True)
class _Cut:
    behind: tuple[bool, ...]
    """For each source, whether the cut parts it from the hub."""
    bits: float


class _Network:
    def __init__(
        self,
        snr: Mapping[Hashable, float],
        capacity_bits: Mapping[tuple[Hashable, Hashable], float],
        hub: Hashable,
    ) -> None:
        self.snrs = non_negative(list(snr.values()), "snr")
        capacities = non_negative(list(capacity_bits.values()), "capacity_bits", finite=False)
        # Whole numbers throughout: networkx can find a wrong cut among floats, and sets of
        # numbers are walked in the same order in every process.
        nodes = dict.fromkeys(node for edge in capacity_bits for node in edge)
        numbers = {node: number for number, node in enumerate(nodes)}
        if absent := [node for node in (hub, *snr) if node not in numbers]:
            raise InputError(f"no edge touches the node {absent[0]!r}", ("capacity_bits",))
        self.hub, self.origin = numbers[hub], len(numbers)
        self.sources = [numbers[node] for node in snr]
        self.edges = [
            (numbers[sender], numbers[receiver], _steps(bits))
            for (sender, receiver), bits in zip(capacity_bits, capacities, strict=True)
        ]
        self.graph = nx.DiGraph()
        feeds = [(self.origin, source, _steps(np.inf)) for source in self.sources]
        self.graph.add_weighted_edges_from(self.edges + feeds, weight="capacity")
        self.residual = nx.flow.build_residual_network(self.graph, "capacity")

    def cheapest_cuts(self, base: np.ndarray, slope: np.ndarray) -> list[_Cut]:
        """Each cut that, at some price x >= 0, minimizes its capacity + sum(base + x slope).

        The sum is over the sources that are not behind the cut. A cut's cost is a line in x, and
        a cheaper cut than two known ones must show where their lines cross. Any concave function
        of sum(slope), put in the place of x sum(slope), is least at one of these cuts.
        """

        def line(cut: _Cut) -> np.ndarray:
            ahead = ~np.array(cut.behind)
            return np.array([cut.bits + ahead @ base, ahead @ slope])

        cuts = [self._minimum_cut(base), self._minimum_cut(np.full(len(base), np.inf))]
        pairs = [(cuts[0], cuts[1])]
        while pairs:
            low, high = pairs.pop()
            rise, fall = (line(high) - line(low)) * [1, -1]
            # The cuts are nested, so none lies between two that differ by one source.
            if fall <= 0 or sum(high.behind) - sum(low.behind) < 2:
                continue
            price = max(rise, 0) / fall
            middle = self._minimum_cut(base + price * slope)
            if middle not in cuts and (line(middle) - line(low)) @ [1, price] < 0:
                cuts.append(middle)
                pairs += [(low, middle), (middle, high)]
        return cuts

    def _minimum_cut(self, cost_if_ahead: np.ndarray) -> _Cut:
        for source, cost in zip(self.sources, cost_if_ahead, strict=True):
            self.residual[self.origin][source]["capacity"] = _steps(cost)
        method = {"flow_func": nx.flow.shortest_augmenting_path, "residual": self.residual}
        _, (behind, _) = nx.minimum_cut(self.graph, self.origin, self.hub, **method)
        steps = sum(steps for a, b, steps in self.edges if a in behind and b not in behind)
        return _Cut(tuple(source in behind for source in self.sources), steps / _STEPS_PER_BIT)


def _steps(bits: float) -> int:
    return round(min(bits, _UNLIMITED_BITS) * _STEPS_PER_BIT)


class _Limits:
    """What some cuts allow, as a function of the rates."""

    def __init__(self, cuts: list[_Cut], snrs: np.ndarray) -> None:
        self.snrs, self.bits = snrs, np.array([cut.bits for cut in cuts])
        self.behind = np.array([cut.behind for cut in cuts], float)

    def _heard(self, rates_bits: np.ndarray) -> np.ndarray:
        return (1 - self.behind) @ (self.snrs * (1 - 4**-rates_bits))

    def allowed_bits(self, rates_bits: np.ndarray) -> np.ndarray:
        return self.bits - self.behind @ rates_bits + information_bits(self._heard(rates_bits))

    def gradients(self, rates_bits: np.ndarray) -> np.ndarray:
        slopes = self.snrs * 4**-rates_bits / (1 + self._heard(rates_bits)[:, None])
        return np.where(self.behind, -1, slopes)

    def solve(self, start: np.ndarray) -> tuple[np.ndarray, float]:
        """The rates that maximize the least that any cut allows, and that relevance."""
        last = np.eye(len(start) + 1)[-1]
        best = minimize(
            lambda x: (-x[-1], -last),
            np.append(start, self.allowed_bits(start).min()),
            jac=True,
            method="SLSQP",
            bounds=[(0, HIGHEST_RATE_BITS)] * len(start) + [(None, None)],
            constraints={
                "type": "ineq",
                "fun": lambda x: self.allowed_bits(x[:-1]) - x[-1],
                "jac": lambda x: np.c_[self.gradients(x[:-1]), -np.ones(len(self.bits))],
            },
            options={"ftol": 1e-12, "maxiter": 1000},
        )
        return best.x[:-1], float(best.x[-1])
