"""Carries out a trial: its training, recorded, replayed or coupled, and then its inference."""

from __future__ import annotations

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

from netsim import learning
from netsim.agents.devices import Devices
from netsim.agents.ledger import Ledger
from netsim.agents.observer import Observer, Plan
from netsim.agents.recorder import record, verify_blind
from netsim.agents.recording import Recording
from netsim.agents.serving import Service, summarize
from netsim.errors import SimulationError
from netsim.learning.jobs import Crew
from netsim.learning.settings import HostSettings
from netsim.study.trial import WEIGHTS, Report, Trial
from netsim.trace.tables import INFERENCE, SCORES
from netsim.trace.writer import TraceWriter
from netsim.usercode import Code

if TYPE_CHECKING:
    from netsim.agents import Team
    from netsim.agents.wire import Wire

Row = dict[str, Any]

_ROUNDS_VERIFIED = 2


@dataclass(frozen=True)
class Phases:
    trial: Trial
    folder: Path
    report: Report
    threads: int
    remarks: list[str] = field(default_factory=list)

    def record(self) -> None:
        if isinstance(self.trial.scheme.kind, Code):
            plan = replace(self.trial.plan, rounds=min(self.trial.plan.rounds, _ROUNDS_VERIFIED))
            with learning.workers(1, 0, self.trial.scenario.host):
                verify_blind(self.trial.team, plan)
        with TraceWriter(self.folder, "") as writer, self._training(writer) as (team, observer):
            record(team, observer, self.folder)

    def simulate(self, recording: Path | None) -> Row:
        trial = self.trial
        with TraceWriter(self.folder, trial.run_id) as writer:
            rows, summary = self._replay(recording, writer) if recording else self._couple(writer)
            writer.write_rows("metrics", [row | {"scheme": trial.scheme.name} for row in rows])
            if trial.scenario.inference and trial.scheme.learns and not summary["diverged"]:
                summary |= self._infer((recording or self.folder) / WEIGHTS, writer)
        if rows[-1]["progress"] == 0:
            self.remarks.append("it ended before its first scoring")
        return _row_of_runs(trial, rows, note="; ".join(self.remarks) or None, **summary)

    @contextmanager
    def _training(self, writer: TraceWriter) -> Iterator[tuple[Team, Observer]]:
        trial, seed = self.trial, self.trial.scenario.seed_of("learning")
        if not trial.scheme.learns:
            yield trial.team(), Observer(None, trial.plan, writer, Crew(), self.report)
            return
        with (
            learning.workers(self.threads, seed, trial.scenario.host) as crew,
            trial.within_scheme(),
        ):
            team = trial.team()
            yield team, (observer := Observer(team.judge, trial.plan, writer, crew, self.report))
            if team.judge and not observer.diverged:
                learning.save_weights(team.judge.modules(observer.states), self.folder / WEIGHTS)

    def _wire_up(self, writer: TraceWriter, stragglers: bool = True) -> tuple[Wire, Devices]:
        from netsim.agents.wire import Wire

        scenario, topology = self.trial.scenario, self.trial.topology
        default = scenario.devices
        devices = Devices.of(
            default if stragglers else default.model_copy(update={"stragglers": None}),
            scenario.nodes,
            topology.nodes,
            topology.data_nodes,
            self.trial.plan.rounds,
            scenario.seed_of("placement"),
        )
        return Wire(topology, scenario.seed_of("fading"), scenario.trace, writer), devices

    def _couple(self, writer: TraceWriter) -> tuple[list[Row], Row]:
        from netsim.agents.coupled import Coupled

        trial = self.trial
        with self._training(writer) as (team, observer):
            blind = not (trial.scheme.why_coupled() or trial.why_lossy)
            world = Coupled(
                *self._wire_up(writer), observer, writer, trial.events("training"), blind
            )
            world.run(team, trial.scenario.stop.time or math.inf)
        self.remarks.extend(world.remarks())
        rows = world.ledger.metrics(observer.scores or [{"progress": 1.0}])
        return rows, {"diverged": observer.diverged, "missed_updates": world.missed_updates}

    def _replay(self, folder: Path, writer: TraceWriter) -> tuple[list[Row], Row]:
        from netsim.agents.replay import replay

        recording = Recording.load(folder)

        def play(writer: TraceWriter, final: float, until_s: float = math.inf) -> Ledger:
            wire, devices = self._wire_up(writer)
            ledger = Ledger(writer, wire.nodes, recording.kinds, devices)
            replay(folder, recording, wire, devices, ledger, self.report, final, until_s)
            return ledger

        final = last = recording.scores[-1]["progress"]
        if budget_s := self.trial.scenario.stop.time:
            with TemporaryDirectory() as scratch, TraceWriter(Path(scratch), "") as discarded:
                final = play(discarded, last, budget_s).last_whole_checkpoint(recording.holders)
        writer.copy_tables(folder, until_progress=final)
        if (ledger := play(writer, final)).last_whole_checkpoint(recording.holders) != final:
            raise SimulationError("the replay stalled before its last scoring")
        rows = ledger.metrics([at for at in recording.scores if at["progress"] <= final])
        if final < last:  # so the recording's final weights are not this run's
            return rows, {"diverged": False, "cut_short": True}
        return rows, {"diverged": recording.diverged}

    def _infer(self, weights: Path, writer: TraceWriter) -> Row:
        from netsim.agents.coupled import Coupled

        trial, settings = self.trial, self.trial.scenario.inference
        with (
            learning.workers(1, 0, HostSettings()),
            TraceWriter(self.folder, trial.run_id, INFERENCE) as own,
        ):
            judge = trial.team().judge
            assert judge is not None and settings is not None
            learning.load_weights(modules := judge.modules(judge.start), weights)
            service = Service(judge.problem, judge.deploy(modules), settings, trial.query_times_s())
            observer = Observer(None, Plan(), own, Crew(), self.report)
            world = Coupled(*self._wire_up(own, False), observer, own, trial.events("inference"))
            world.run(service.team())
        self.remarks.extend(f"in inference, {remark}" for remark in world.remarks())
        writer.write("queries", queries := service.queries())
        return summarize(queries, world.ledger.metrics([{"progress": 1.0}])[0])


def _row_of_runs(trial: Trial, rows: list[Row], diverged: bool, **more: Any) -> Row:
    last, target = rows[-1], trial.scenario.target
    reached = next((row for row in rows if target and target.is_met(row)), {})
    return {
        "run": trial.run_id,
        "scheme": trial.scheme.name,
        "kind": trial.scheme.kind_name,
        "seed": trial.scenario.seed,
        "status": "diverged" if diverged else "ok",
        "error": f"the loss blew up in round {last['round']}" if diverged else None,
        "rounds": last["round"],
        **{name: last[name] for name in ("time_s", "payload_bits", "wire_bits", "energy_j")},
        **{name: last[name] for name in SCORES if not math.isnan(last.get(name, math.nan))},
        "target_metric": target.metric if target else None,
        "target_value": target.value if target else None,
        "time_to_target_s": reached.get("time_s"),
        "bits_to_target": reached.get("payload_bits"),
        "energy_to_target_j": reached.get("energy_j"),
        **trial.scheme.facts(trial.topology),
        **more,
    }
