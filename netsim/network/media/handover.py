"""Moves a terminal's two links to another cell, when `radio.cells.trigger` says so.

The links keep their queues, as if the old station passed what it holds straight to the new one.
They carry nothing during the interruption. New messages take the new route at once, and those under
way at the interruption's end, if they then have no packet on the old wires.
"""

import math
from collections import defaultdict, deque
from collections.abc import Iterator
from typing import Any

import numpy as np

from netsim.compiled import compiled
from netsim.errors import SimulationError
from netsim.network.engine.failures import Failures
from netsim.network.engine.moved_links import flows_on, leave_broadcasts, switch_paths
from netsim.network.engine.state import NetworkState, Setup
from netsim.network.media.radio import RadioMedium
from netsim.radio.cells.trigger import Trigger
from netsim.radio.layout import DOWNLINK, UPLINK
from netsim.radio.scheduling.band import activate
from netsim.trace.writer import named
from netsim.units import readable

_ACCOUNTS = (
    "wire_bits",
    "tx_energy_j",
    "rx_energy_j",
    "packets",
    "dropped_packets",
    "retries",
    "airtime_s",
    "band_time_s",
)
"""The columns of `links` that add up. The first three are those that a medium may book late."""
_MOST_PATHS_TO_CATCH_UP = 1e9

Stay = tuple[int, int, int]
"""A link with its sender and receiver: its time in one cell."""


