"""Sorts a critical path's time by the scenario keys that would shorten it."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from netsim.agents.devices import Stragglers, class_names
from netsim.results.equals import Places
from netsim.results.reading.settings import setting

CAUSES = [
    *("capacity", "latency", "TCP's window", "waiting for a turn", "losses"),
    *("device speed", "step overhead", "coding", "stragglers", "timers"),
]
COLUMNS = ["cause", "where", "time_s", "keys"]

_NAMED = 0.2
"""A place is named if it took this share of the time that the worst one of its cause did."""
_WEAK_SNR_DB = 0.0
"""Below this, a link's rate grows with its sender's power, and hardly with its band."""
_RADIO = "network.radio"

Row = Mapping[str, Any]


class _Charge(NamedTuple):
    cause: str
    keys: tuple[str, ...]
    place: str
    time_s: float


def remedies(
    steps: pa.Table, by_place: Sequence[Row], places: Places, settings: Row, phase: str
) -> list[dict[str, Any]]:
    """Rows of `COLUMNS` whose times add up to the path's, the longest first.

    `by_place` has the sums of `steps` at each node, link and timer.
    """
    keys = _LinkKeys(settings, places)
    charges = list(_of_computing(steps, places, settings, phase))
    for row in by_place:
        charges += _of_link(row, keys)
        charges.append(_Charge("timers", _timer_keys(settings, phase), row["place"], row["idle_s"]))
    groups: dict[tuple[str, tuple[str, ...]], dict[str, float]] = defaultdict(dict)
    for charge in charges:
        if charge.time_s > 0:
            times_s = groups[charge.cause, charge.keys]
            times_s[charge.place] = times_s.get(charge.place, 0.0) + charge.time_s
    rows = []
    for (cause, own_keys), times_s in groups.items():
        worst = max(times_s, key=times_s.__getitem__)
        named = [place for place in times_s if times_s[place] >= _NAMED * times_s[worst]]
        # Equals that have keys of their own must be changed as well.
        equals = places.equals(worst)
        more = [key for place in equals if place in places.links for key in keys.of(cause, place)]
        where = places.name(dict.fromkeys([*named, *equals]))
        all_keys = tuple(dict.fromkeys([*own_keys, *more]))
        rows.append(
            {"cause": cause, "where": where, "time_s": sum(times_s.values()), "keys": all_keys}
        )
    return sorted(rows, key=lambda row: -row["time_s"])


def _of_link(row: Row, keys: "_LinkKeys") -> Iterator[_Charge]:
    place = row["place"]
    slow = keys.delaying(place, row["propagation_s"] / row["steps"])
    for cause, link, time_s in (
        ("capacity", place, row["transmission_s"] + row["queueing_s"]),
        ("latency", slow, row["propagation_s"]),
        ("TCP's window", slow, row["window_s"]),
        ("waiting for a turn", place, row["slot_wait_s"]),
        ("losses", place, row["retry_s"]),
    ):
        if time_s > 0:
            yield _Charge(cause, keys.of(cause, link), link, time_s)


@dataclass(frozen=True)
class _LinkKeys:
    """Finds the keys that decide what a link does."""

    settings: Row
    places: Places

    def delaying(self, place: str, flight_s: float) -> str:
        """The link to blame for a flight. On a route it need not be the one that is slowest."""
        links = self.places.links
        if place not in links or 2 * (links[place]["latency_s"] or 0) >= flight_s:
            return place
        latency_s = {
            name: link["latency_s"] or 0.0
            for name, link in links.items()
            if link["airtime_s"] and (link["latency_s"] or 0) <= 1.01 * flight_s
        }
        longest = max(latency_s, key=latency_s.__getitem__, default=place)
        return longest if latency_s.get(longest, 0) > 2 * latency_s.get(place, 0) else place

    def of(self, cause: str, place: str) -> tuple[str, ...]:
        """The keys to change, the surest first."""
        link = self.places.links.get(place)
        if link is None or not self.settings:
            return ()
        keys = self._of_wire(link) if link["medium"] == "wired" else self._of_radio(link)
        keys["TCP's window"] = self._of_window(keys["round trip"], keys["loss"])
        return tuple(keys.get(cause, ()))

    def _of_window(self, round_trip: list[str], loss: list[str]) -> list[str]:
        """A window opens once a round trip, and closes at a loss or after a pause."""
        tcp = setting(self.settings, "network", "transport")
        buffer = ["network.transport.send_buffer"] if setting(tcp, "send_buffer") else []
        restarts = setting(tcp, "restart_after_idle") and setting(tcp, "congestion") != "bbr"
        pauses = ["network.transport.restart_after_idle"] if restarts else []
        return [*buffer, *loss, *round_trip, *pauses]

    def _of_wire(self, link: Row) -> dict[str, list[str]]:
        ends = link["src"], link["dst"]
        blocks = {f"nodes.{end}.link": setting(self.settings, "nodes", end, "link") for end in ends}
        for number, edge in enumerate(setting(self.settings, "network", "topology", "edges") or ()):
            if {edge.get("from"), edge.get("to")} == set(ends):
                blocks[f"network.topology.edges.{number}"] = edge
        blocks["network.link"] = setting(self.settings, "network", "link")

        def stated(name: str) -> list[str]:
            return [f"{key}.{name}" for key, block in blocks.items() if setting(block, name)][:1]

        def stated_rates(name: str) -> Iterator[str]:
            for key, block in blocks.items():
                if setting(block, name) == link["capacity_bps"]:
                    yield f"{key}.{name}"

        rates = [*stated_rates("capacity"), *stated_rates("reverse_capacity")][:1]
        latency = (stated("latency") or ["network.link.latency"]) + stated("jitter")
        return {
            "capacity": (rates or stated("capacity") or ["network.link.capacity"])
            + stated("background"),
            "latency": latency,
            "round trip": latency,
            "loss": stated("loss"),
            "losses": stated("loss") or stated("queue") or ["network.link.queue"],
        }

    def _of_radio(self, link: Row) -> dict[str, list[str]]:
        radio = setting(self.settings, "network", "radio")
        in_cell = link["medium"] == "cell"
        phy = setting(radio, "phy", "kind") or ("nr" if in_cell else "wifi")
        is_nr = phy == "nr"
        sender = self.places.nodes.get(f"node {link['src']}")
        is_downlink = in_cell and setting(sender, "role") != "data"
        power = f"{_RADIO}.station_power" if is_downlink else f"{_RADIO}.tx_power"
        if setting(self.settings, "nodes", link["src"], "tx_power"):
            power = f"nodes.{link['src']}.tx_power"
        if phy == "wifi":
            return _wifi_keys(setting(radio, "phy") or {}, power)
        is_weak = link["snr_db"] is not None and link["snr_db"] < _WEAK_SNR_DB
        turns = ["phy.slot"]
        if is_nr:
            has_grants = in_cell and not is_downlink and setting(radio, "phy", "grant_delay") != 0
            turns = ["phy.grant_delay"] if has_grants else ["phy.numerology"]
        tdd = setting(radio, "tdd")
        if in_cell and tdd not in (None, "none") and (is_nr or tdd != "auto"):
            turns.insert(0, "tdd")
        turns = [f"{_RADIO}.{key}" for key in turns]
        latency = [f"{_RADIO}.core_latency"] if in_cell else []
        # A stronger link needs fewer turns, and fewer retries.
        weak = [power] if is_weak else []
        return {
            "capacity": weak or [f"{_RADIO}.bandwidth"],
            "latency": latency,
            "round trip": [*turns[:1], *weak, *latency],
            "waiting for a turn": [*turns[:1], *weak, *turns[1:]],
            "loss": [],
            "losses": [f"{_RADIO}.phy.target_bler"] if is_nr and not is_weak else [power],
        }


def _wifi_keys(phy: Row, power: str) -> dict[str, list[str]]:
    """Each frame pays for a backoff and a handshake, and is lost if two backoffs end together."""
    window, is_old = f"{_RADIO}.phy.cw_min", phy.get("standard") == "802.11a"
    turns = [f"{_RADIO}.phy.{key}" for key in ("rts", "ofdma") if phy.get(key)]
    turns += [f"{_RADIO}.phy.standard", window] if is_old else [window, f"{_RADIO}.phy.aggregate"]
    rate = [power] if phy.get("mcs") is None else [f"{_RADIO}.phy.mcs"]
    rate.append(f"{_RADIO}.phy.standard" if is_old else f"{_RADIO}.bandwidth")
    # A longer backoff does little against senders that cannot hear each other.
    hidden = [] if phy.get("rts") or phy.get("ofdma") else [f"{_RADIO}.phy.rts"]
    return {
        "capacity": rate,
        "latency": [f"{_RADIO}.core_latency"],
        "round trip": [window],
        "waiting for a turn": turns,
        "loss": [],
        "losses": [*hidden, window, rate[0]],
    }


def _of_computing(steps: pa.Table, places: Places, settings: Row, phase: str) -> Iterator[_Charge]:
    """A job takes its FLOPs over the node's speed, and an overhead, both times any slowdown."""
    jobs = steps.filter(pc.greater(steps["compute_s"], 0))
    stragglers = setting(settings, "devices", "stragglers") if phase == "training" else None
    by = ["src", "kind", "round"] if stragglers else ["src", "kind"]
    sums = jobs.group_by(by, use_threads=False).aggregate([("compute_s", "sum"), ("flops", "sum")])
    devices = _Devices(settings, places)
    slowdown = devices.slowdowns(pc.max(jobs["round"]).as_py() or 1) if stragglers else {}
    for job in sums.to_pylist():
        node, place, time_s = job["src"], f"node {job['src']}", job["compute_s_sum"]
        factor = slowdown[node][max(job["round"], 1) - 1] if node in slowdown else 1.0
        yield _Charge("stragglers", ("devices.stragglers",), place, time_s * (1 - 1 / factor))
        time_s /= factor
        if job["kind"] in ("encode", "decode"):
            yield _Charge("coding", devices.keys(node, "codec_time"), place, time_s)
            continue
        speed = devices.stated(node, "speed")[1]
        arithmetic_s = min(job["flops_sum"] / speed, time_s) if speed else time_s
        overheads = [name for name in ("step_overhead", "wake_up") if devices.stated(node, name)[1]]
        if not overheads:
            arithmetic_s = time_s
        yield _Charge("device speed", devices.keys(node, "speed"), place, arithmetic_s)
        yield _Charge("step overhead", devices.keys(node, *overheads), place, time_s - arithmetic_s)


