"""`netsim profile`: fits a device to the times of a scenario's model on this computer.

A step takes `step_overhead` + FLOPs / `speed`. The line goes through two measured steps: that of
the model, and that of a model with next to no FLOPs. So it also holds for the parts of the model
that split schemes run, at the scenario's batch size. If the scenario has several batch sizes, the
line goes through the model's steps on the smallest and the largest instead.
"""

import platform
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from statistics import geometric_mean
from typing import Any

from netsim import learning
from netsim.agents.devices import COLD_AFTER_S
from netsim.errors import InputError, count
from netsim.learning.codecs import Codec, Float32
from netsim.learning.codecs.uniform import Uniform
from netsim.scenario.device_profiles import read_profile
from netsim.scenario.points import Experiment, experiments
from netsim.scenario.source import Overrides, ScenarioLike, Source, load_source
from netsim.scenario.tree import Tree
from netsim.schemes import Scheme
from netsim.schemes.base import LocalWork
from netsim.study.trials.trial import Trial
from netsim.units import readable

_CLEARLY_LONGER = 1.25
_LARGEST_BATCH = 2**16
_WIDE_SPREAD = 0.25


@dataclass
class Profile:
    """A measured device."""

    keys: dict[str, str] = field(default_factory=dict)
    remarks: list[str] = field(default_factory=list)
    """What was timed, and how well the keys describe it."""

    def text(self) -> str:
        lines = [f"{key}: {value}" for key, value in self.keys.items()]
        return "\n".join([*lines, *(f"# {remark}" for remark in self.remarks), ""])


def profile(
    scenario: ScenarioLike, out: Path, overrides: Overrides = (), device: str | None = None
) -> Profile:
    """Time the model of the scenario's first scheme, and its codecs, and write the device `out`.

    Keys that are not measured, such as powers, stay as they are if `out` is already a device.
    """
    kept = _keys_in(out)
    learners = _that_learn(load_source(scenario, overrides, device))
    first, schemes = learners[0], [each.scenario.schemes[0] for each in learners]
    trial = Trial(first.scenario, schemes[0])
    try:
        with learning.plain_torch(trial.scenario.host) as torch:
            judge = trial.team().judge
            assert judge is not None
            jobs = learning.Jobs(judge.problem)
            measured = Profile(remarks=[f"Timed with {torch}, on {platform.machine()}."])
            samples = len(judge.problem.labels)
            sizes = [min(scheme.train.batch_size, samples) for scheme in schemes]
            _fit_steps(jobs, first.name, sizes, measured)
            _fit_codecs(jobs, schemes, measured)
    except InputError as error:
        raise first.located(error) from None
    measured.keys |= {key: value for key, value in kept.items() if key not in measured.keys}
    if "compute_power" not in kept:
        measured.remarks.append("Power is not measured: add compute_power and idle_power.")
    out.parent.mkdir(parents=True, exist_ok=True)
    out.write_text(measured.text(), "utf-8")
    return measured


def _keys_in(out: Path) -> dict[str, str]:
    if not out.exists() or (out.is_file() and not out.stat().st_size):
        return {}
    try:
        return {key: value.text() for key, value in read_profile(out).value.items()}
    except InputError:
        message = "already exists, and is not a device; choose another --out"
        raise InputError(message, place=str(out)) from None


def _that_learn(source: Source) -> list[Experiment]:
    """Without their devices, whose files may be yet to be written."""
    found = []
    for experiment in experiments(source):
        nodes = experiment.tree.get("nodes")
        names = nodes.value if nodes and nodes.is_block else ()
        named = [("nodes", name, "profile") for name in names]
        unset = tuple((key, Tree(None)) for key in named if experiment.tree.get(*key))
        bare = experiment.but(changes=((("devices",), Tree({})), *unset))
        if bare.scenario.schemes[0].learns:
            found.append(bare)
    if not found:
        raise source.tree.error("no scheme here trains a model to time", ("schemes",))
    return found


def _fit_steps(jobs: "learning.Jobs", name: str, sizes: list[int], measured: Profile) -> None:
    """`sizes` are those of the scenario's batches."""
    size, smallest = max(sizes), min(sizes)
    other_size = smallest if smallest < size else (size // 4 or 4)
    timings = learning.time_in_turns(
        {
            "step": jobs.step(size),
            "other": jobs.step(other_size),
            "least": jobs.least_step(),
            "cold": jobs.least_step(pause_s=COLD_AFTER_S),
        }
    )
    step, other, least, cold = timings.values()
    if smallest < size:
        light, unfitted, what = other, least, "A step with next to no FLOPs"
    else:
        light, unfitted, what = least, other, f"One on {count(other_size, 'sample')}"
    # The FLOPs of a very small model show only in a larger batch.
    heavy, heavy_size = step, size
    while heavy.median_s < _CLEARLY_LONGER * light.median_s and heavy_size < _LARGEST_BATCH:
        heavy_size *= 4
        heavy = learning.time_in_turns({"step": jobs.step(heavy_size)})["step"]
    s_per_flop = 0.0
    if heavy.work and heavy.median_s > light.median_s:
        s_per_flop = (heavy.median_s - light.median_s) / (heavy.work - light.work)
        measured.keys["speed"] = readable(1 / s_per_flop, "FLOP/s")
    overhead_s = max(step.median_s - step.work * s_per_flop, 0)
    measured.keys["step_overhead"] = readable(overhead_s, "s")
    measured.keys["wake_up"] = readable(max(cold.median_s - least.median_s, 0), "s")
    took, modelled_s = readable(step.median_s, "s"), overhead_s + unfitted.work * s_per_flop
    measured.remarks += [
        f"A step of {name}'s model on {count(size, 'sample')} took {took}.",
        f"{what} took {readable(unfitted.median_s, 's')}, where these keys give "
        f"{readable(modelled_s, 's')}.",
    ]
    if step.spread > _WIDE_SPREAD:
        measured.remarks.append(
            f"The steps' quartiles lie {step.spread:.0%} apart. Is the computer busy?"
        )


def _codecs(schemes: Iterable[Scheme]) -> dict[tuple[str, bool], Codec]:
    """The first codec of each kind, by that kind and whether it codes weights."""
    found: dict[tuple[str, bool], Codec] = {}
    for scheme in schemes:
        for key, codec in scheme:
            if isinstance(codec, Codec) and type(codec) is not Float32:
                of_weights = isinstance(scheme, LocalWork) or key not in Scheme.model_fields
                found.setdefault((codec.kind_name, of_weights), codec)
    return found or {("uniform", True): Uniform()}


def _fit_codecs(jobs: "learning.Jobs", schemes: Iterable[Scheme], measured: Profile) -> None:
    coding: dict[str, Any] = {}
    for (kind, of_weights), codec in _codecs(schemes).items():
        if of_weights:
            coding[f"the weights by {kind}"] = jobs.coding_weights(codec)
        else:
            coding[f"a batch by {kind}"] = jobs.coding_batch(codec)
    timings = learning.time_in_turns(coding)
    unit_s = geometric_mean(timing.median_s / timing.work for timing in timings.values())
    measured.keys["codec_time"] = readable(unit_s, "s")
    for what, timing in timings.items():
        remark = f"Coding {what} took {readable(timing.median_s, 's')}"
        if len(timings) > 1:
            remark += f", where these keys give {readable(timing.work * unit_s, 's')}"
        measured.remarks.append(f"{remark}.")
