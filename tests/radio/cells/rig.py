"""Cells in free space, whose link budgets can be worked by hand."""

import numpy as np

from tests.network.rig import BARE_NR, NO_HEADERS, STEADY, TEXTBOOK_CELL

BAND_HZ, POWER_W, HEIGHT_M = 10e6, 0.1, 1.5
NOISE_W_PER_HZ = 10 ** ((-174 + 5 - 30) / 10)
FAST_WIRE = {"capacity": "1000 Gbit/s"}
NR = BARE_NR | {"grant_delay": 0}


def gain(distance_m):
    return (299_792_458 / 3.5e9 / (4 * np.pi * np.abs(distance_m))) ** 2


def row_of_cells(stations_m, terminals_m, cells=None, transport="reliable", **radio):
    """A network and its sites. Everyone stands on the x axis, and has the same power."""
    shape = {"kind": "cells", "cells": len(stations_m), "nodes": len(terminals_m)}
    powers = {"bandwidth": BAND_HZ, "tx_power": f"{POWER_W} W", "station_power": f"{POWER_W} W"}
    network = {
        "topology": shape | (cells or {}),
        "link": FAST_WIRE,
        "radio": STEADY | TEXTBOOK_CELL | powers | radio,
        "packet": NO_HEADERS,
        "transport": transport,
    }
    sites = {f"bs{at + 1}": {"position": [x, 0, HEIGHT_M]} for at, x in enumerate(stations_m)}
    return network, sites | {at + 1: {"position": [x, 0]} for at, x in enumerate(terminals_m)}


def sinr(distance_m, others_m=(), band_hz=BAND_HZ):
    """With every sender's power spread over the band."""
    heard_w = POWER_W * gain(np.array(others_m)).sum()
    return POWER_W * gain(distance_m) / (heard_w + NOISE_W_PER_HZ * band_hz)


def rate_bps(distance_m, others_m=()):
    return BAND_HZ * np.log2(1 + sinr(distance_m, others_m))
