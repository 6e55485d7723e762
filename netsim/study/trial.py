"""One scheme at one point of a sweep: what identifies it, and how it is checked and run."""

from __future__ import annotations

import hashlib
import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from netsim import learning
from netsim.agents.observer import Observer, Plan
from netsim.agents.recording import Recording
from netsim.agents.settings import Devices
from netsim.errors import InputError
from netsim.learning.data import Data, prepare
from netsim.network.topology import Topology, lay_out
from netsim.scenario.settings import Scenario
from netsim.schemes import Scheme
from netsim.settings import fingerprint
from netsim.trace.tables import SCORES
from netsim.trace.writer import TraceWriter

if TYPE_CHECKING:
    from netsim.agents import Team
    from netsim.agents.ledger import Ledger
    from netsim.agents.wire import Wire

Report = Callable[[float], None]
Row = dict[str, Any]

WEIGHTS = "weights.safetensors"

_PACKAGE = Path(__file__).parents[1]
_LEARNING_CODE = ("learning", "schemes", "agents", "streams.py")
_TIMING_CODE = ("network", "radio", "kernel", "trace", "study/trial.py")
_topologies: dict[str, Topology] = {}
_TOPOLOGIES_KEPT = 8


@cache
def _code_digest(*parts: str) -> str:
    """netsim's version, as exactly as can be: an edited checkout must not reuse older results."""
    digest = hashlib.sha256(version("torch").encode())
    for part in (_PACKAGE / part for part in parts):
        for file in sorted(part.rglob("*.py")) if part.is_dir() else [part]:
            digest.update(file.read_bytes())
    return digest.hexdigest()


def _ignore(share: float) -> None:
    pass


