"""Random numbers that can be looked up in any order."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from netsim.streams import derive


def uniform(key: Any, first: Any, second: Any) -> Any:
    """The number in (0, 1) at two indices of the stream `key`, by SplitMix64's mixing function.

    The engine compiles this for single values. From Python, `key` is an array of uint64.
    """
    x = key + np.uint64(first) * np.uint64(0x9E3779B97F4A7C15)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = x + np.uint64(second) * np.uint64(0xD1B54A32D192ED03)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (((x ^ (x >> np.uint64(31))) >> np.uint64(12)) + 0.5) * 2.0**-52


def uniforms(keys: np.ndarray, first: int | np.ndarray, second: int | np.ndarray = 0) -> np.ndarray:
    """`uniform` for arrays."""
    with np.errstate(over="ignore"):
        return uniform(keys, first, second)


def normals(keys: np.ndarray, index: int | np.ndarray) -> np.ndarray:
    """Standard Gaussian numbers, by the Box-Muller transform."""
    radius = np.sqrt(-2 * np.log(uniforms(keys, index, 0)))
    return radius * np.cos(2 * np.pi * uniforms(keys, index, 1))


def node_keys(seed: int, purpose: str, names: Iterable[str]) -> np.ndarray:
    """A key for each node, which depends on its name and on no other node's."""
    return np.array([derive(seed, purpose, name) for name in names], np.uint64)


def link_keys(keys: np.ndarray, src: np.ndarray, dst: np.ndarray, mutual: Any) -> np.ndarray:
    """A key for each link, from those of its ends. Where `mutual`, both directions share one."""
    return keys[src] + receiver_keys(keys[dst], mutual)


def receiver_keys(keys: np.ndarray, mutual: Any) -> np.ndarray:
    """What each node adds to the key of a link that ends at it."""
    return keys * np.where(mutual, 1, 3).astype(np.uint64)
