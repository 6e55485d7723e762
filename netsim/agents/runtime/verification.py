"""Checks by short trainings that a user's scheme is what it declares."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from netsim.agents.runtime.observer import Observer
from netsim.agents.runtime.recorder import Leg, record
from netsim.agents.runtime.recording import OPERATION, PROGRAM, RECV, SEND, Recording
from netsim.agents.runtime.run_length import RunLength
from netsim.agents.runtime.savepoint import STATE
from netsim.agents.team import Team
from netsim.errors import SimulationError
from netsim.learning.training.thread_pool import ThreadPool
from netsim.trace.writer import DiscardingWriter

_ROUNDS = 2


def verify_blind(make_team: Callable[[], Team], length: RunLength) -> None:
    """Check that a team does the same whichever of its agents gets to run first.

    The loop refuses timers and the clock. This catches what it cannot see: agents that share
    state behind the network's back, or draw from a random stream that is not their own.
    """
    length = replace(length, rounds=min(length.rounds, _ROUNDS))
    with TemporaryDirectory() as scratch:
        usual = _outcome(make_team(), length, Path(scratch, "usual"))
        team = make_team()
        backwards = replace(team, agents=dict(reversed(list(team.agents.items()))))
        if _outcome(backwards, length, Path(scratch, "backwards")) != usual:
            raise SimulationError(
                "the scheme is declared timing-blind, but what it learns or sends depends on which "
                "agent runs first; let agents share nothing but messages and draw only from named "
                "streams, or set `timing_blind = False`"
            )


def verify_resuming(make_team: Callable[[], Team], length: RunLength) -> None:
    """Check that a team does the same if it pauses after each of its first rounds."""
    length = RunLength(min(length.rounds, _ROUNDS + 1))
    with TemporaryDirectory() as scratch:
        usual, earlier = _outcome(make_team(), length, Path(scratch, "usual")), None
        for rounds in range(1, length.rounds + 1):
            folder = Path(scratch, str(rounds))
            resumed = _outcome(make_team(), RunLength(rounds), folder, Leg(earlier))
            earlier = folder if (folder / STATE).exists() else None
    if resumed != usual:
        raise SimulationError(
            "the scheme declares that it resumes, but it then learns or sends otherwise; get all "
            "that an agent carries from round to round from `node.keep`, or remove `resumes`"
        )


def _outcome(team: Team, length: RunLength, folder: Path, leg: Leg | None = None) -> Any:
    folder.mkdir()
    earlier = Recording.load(leg.savepoint) if leg and leg.savepoint else None
    observer = Observer(team.judge, length, DiscardingWriter(), ThreadPool(), earlier=earlier)
    record(team, observer, folder, leg=leg)
    return repr(observer.scores), _actions(folder)


def _actions(folder: Path) -> dict[str, list[tuple[Any, ...]]]:
    """What each node computed and sent, in its own order."""
    recording, program = Recording.load(folder), np.fromfile(folder / PROGRAM, OPERATION)
    actions: dict[str, list[tuple[Any, ...]]] = {name: [] for name in recording.nodes}
    for progress, amount, node, peer, _, _, code, _ in program[program["code"] != RECV].tolist():
        receiver = recording.nodes[peer] if code == SEND else None
        actions[recording.nodes[node]].append((progress, amount, receiver))
    return actions