@dataclass(frozen=True)
class Trial:
    scenario: Scenario
    scheme: Scheme

    @property
    def topology(self) -> Topology:
        scenario, seed = self.scenario, self.scenario.seed_of("placement")
        if self._network_id not in _topologies:
            if len(_topologies) >= _TOPOLOGIES_KEPT:
                del _topologies[next(iter(_topologies))]
            _topologies[self._network_id] = lay_out(scenario.network, scenario.nodes, seed)
        return _topologies[self._network_id]

    @cached_property
    def _network_id(self) -> str:
        scenario = self.scenario
        return fingerprint(scenario.network, scenario.nodes, scenario.seed_of("placement"))

    @cached_property
    def _edges(self) -> list[tuple[str, str]]:
        topology = self.topology
        with self._within_scheme():
            return list(self.scheme.edges(topology))

    @cached_property
    def _learning_id(self) -> str:
        scenario = self.scenario
        return fingerprint(
            _code_digest(*_LEARNING_CODE),
            self.scheme.model_copy(update={"name": None}),
            (scenario.data, scenario.scoring, scenario.seed_of("learning")),
            (self._plan, self.topology.data_nodes, self._edges),
        )

    @cached_property
    def run_id(self) -> str:
        scenario = self.scenario
        return fingerprint(
            (_code_digest(*_TIMING_CODE), self._learning_id, self._network_id),
            (self.scheme.name, scenario.seed, scenario.seed_of("fading")),
            (scenario.target, scenario.stop, scenario.devices, scenario.trace, scenario.mode),
        )

    @property
    def why_coupled(self) -> str:
        """Why this run cannot be recorded and replayed; empty if it can."""
        if reason := self.scheme.why_coupled():
            return reason
        if self.scenario.network.transport != "reliable":
            return "what the network loses changes what is learned"
        return "the scenario says `mode: coupled`" if self.scenario.mode == "coupled" else ""

    @property
    def recording_id(self) -> str | None:
        return None if self.why_coupled else self._learning_id

    @property
    def _plan(self) -> Plan:
        scenario = self.scenario
        stop_at = scenario.target if scenario.stop.target else None
        rounds = self.scheme.train.rounds if self.scheme.learns else 1
        return Plan(rounds, scenario.scoring.every_rounds, stop_at, scenario.stop.bits)

    @contextmanager
    def _within_scheme(self) -> Iterator[None]:
        """Give an error about one of the scheme's own keys its place in the scenario."""
        try:
            yield
        except InputError as error:
            block, scheme = str(error.key[0]) if error.key else "", self.scheme
            inherited = getattr(scheme, block, None) == getattr(self.scenario, block, object())
            if inherited or block not in type(scheme).model_fields:
                raise
            place = ("schemes", self.scenario.schemes.index(scheme))
            raise InputError(error.message, (*place, *error.key)) from None

    def _data(self) -> Data:
        settings, nodes = self.scenario.data, len(self.topology.data_nodes)
        assert settings is not None
        data = prepare(settings, nodes, self.scenario.seed_of("learning"))
        with self._within_scheme():
            return self.scheme.adapt(data, settings, nodes)

    def check(self, data: bool = True) -> list[str]:
        """Raise what can be known to be wrong without torch, and give the notes to disclose."""
        topology, held = self.topology, self._data() if data and self.scheme.learns else None
        target = self.scenario.target
        if held and target and target.metric in _missing_scores(held):
            raise InputError(
                f"this task has no {target.metric}; use "
                + ("accuracy or log_loss" if held.classes else "rmse or log_loss"),
                ("target", "metric"),
            )
        _ = self._edges
        with self._within_scheme():
            notes = self.scheme.check(topology, held)
        return [*topology.notes, *(held.notes if held else ()), *notes]

    def team(self) -> Team:
        scheme, topology, seed = self.scheme, self.topology, self.scenario.seed_of("learning")
        if not scheme.learns:
            return scheme.team(seed)  # type: ignore[arg-type]
        problem = learning.Problem(
            self._data(),
            scheme.model,
            scheme.train,
            self.scenario.scoring,
            seed,
            topology.data_nodes,
            topology.hub,
            self._edges,
        )
        return scheme.team(problem)

    @contextmanager
    def _observed(
        self, writer: TraceWriter, folder: Path, report: Report, threads: int
    ) -> Iterator[tuple[Team, Observer]]:
        if not self.scheme.learns:
            yield self.team(), Observer(None, self._plan, writer, map, report)
            return
        with learning.workers(threads) as spread, self._within_scheme():
            team = self.team()
            yield team, (observer := Observer(team.judge, self._plan, writer, spread, report))
            if team.judge and not observer.diverged:
                learning.save_weights(team.judge.modules(observer.states), folder / WEIGHTS)

    def record(self, folder: Path, progress: Report = _ignore, threads: int = 1) -> None:
        """Train on an instant network, and leave the recording in `folder`."""
        from netsim.agents.recorder import record

        with (
            TraceWriter(folder, "") as writer,
            self._observed(writer, folder, progress, threads) as run,
        ):
            record(*run, folder)

    def simulate(
        self, folder: Path, recording: Path | None, progress: Report = _ignore, threads: int = 1
    ) -> Row:
        """Write the run's tables into `folder`, and give its row of `runs`."""
        with TraceWriter(folder, self.run_id) as writer:
            if recording:
                rows, diverged = self._replay(recording, writer, progress)
            else:
                rows, diverged = self._couple(folder, writer, progress, threads)
            names = dict.fromkeys(name for row in rows for name in row)
            columns = {name: [row.get(name) for row in rows] for name in names}
            writer.write("metrics", {**columns, "scheme": [self.scheme.name] * len(rows)})
        summary = self._summary(rows, diverged)
        if recording and rows[-1]["progress"] < Recording.load(recording).scores[-1]["progress"]:
            summary["cut_short"] = True  # so the recording's final weights are not this run's
        return summary

    def _wire_up(self, writer: TraceWriter) -> tuple[Wire, Devices]:
        from netsim.agents.wire import Wire

        scenario, topology = self.scenario, self.topology
        devices = Devices.of(
            scenario.devices, [scenario.nodes.get(name) for name in topology.nodes]
        )
        return Wire(topology, scenario.seed_of("fading"), scenario.trace, writer), devices

    def _couple(
        self, folder: Path, writer: TraceWriter, report: Report, threads: int
    ) -> tuple[list[Row], bool]:
        from netsim.agents.coupled import Coupled

        with self._observed(writer, folder, report, threads) as (team, observer):
            runs_dry = not self.scheme.why_coupled()
            world = Coupled(*self._wire_up(writer), observer, writer, runs_dry)
            world.run(team, self.scenario.stop.time or math.inf)
        return world.ledger.metrics(observer.scores or [{"progress": 1.0}]), observer.diverged

    def _replay(self, folder: Path, writer: TraceWriter, report: Report) -> tuple[list[Row], bool]:
        from netsim.agents.ledger import Ledger
        from netsim.agents.replay import replay

        recording = Recording.load(folder)

        def play(writer: TraceWriter, final: float, until_s: float = math.inf) -> Ledger:
            wire, devices = self._wire_up(writer)
            ledger = Ledger(writer, wire.nodes, recording.kinds, devices)
            replay(folder, recording, wire, devices, ledger, report, final, until_s)
            return ledger

        final = last = recording.scores[-1]["progress"]
        if budget_s := self.scenario.stop.time:
            with TemporaryDirectory() as scratch, TraceWriter(Path(scratch), "") as discarded:
                final = play(discarded, last, budget_s).last_whole_checkpoint(recording.holders)
        scores = [score for score in recording.scores if score["progress"] <= final]
        writer.copy_tables(folder, until_progress=final)
        return play(writer, final).metrics(scores), recording.diverged and final == last

    def _summary(self, rows: list[Row], diverged: bool) -> Row:
        last, target = rows[-1], self.scenario.target
        reached = next((row for row in rows if target and target.is_met(row)), {})
        costs = ("time_s", "payload_bits", "wire_bits", "energy_j")
        scores = {name: last[name] for name in SCORES if not math.isnan(last.get(name, math.nan))}
        return {
            "run": self.run_id,
            "scheme": self.scheme.name,
            "kind": self.scheme.kind_name,
            "seed": self.scenario.seed,
            "status": "diverged" if diverged else "ok",
            "error": f"the loss blew up in round {last['round']}" if diverged else None,
            "rounds": last["round"],
            **{name: last[name] for name in costs},
            **scores,
            "target_metric": target.metric if target else None,
            "target_value": target.value if target else None,
            "time_to_target_s": reached.get("time_s"),
            "bits_to_target": reached.get("payload_bits"),
            "energy_to_target_j": reached.get("energy_j"),
            **self.scheme.facts(self.topology),
        }


def _missing_scores(data: Data) -> tuple[str, ...]:
    return ("rmse",) if data.classes else ("accuracy", "local_accuracy")