class Handovers:
    """The handovers of one run. They are the state's `on_change`."""

    def __init__(self, setup: Setup, state: NetworkState, failures: Failures) -> None:
        layout = setup.topology.radio
        assert layout and layout.coverage and layout.coverage.plan.settings.handover
        self._setup, self._state, self._failures = setup, state, failures
        self._medium = next(each for each in setup.media if isinstance(each, RadioMedium))
        self._coverage, self._trigger = layout.coverage, Trigger(layout)
        self._interruption_s = layout.coverage.plan.settings.handover.interruption
        self._is_radio, self._first_latency_s = (
            layout.direction >= 0,
            setup.links["latency_s"].copy(),
        )
        wires = np.flatnonzero(~self._is_radio & np.isin(layout.src, layout.coverage.stations))
        self._backhaul = wires[np.argsort(layout.src[wires])]
        self._ending: deque[tuple[float, np.ndarray]] = deque()
        """When each interruption ends, and its links."""
        self._log: list[tuple[np.ndarray, ...]] = []
        self._settled: dict[int, np.ndarray] = defaultdict(lambda: np.zeros(len(_ACCOUNTS)))
        """By link: its accounts as it entered its present cell."""
        self._used: dict[Stay, np.ndarray] = {}
        """The accounts of the stays that are over."""
        self._budgets: dict[Stay, dict[str, Any]] = {}
        """Each link's description as it first entered a cell."""
        self.correction_j = np.zeros(len(setup.topology.nodes))
        """By node: what it spent on links that have left it, less what others spent on its own."""
        state.on_change, state.change_s = self._catch_up, self._trigger.next_s

    def on_failure(self, now_s: float) -> None:
        """Terminals leave a cell whose station or backhaul is down, and it sends no background."""
        is_open, radio = self._failures.is_working(self._backhaul), self._medium.radio
        self._trigger.set_open(is_open, now_s)
        self._state.now_s = now_s
        self._catch_up(0)
        if radio.neighbours.interfere and (is_open != radio.neighbours.on_air).any():
            changed = np.flatnonzero(is_open != radio.neighbours.on_air)
            radio.neighbours.on_air, radio.gains = is_open, np.zeros((0, 0))
            bands = np.concatenate([2 * changed + UPLINK, 2 * changed + DOWNLINK])
            _join(self._medium, self._state, np.zeros(0, int), bands)

    def _catch_up(self, _: int) -> None:
        state, trigger = self._state, self._trigger
        self._refuse_long_ways(state.now_s - trigger.next_s)
        while True:
            ending_s = self._ending[0][0] if self._ending else math.inf
            state.change_s = time_s = min(trigger.next_s, ending_s)
            if time_s > state.now_s:
                return
            if time_s == ending_s:
                switch_paths(state, flows_on(state, self._ending.popleft()[1]), self._is_radio)
            elif len(terminals := trigger.advance()):
                self._hand_over(terminals, time_s)

    def _refuse_long_ways(self, behind_s: float) -> None:
        """Every metre counts, also those that the nodes moved while nothing was sent."""
        coverage = self._coverage
        behind_s = min(behind_s, self._trigger.rest_s)
        if behind_s / coverage.step_s * coverage.paths_per_step > _MOST_PATHS_TO_CATCH_UP:
            raise SimulationError(
                f"nothing is sent for {readable(behind_s, 's')}, in which the terminals move too "
                "far to follow their handovers; limit their mobility, or use `handover: none`"
            )

    def _hand_over(self, terminals: np.ndarray, time_s: float) -> None:
        state, medium, radio = self._state, self._medium, self._medium.radio
        old = radio.layout
        new = old.attached_to(self._trigger.serving)
        uplinks, downlinks = (links[terminals] for links in new.cell_links)
        links, old_bands = np.append(uplinks, downlinks), medium.band_of.copy()

        accounts = _leave(medium, state, links)
        accounts += np.column_stack([state.links[name][links] for name in _ACCOUNTS[:-1]])
        accounts = np.column_stack([accounts, radio.links["band_time_s"][links]])
        self._close_stays(links, accounts)
        rx_j, tx_j = (accounts[:, _ACCOUNTS.index(f"{way}_energy_j")] for way in ("rx", "tx"))
        station_j = rx_j[: len(terminals)] + tx_j[len(terminals) :]
        np.add.at(self.correction_j, old.dst[uplinks], station_j)
        np.subtract.at(self.correction_j, new.dst[uplinks], station_j)
        if state.broadcast:
            is_moved = np.isin(np.arange(len(state.links)), links)
            leave_broadcasts(state, flows_on(state, links), is_moved)

        end_s = time_s + self._interruption_s
        radio.change_cells(new, links)
        radio.links["attached_s"][links] = end_s
        paths = new.propagation.at(np.array([time_s]))
        medium.place_links(state.links, links, paths.distance_m[0])
        budgets = new.budgets(paths, links) | {"latency_s": state.links["latency_s"][links]}
        for row, stay in enumerate(_stays(links, new.src, new.dst)):
            self._budgets.setdefault(stay, {name: each[row] for name, each in budgets.items()})
        _join(medium, state, links, np.union1d(old_bands[links], medium.band_of[links]))
        self._setup.ends.move(links, new.src, new.dst, time_s)
        self._failures.reroute(state.now_s)
        self._ending.append((end_s, links))
        times_s = np.full(len(terminals), time_s)
        self._log.append((times_s, new.src[uplinks], old.dst[uplinks], new.dst[uplinks]))

    def _close_stays(self, links: np.ndarray, accounts: np.ndarray) -> None:
        """Book what `links` have done since they entered their cells, given their totals."""
        ends = self._setup.ends
        for stay, totals in zip(_stays(links, ends.src, ends.dst), accounts, strict=True):
            link = stay[0]
            self._used[stay] = self._used.get(stay, 0) + (totals - self._settled[link])
            self._settled[link] = totals

    def split_by_cell(self, columns: dict[str, Any]) -> list[dict[str, Any]]:
        """The `links` table with what each link did in its first cell, and rows for the rest."""
        if not self._settled:
            return [columns]
        topology, links = self._setup.topology, np.array([*self._settled])
        totals = np.column_stack([np.asarray(columns[name], float) for name in _ACCOUNTS])
        self._close_stays(links, totals[links])
        for stay in _stays(links, topology.link_src, topology.link_dst):
            totals[stay[0]] = self._used.pop(stay)
        first = columns | dict(zip(_ACCOUNTS, totals.T, strict=True))
        first["latency_s"] = self._first_latency_s
        later = sorted(stay for stay, accounts in self._used.items() if accounts.any())
        if not later:
            return [first]
        _, src, dst = np.array(later).T
        rows: dict[str, Any] = {
            "src": named(src, topology.nodes),
            "dst": named(dst, topology.nodes),
        }
        rows["medium"] = ["cell"] * len(later)
        for name in self._budgets[later[0]]:
            rows[name] = np.array([self._budgets[stay][name] for stay in later])
        accounts = np.array([self._used[stay] for stay in later])
        return [first, rows | dict(zip(_ACCOUNTS, accounts.T, strict=True))]

    def write(self, end_s: float) -> None:
        """Write the table `handovers`, for a run that ended at `end_s`."""
        made = [batch for batch in self._log if batch[0][0] <= end_s]
        if made:
            times_s, *nodes = map(np.concatenate, zip(*made, strict=True))
            names = (named(each, self._setup.topology.nodes) for each in nodes)
            columns = dict(zip(("node", "source", "target"), names, strict=True))
            times = {"time_s": times_s, "end_s": times_s + self._interruption_s}
            self._setup.writer.write("handovers", times | columns)


def _stays(links: np.ndarray, src: np.ndarray, dst: np.ndarray) -> Iterator[Stay]:
    return zip(links.tolist(), src[links].tolist(), dst[links].tolist(), strict=True)


@compiled
def _leave(medium: RadioMedium, state: NetworkState, links: np.ndarray) -> np.ndarray:
    """Stop the links. Gives what each has yet to book, in the first columns of `_ACCOUNTS`."""
    unbooked = np.zeros((len(links), len(_ACCOUNTS) - 1))
    for row in range(len(links)):
        medium.leave_cell(state, links[row])
        bits, tx_j, rx_j = medium.unbooked(state, links[row], state.now_s)
        unbooked[row, 0], unbooked[row, 1], unbooked[row, 2] = bits, tx_j, rx_j
    return unbooked


@compiled
def _join(medium: RadioMedium, state: NetworkState, links: np.ndarray, bands: np.ndarray) -> None:
    """Put the links that have a backlog on their bands' lists, and have `bands` shared anew."""
    radio = medium.radio
    for at in links:
        if radio.links[at].backlog_bits:
            activate(radio, radio.bands[medium.band_of[at]], at)
    for number in bands:
        medium.restart_band(state, number)
