"""The values that sizing chooses among: those that the user lists, or else round ones."""

from collections.abc import Sequence
from functools import cache
from typing import Any

from netsim.errors import InputError
from netsim.scenario.points import Experiment
from netsim.scenario.sweep import Choice, grid
from netsim.scenario.tree import Tree
from netsim.study.planning.plan import StudyPlan
from netsim.study.trials.validation import check
from netsim.units import readable

# The powers of ten between which each kind of quantity is searched.
_DECADES = {"bit/s": (3, 11), "Hz": (4, 9), "FLOP/s": (6, 15), "s": (-5, 2)}
_SPOT_CHECKS = 12


def listed_values(key: str, values: Tree) -> list[Choice]:
    """The values of `key`, written as in a sweep."""
    return [choice for (choice,) in grid(values.holding({key: values}), ("sweep",))]


def legal_values(experiment: Experiment, key: str, given: Sequence[Choice] | None) -> list[Choice]:
    """The values of `key` that the scenario accepts, in rising order; cases stay in theirs."""
    # A series has hundreds of values, and most keys take all of one series and none of the others.
    if not given:
        for choices in _round_values(key):
            last = len(choices) - 1
            spots = (choices[last * i // _SPOT_CHECKS] for i in range(_SPOT_CHECKS + 1))
            if not any(isinstance(_label(experiment, spot), InputError) for spot in spots):
                return choices
    errors: list[InputError] = []
    for choices in [list(given)] if given else _round_values(key):
        tried = {choice.position: _label(experiment, choice) for choice in choices}
        errors += (label for label in tried.values() if isinstance(label, InputError))
        labels = {i: label for i, label in tried.items() if not isinstance(label, InputError)}
        if labels:
            numeric = all(isinstance(label, int | float) for label in labels.values())
            return [
                choices[i] for i in (sorted(labels, key=labels.__getitem__) if numeric else labels)
            ]
    # Of all series, only the one with the right unit gets as far as the scenario's other faults.
    for fault in errors:
        if given or fault.place != "--vary":
            raise fault
    message = f"netsim has no values of its own to try for {key}; list them with --values"
    raise InputError(message, place="--vary")


def _label(experiment: Experiment, choice: Choice) -> Any:
    """The value as the `runs` table would show it, or else the error that refuses it."""
    try:
        settled = (
            StudyPlan("", [experiment.but(point=(*experiment.point, choice))]).planned[0].first_run
        )
        with settled.locating():
            check(settled.trial, data=False)
    except InputError as error:
        if error.message.startswith("unknown key"):
            raise
        return error
    return settled.experiment.label(choice)[0]


@cache
def _round_values(key: str) -> list[list[Choice]]:
    """For each kind of quantity, the values of two figures; for a power, whole dBm."""
    series = []
    for unit, (first, last) in _DECADES.items():
        numbers = [
            figures * 10.0 ** (e - 1) for e in range(first, last) for figures in range(10, 100)
        ]
        series.append([readable(number, unit) for number in (*numbers, 10.0**last)])
    series.append([f"{level} dBm" for level in range(-40, 61)])
    return [listed_values(key, Tree.of(texts, "--vary")) for texts in series]
