"""Runs messages through a network, with no agents."""

import math
from collections import defaultdict
from functools import cached_property
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa

from netsim.network import engine
from netsim.network.network import STATUSES, Network
from netsim.network.settings import NetworkSettings, NetworkTrace, Site
from netsim.network.topology import lay_out
from netsim.trace.tables import TABLES

NO_HEADERS = {"payload": "1500 B", "header": "0 B"}
STEADY = {"pathloss": "free-space", "shadowing": False, "fading": "none"}


def topology_of(network, nodes=None, seed=0):
    sites = {str(name): Site.model_validate(site) for name, site in (nodes or {}).items()}
    return lay_out(NetworkSettings.model_validate(network), sites, seed)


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


def carry(network, messages, nodes=None, seed=0, trace=(), until_s=math.inf, pauses_s=()):
    """Send each (time, src, dst, bits); a list of destinations gets copies of one payload."""
    topology = topology_of(network, nodes, seed)
    tables = Tables()
    net = Network(topology, seed, NetworkTrace(**dict.fromkeys(trace, True)), tables)
    state, index, tag = net.state, topology.index, 0
    steps = sorted([*messages, *((at_s, None, [], 0) for at_s in pauses_s)], key=lambda m: m[0])
    for at_s, src, dst, bits in steps:
        while engine.advance(state, float(at_s)) < at_s:
            pass
        for copy, name in enumerate(dst if isinstance(dst, list) else [dst]):
            ends = index[str(src)], index[str(name)]
            engine.submit(state, float(at_s), *ends, int(bits), tag, copy > 0)
            tag += 1
    while engine.advance(state, float(until_s)) < until_s:
        pass
    rows = pd.DataFrame(net.close(until_s))
    rows["status"] = np.array(STATUSES)[rows.status]
    rows["slowest_link"] = np.array(net.link_names)[rows.slowest_link]
    rows["ended"] = np.arange(len(rows))
    rows = rows.sort_values("message", ignore_index=True)
    return Outcome(messages=rows, tables=tables, topology=topology, state=state)
