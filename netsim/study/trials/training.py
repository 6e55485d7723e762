"""One leg of a timing-blind training, which builds on what the cache has of that training."""

import math
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from netsim.agents.runtime.observer import ignore
from netsim.agents.runtime.recorder import Leg
from netsim.agents.runtime.recording import PROGRAM, Recording, program_for
from netsim.agents.runtime.savepoint import STATE
from netsim.settings import fingerprint
from netsim.study.trials.simulation import Simulation
from netsim.study.trials.trial import Trial
from netsim.trace.folder import SO_FAR, WEIGHTS
from netsim.trace.writer import TraceWriter


@dataclass(frozen=True)
class Training:
    """Fills the simulation's folder with a recording, and the nodes' state if they can go on."""

    simulation: Simulation
    run: str
    others: Sequence[Trial]
    """The further trials whose `stop.time` it must outlast."""

    def perform(self, earlier: Path | None, leg_s: float) -> dict[str, Any]:
        """`earlier` is a recording that covers the trial, or a savepoint to go on from.

        If it pauses, the row has the run `so_far`, whose tables are in a folder of their own.
        """
        simulation, trial, folder = self.simulation, self.simulation.trial, self.simulation.folder
        if earlier and Recording.load(earlier).covers(trial.length):
            self._cut(earlier)
            return {}
        if trial.scheme.resumption == "never":
            simulation.record(self.others)
            return {}
        simulation.record(self.others, Leg(earlier, leg_s))
        if not (self._is_whole or (folder / STATE).exists()):
            # Its state cannot be saved, or a stop came while the pause held some nodes back.
            (folder / WEIGHTS).unlink(missing_ok=True)
            simulation.record(self.others, Leg(earlier, math.inf))
        if earlier:
            self._take_weights(earlier)
        return {} if self._is_whole else self._so_far()

    @property
    def _is_whole(self) -> bool:
        return Recording.load(self.simulation.folder).covers(self.simulation.trial.length)

    def _cut(self, source: Path) -> None:
        folder, length = self.simulation.folder, self.simulation.trial.length
        recording = Recording.load(source).for_length(length)
        recording.save(folder)
        program_for(length, source).tofile(folder / PROGRAM)
        with TraceWriter(folder, "") as writer:
            writer.copy_tables(source, until_progress=recording.scored)
        self._take_weights(source)

    def _take_weights(self, source: Path) -> None:
        """Those of `source`, if its last scoring is this recording's too."""
        folder = self.simulation.folder
        is_same = Recording.load(source).scored == Recording.load(folder).scored
        if is_same and (source / WEIGHTS).exists():
            shutil.copy(source / WEIGHTS, folder / WEIGHTS)

    def _so_far(self) -> dict[str, Any]:
        """Replays the rounds that are done, so that the tables can show them."""
        start_s, folder, trial = time.monotonic(), self.simulation.folder, self.simulation.trial
        trial = replace(trial, scenario=trial.scenario.model_copy(update={"inference": None}))
        (folder / SO_FAR).mkdir()
        # Under a name of its own, so that no published file ever changes.
        name = fingerprint(self.run, Recording.load(folder).rounds)
        row = Simulation(trial, folder / SO_FAR, ignore).simulate(name, folder)
        return {"so_far": row | {"status": "running"}, "replay_s": time.monotonic() - start_s}
