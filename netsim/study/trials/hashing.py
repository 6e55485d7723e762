"""The hashes under which the cache keeps a trial's training and its run."""

from dataclasses import dataclass

from netsim.settings import fingerprint
from netsim.study.trials.environment import environment
from netsim.study.trials.trial import Trial


@dataclass(frozen=True)
class Hashes:
    """What identifies a trial."""

    run: str
    """Of all that shapes its tables."""
    recording: str | None
    """Of all that shapes its learning; None if it runs coupled, and so has no recording."""


def hashes(trial: Trial) -> Hashes:
    """Hashes the trial's settings, the files and code that they name, and the environment."""
    scenario, scheme = trial.scenario, trial.scheme
    learning = _learning(trial)
    run = fingerprint(
        (learning, trial.network_id),
        (scheme.name, scenario.seed, scenario.seed_of("fading")),
        (scenario.target, scenario.stop, scenario.devices, scenario.trace, scenario.mode),
        (scenario.events, scenario.inference),
    )
    return Hashes(run, None if trial.why_coupled else learning)


def recording_hash(trial: Trial) -> str | None:
    """Only the `recording` of its hashes."""
    return None if trial.why_coupled else _learning(trial)


def _learning(trial: Trial) -> str:
    scenario = trial.scenario
    return fingerprint(
        environment(),
        trial.scheme.model_copy(update={"name": None}),
        (scenario.data, scenario.scoring, scenario.host, scenario.seed_of("learning")),
        scenario.target and scenario.target.own_metric,
        (trial.length, trial.topology.data_nodes, trial.edges, scenario.stop.time is None),
    )