class _Devices:
    """Finds the block of the scenario that gives a node each of its figures."""

    def __init__(self, settings: Row, places: Places) -> None:
        self._settings = settings
        self._nodes = [row["node"] for row in places.nodes.values()]
        self._holds_data = np.array([row["role"] == "data" for row in places.nodes.values()], bool)
        placement = setting(settings, "seeds", "placement")
        self._seed = settings.get("seed", 0) if placement is None else placement
        classes = setting(settings, "devices", "classes") or {}
        data_nodes = np.array(self._nodes)[self._holds_data].tolist()
        shares = {name: block["share"] for name, block in classes.items()}
        self._class_of = class_names(shares, data_nodes, self._seed)

    def stated(self, node: str, name: str) -> tuple[str | None, Any]:
        """The key that holds for `node`, and its value."""
        own = ("devices", "classes", self._class_of.get(node, ""))
        for block in (("nodes", node), own, ("devices",)):
            if (value := setting(self._settings, *block, name)) is not None:
                return ".".join([*block, name]), value
        return None, None

    def keys(self, node: str, *names: str) -> tuple[str, ...]:
        return tuple(filter(None, (self.stated(node, name)[0] for name in names)))

    def slowdowns(self, rounds: int) -> dict[str, np.ndarray]:
        stragglers = Stragglers(**self._settings["devices"]["stragglers"])
        factors = stragglers.slowdowns(rounds, self._holds_data, self._seed)
        return dict(zip(self._nodes, factors.T, strict=True))


def _timer_keys(settings: Row, phase: str) -> tuple[str, ...]:
    if phase == "inference":
        return ("inference.wait",) if setting(settings, "inference", "wait") else ()
    scheme = setting(settings, "schemes", 0) or {}
    timers = [name for name in ("deadline", "wait") if scheme.get(name)]
    keys = tuple(f"schemes.{scheme['name']}.{name}" for name in timers)
    return keys or (("events",) if settings.get("events") else ())
