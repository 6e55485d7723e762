"""Runs messages through a network, with no agents."""

import math
from collections import defaultdict
from functools import cached_property
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa

from netsim.network import engine
from netsim.network.media.nr import NrMedium
from netsim.network.media.radio import RadioMedium
from netsim.network.media.wifi import WifiMedium
from netsim.network.network import STATUSES, Network
from netsim.network.settings import NetworkSettings, NetworkTrace, Site
from netsim.network.topology import lay_out
from netsim.network.transport.tcp.transport import Tcp
from netsim.trace.tables import TABLES
from tests.support import plainly

NO_HEADERS = {"payload": "1500 B", "header": "0 B"}
MEGABITS = {"kind": "table", "time_unit": "1 s", "rate_unit": "1 Mbit/s"}
STEADY = {"pathloss": "free-space", "shadowing": False, "fading": "none", "phy": "shannon"}
TEXTBOOK_CELL = {"station_gain": 0, "noise_figure": 5, "core_latency": 0, "tdd": None}
BARE_NR = {
    "kind": "nr",
    "grant_delay": "2 ms",
    "harq_delay": 4,
    "header": "0 B",
    "outer_loop": 0,
    "power_control": None,
}
"""NR without requests, headers or loops, whose timelines are short enough to work by hand."""


def topology_of(network, nodes=None, seed=0):
    sites = {str(name): Site.model_validate(site) for name, site in (nodes or {}).items()}
    return lay_out(NetworkSettings.model_validate(plainly(network)), sites, seed)


def one_link(transport="reliable", packet=NO_HEADERS, **link):
    edges = {"kind": "edges", "edges": [{"from": "a", "to": "b", **link}]}
    return {"topology": edges, "packet": packet, "transport": transport}


class Tables:
    """Keeps in memory what a TraceWriter would write."""

    def __init__(self):
        self.parts = defaultdict(list)

    def write(self, table, columns):
        schema = TABLES[table]
        arrays = {
            k: pa.array(v, schema.field(k).type, from_pandas=True) for k, v in columns.items()
        }
        self.parts[table].append(pa.table(arrays).to_pandas())

    def __getattr__(self, table):
        return pd.concat(self.parts[table], ignore_index=True)


class Outcome(SimpleNamespace):
    def __getattr__(self, table):
        return getattr(self.tables, table)

    @cached_property
    def links(self):
        return self.tables.links.set_index(["src", "dst"])

    @property
    def delivered_s(self):
        return self.messages.delivered_s.to_numpy()


def carry(
    network, messages, nodes=None, seed=0, trace=(), until_s=math.inf, pauses_s=(), events=()
):
    """Send each (time, src, dst, bits); a list of destinations gets copies of one payload.

    An event is (time, node or pair of nodes, up).
    """
    topology = topology_of(network, nodes, seed)
    tables = Tables()
    net = Network(topology, seed, NetworkTrace(**dict.fromkeys(trace, True)), tables)
    state, index, tag = net.state, topology.index, 0
    pauses = [(at_s, None, [], 0) for at_s in pauses_s]
    changes = [(at_s, None, [], change) for at_s, *change in events]
    for at_s, src, dst, bits in sorted([*changes, *messages, *pauses], key=lambda step: step[0]):
        while engine.advance(state, float(at_s)) < at_s:
            pass
        match bits:
            case [tuple([a, b]), up]:
                net.set_link_up(index[str(a)], index[str(b)], up, at_s)
            case [node, up]:
                net.set_node_up(index[str(node)], up, at_s)
        for copy, name in enumerate(dst if isinstance(dst, list) else [dst]):
            ends = index[str(src)], index[str(name)]
            engine.submit(state, float(at_s), *ends, int(bits), tag, copy > 0)
            tag += 1
    while engine.advance(state, float(until_s)) < until_s:
        pass
    lost = [net.lost_packets(place).tolist() for place in range(engine.ended_count(state))]
    ended = net.close(until_s)
    rows = pd.DataFrame(ended)
    rows["lost"] = pd.Series(lost, dtype=object)
    rows["status"] = np.array(STATUSES)[rows.status]
    rows["slowest_link"] = net.slowest_links(ended).to_pylist()
    rows["ended"] = np.arange(len(rows))
    rows = rows.sort_values("message", ignore_index=True)
    return Outcome(messages=rows, tables=tables, topology=topology, state=state, network=net)


def cell(distances_m, packet=NO_HEADERS, transport="reliable", **radio):
    """The network and sites of a steady cell whose antennas are all 1.5 m high."""
    sites = {at + 1: {"position": [d, 0]} for at, d in enumerate(distances_m)}
    network = {
        "topology": {"kind": "star", "nodes": len(sites)},
        "radio": STEADY | radio,
        "packet": packet,
        "transport": transport,
    }
    return network, sites | {"hub": {"position": [0, 0, 1.5]}}


def with_snr(snrs_db, bandwidth_hz=20e6, **radio):
    """A steady cell in which both directions have these SNRs over `bandwidth_hz`."""
    loss_db = 23 - (-174 + 5 + 10 * np.log10(bandwidth_hz))
    pathloss = {"kind": "log-distance", "exponent": 1, "reference": 1e6, "reference_loss": loss_db}
    distances_m = [1e6 * 10 ** (-snr_db / 10) for snr_db in snrs_db]
    network, sites = cell(distances_m, station_power="23 dBm", **TEXTBOOK_CELL | radio)
    network["radio"]["pathloss"] = pathloss
    return network, sites, np.array(distances_m) / 299_792_458


def closed_forms(folder, quantity):
    """Each (parameters, value) of one quantity."""
    table = pd.read_csv(folder / "closed_forms.csv").query("quantity == @quantity")
    assert len(table)
    for text, value in zip(table.parameters, table.value, strict=True):
        pairs = (pair.split("=") for pair in text.split(";"))
        yield {k: v if v.isalpha() else float(v) for k, v in pairs}, value


def standard_errors_off(samples, expected, batches=30):
    """How far the mean of correlated samples is from `expected`, by batch means."""
    means = np.array([batch.mean() for batch in np.array_split(np.asarray(samples), batches)])
    return abs(means.mean() - expected) / (means.std(ddof=1) / np.sqrt(batches))


def opened(network, nodes=None, seed=0):
    return Network(topology_of(network, nodes, seed), seed, NetworkTrace(), Tables())


def assert_empty(state):
    """No row is in use, and no link thinks that it has anything to send."""
    pools = [state.message_pool, state.flow_pool, state.hop_pool, state.train_pool]
    if isinstance(state.transport, Tcp):
        pools += [state.transport.segment_pool, state.transport.packet_pool]
    for medium in state.each_medium:
        if isinstance(medium, RadioMedium):
            assert not medium.radio.links["backlog_bits"].any()
        if isinstance(medium, WifiMedium):
            assert not (medium.packets["attempts"].any() or medium.packets["received"].any())
        if isinstance(medium, NrMedium):
            pools.append(medium.harq.block_pool)
    assert [pool.count for pool in pools] == [len(pool.unused) for pool in pools]
    assert not state.links["waiting"].any()
