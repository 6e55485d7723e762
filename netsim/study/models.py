"""A run's trained models, rebuilt from its settings and its weights."""

from __future__ import annotations

import json
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from netsim import learning
from netsim.errors import InputError
from netsim.learning.data.inputs import Inputs
from netsim.learning.data.sources import forget_folders
from netsim.scenario.settings import Scenario
from netsim.scenario.tree import Tree, dotted
from netsim.scenario.validate import located
from netsim.study.trials.hashing import hashes
from netsim.study.trials.trial import Trial

if TYPE_CHECKING:
    from torch import nn


def load_models(folder: str | Path, run: str) -> dict[str, nn.Module]:
    """The models that `run` ended with, in eval mode, by the node that holds each.

    `run` is a run's hash, the start of one, or a scheme's name.
    This reads the run's data again, and runs the folder's copy of any `file.py` that it names.
    """
    trial, weights = _rebuild(folder, run)
    judge = trial.team().judge
    assert judge is not None
    modules = judge.modules(judge.start)
    learning.load_weights(modules, weights)
    return modules


def load_inputs(folder: str | Path, run: str) -> Inputs:
    """How raw samples become the views that `run`'s models take, and what their outputs mean.

    This reads the run's data again, and warns if that may have changed.
    """
    trial, weights = _rebuild(folder, run)
    if hashes(trial).run != weights.stem:
        warnings.warn(
            f"netsim, or a file that run {weights.stem} names, has changed since that run; if its "
            "data has, these are not the inputs that its models were trained on",
            stacklevel=2,
        )
    return trial.data().inputs


def _rebuild(folder: str | Path, run: str) -> tuple[Trial, Path]:
    """The run's trial, and the file of its weights."""
    from netsim.results import load

    forget_folders()
    results = load(folder)
    run = results.one(run)["run"]
    weights, saved = (results.files.path(name, run) for name in ("weights", "settings"))
    if not (weights and saved):
        raise InputError(
            f"run {run} left no weights; a run keeps none if it learns nothing, diverges, or is "
            "replayed and cut short by `stop.time`"
        )
    settings = json.loads(saved.read_bytes())
    try:
        scenario = Scenario.model_validate(settings, context={"folder": saved.parent, "code": {}})
    except ValidationError as error:
        first = located(error, Tree.of(settings))
        raise InputError(
            f"run {run} cannot be rebuilt ({dotted(first.key)}: {first.message}); it needs the "
            f"files that it names, and no Python object. Read {weights} with safetensors instead"
        ) from None
    return Trial(scenario, scenario.schemes[0]), weights
