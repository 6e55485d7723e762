"""The values that sizing chooses among: those that the user lists, or else round ones."""

from collections.abc import Iterator, Sequence

from netsim.errors import InputError
from netsim.scenario.points import Experiment
from netsim.scenario.sweep import Choice, grid
from netsim.scenario.tree import Tree
from netsim.study.plan import Plan
from netsim.units import readable

# The powers of ten between which each kind of quantity is searched.
_DECADES = {"bit/s": (3, 11), "Hz": (4, 9), "FLOP/s": (6, 15), "s": (-5, 2)}


def listed(key: str, values: Tree) -> list[Choice]:
    return [choice for (choice,) in grid(values.holding({key: values}), ("sweep",))]


def legal(experiment: Experiment, key: str, given: Sequence[Choice] | None) -> list[Choice]:
    """The values of `key` that the scenario accepts, in rising order; cases stay in theirs."""
    errors: list[InputError] = []
    for choices in [given] if given else _round_values(key):
        labels = {}
        for choice in choices:
            varied = experiment.but(point=(*experiment.point, choice))
            try:
                settled = Plan("", [varied]).rows[0].run_with()
                with settled.locating():
                    settled.trial.check(data=False)
            except InputError as error:
                if error.message.startswith("unknown key"):
                    raise
                errors.append(error)
            else:
                labels[choice.position] = settled.experiment.label(choice)[0]
        if labels:
            numeric = all(isinstance(label, int | float) for label in labels.values())
            return [
                choices[i] for i in (sorted(labels, key=labels.__getitem__) if numeric else labels)
            ]
    # Of all ladders, only the one with the right unit gets as far as the scenario's other faults.
    for fault in errors:
        if given or fault.place != "--vary":
            raise fault
    message = f"netsim has no values of its own to try for {key}; list them with --values"
    raise InputError(message, place="--vary")


def _round_values(key: str) -> Iterator[list[Choice]]:
    """For each kind of quantity, the values of two figures; for a power, whole dBm."""
    for unit, (first, last) in _DECADES.items():
        numbers = [
            figures * 10.0 ** (e - 1) for e in range(first, last) for figures in range(10, 100)
        ]
        yield listed(key, Tree.of([readable(x, unit) for x in (*numbers, 10.0**last)], "--vary"))
    yield listed(key, Tree.of([f"{level} dBm" for level in range(-40, 61)], "--vary"))
