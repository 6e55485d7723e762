"""Named random streams.

A stream depends on the seed and its name alone, never on what was drawn before. All schemes and
sweep points therefore see the same split, weights, placement and channel.
"""

import hashlib
import json

import numpy as np

_spell = json.JSONEncoder(default=int).encode


def derive(seed: int, *name: str | int) -> int:
    """A 63-bit seed for the stream called `name`, such as ("shadowing", "3")."""
    digest = hashlib.blake2b(_spell([seed, *name]).encode(), digest_size=8)
    return int.from_bytes(digest.digest()) >> 1


def generator(seed: int, *name: str | int) -> np.random.Generator:
    """The stream called `name`, from its start."""
    return np.random.default_rng(derive(seed, *name))
