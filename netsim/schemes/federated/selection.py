"""Which clients a federated round asks."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, ValidationInfo

from netsim import learning
from netsim.agents import Node
from netsim.errors import InputError, suggest
from netsim.streams import generator
from netsim.usercode import Code, UserCode, is_code, read_code


def _rule(value: Any, info: ValidationInfo) -> Any:
    if value not in ("random", "channel") and not is_code(value):
        raise ValueError(
            f"found {value!r}; {suggest(value, ['random', 'channel', 'file.py:name'])}"
        )
    return read_code(value, info) if is_code(value) else value


Selection = Annotated[Literal["random", "channel"] | UserCode, BeforeValidator(_rule)]


@dataclass(frozen=True)
class Candidate:
    """What a user's `select(candidates, count, round, rng)` knows of a client. It returns names."""

    name: str
    samples: int
    rate_bps: float
    """Of the slowest link on its way to the hub, right now."""
    speed: float
    """In FLOP/s."""


def left_out(clients: Sequence[str], reachable: Collection[str], places: int) -> list[str]:
    """One unreachable client for each of the `places` that the `reachable` ones cannot fill."""
    found = set(reachable)
    return [name for name in clients if name not in found][: max(places - len(found), 0)]


def choose(
    rule: Selection, count: int, names: Sequence[str], problem: learning.Problem, hub: Node
) -> list[str]:
    """Up to `count` of the clients `names`, in their order."""
    count, rng = min(count, len(names)), generator(problem.seed, "clients", hub.round)
    if isinstance(rule, Code):
        live = hub.live
        candidates = [
            Candidate(name, problem.samples(name), live.rate_bps(name, hub.name), live.speed(name))
            for name in names
        ]
        chosen = set(rule.load()(candidates, count, hub.round, rng))
        if not chosen or chosen - set(names):
            raise InputError(
                f"{rule} returned {chosen or 'nobody'}, expected candidates' names", ("select",)
            )
    elif rule == "channel":
        # Shuffled first, so that clients with equal rates take turns.
        ranked = sorted(
            rng.permutation(names).tolist(), key=lambda at: -hub.live.rate_bps(at, hub.name)
        )
        chosen = set(ranked[:count])
    else:
        chosen = {names[index] for index in rng.choice(len(names), count, replace=False)}
    return [name for name in names if name in chosen]
