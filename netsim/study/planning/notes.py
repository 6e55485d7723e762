"""What a study's user should be told before it runs, each thing once."""

import re
from collections.abc import Hashable, Iterable

from netsim.scenario.points import Experiment
from netsim.study.planning.tuning import SEED_BLOCKS, choices_outside


class Notes:
    """Where seeds give a note with different figures, the first seed's stands for them all."""

    def __init__(self) -> None:
        self._first_seeds: dict[Hashable, Hashable] = {}
        self._by_kind: dict[Hashable, dict[str, None]] = {}
        self._varying: set[Hashable] = set()

    def add(self, notes: Iterable[str], experiment: Experiment) -> None:
        """Takes the notes that checking `experiment` gave."""
        seeds = experiment.scenario.seed, experiment.scenario.seeds
        point = tuple(each.text for each in choices_outside(experiment.choices, SEED_BLOCKS))
        for note in notes:
            kind = re.sub(r"\d[\d,.]*", "", note), point
            kept = self._by_kind.setdefault(kind, {})
            if self._first_seeds.setdefault(kind, seeds) == seeds:
                kept[note] = None
            elif note not in kept:
                self._varying.add(kind)

    def lines(self) -> list[str]:
        """The notes, in the order in which they came."""
        varying = {note for kind in self._varying for note in self._by_kind[kind]}
        notes = dict.fromkeys(note for kept in self._by_kind.values() for note in kept)
        return [f"{note} (other seeds differ)" if note in varying else note for note in notes]
