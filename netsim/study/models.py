"""A run's trained models, rebuilt from its settings and its weights."""

from __future__ import annotations

import json
from pathlib import Path
from typing import TYPE_CHECKING

from pydantic import ValidationError

from netsim import learning
from netsim.errors import InputError
from netsim.scenario.settings import Scenario
from netsim.study.trial import Trial

if TYPE_CHECKING:
    from torch import nn


def load_models(folder: str | Path, run: str) -> dict[str, nn.Module]:
    """The models that `run` ended with, in eval mode, by the node that holds each.

    `run` is a run's hash, the start of one, or a scheme's name.
    This reads the run's data again, and runs any `file.py` that its scenario names.
    """
    from netsim.results import load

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
        scenario = Scenario.model_validate(settings)
    except ValidationError as error:
        raise InputError(
            f"run {run} cannot be rebuilt, because a file that it names has moved or it was given "
            f"a Python object; read {weights} with safetensors instead. {error}"
        ) from None
    judge = Trial(scenario, scenario.schemes[0]).team().judge
    assert judge is not None
    modules = judge.modules(judge.start)
    learning.load_weights(modules, weights)
    return modules
