"""A timing-blind run on disk: what each node did, in order, and how well the models scored."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Self

import numpy as np

COMPUTE, SEND, RECV, CHECKPOINT, CODE = range(5)

OPERATION = np.dtype(
    [
        ("progress", "<f8"),
        # FLOPs, bits, a codec's work, or for RECV the number of the SEND that it waits for
        ("amount", "<i8"),
        ("node", "<i4"),
        ("peer", "<i4"),
        ("steps", "<i4"),
        ("kind", "<u2"),
        ("code", "u1"),
        ("copy", "?"),
    ]
)
PROGRAM = "program.bin"
_SUMMARY = "recording.json"


@dataclass(frozen=True)
class Recording:
    """What a replay needs besides the program: the names of its numbers, and the scores."""

    nodes: list[str]
    kinds: list[str]
    holders: int
    scores: list[dict[str, float]]
    guess: dict[str, float]
    """The scores of a constant answer."""
    diverged: bool
    out_of_time: bool = False
    """Whether it ends early because the networks that it was made for had used up `stop.time`."""

    def save(self, folder: Path) -> None:
        (folder / _SUMMARY).write_text(json.dumps(asdict(self)))

    @classmethod
    def load(cls, folder: Path) -> Self:
        return cls(**json.loads((folder / _SUMMARY).read_text()))
