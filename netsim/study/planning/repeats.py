"""`repeat`: adds seeds at the sweep points, and for the schemes, that are still in doubt."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from netsim.scenario.points import Experiment, experiments, is_for_one_scheme
from netsim.scenario.settings import Repeat
from netsim.scenario.source import Source
from netsim.scenario.sweep import Choice, axes_of
from netsim.scenario.tree import Tree
from netsim.trace.tables import TABLES

Row = Mapping[str, Any]
_POINT, _CONFIGURATION = "sweep.point", "sweep.configuration"


class Repeats:
    """The seeds of a scenario that has `repeat`, and how many each scheme has at each point."""

    def __init__(self, source: Source, settings: Repeat, first_seed: int) -> None:
        from netsim.results.statistics.looks import looks

        self.settings, self._looks = settings, looks(settings.max_seeds)
        self._seeds, listed = _seeds(source, settings.max_seeds, first_seed)
        self._at_first = next(look for look in self._looks if look >= listed)
        # Whatever else sets the seed would make all repeats alike.
        overrides = [(key, value) for key, value in source.overrides if key != ("seed",)]
        tree, sweep = source.tree, source.tree.get("sweep")
        tree = tree.put(("sweep",), sweep.without("seed")) if sweep else tree
        self.entries = list(experiments(replace(source, tree=tree, overrides=overrides)))
        """Each configuration of each scheme at each point, without its seed."""
        points: dict[tuple[int, ...], list[int]] = {}
        for entry, experiment in enumerate(self.entries):
            shared = (choice for choice in experiment.point if not is_for_one_scheme(choice.axis))
            points.setdefault(tuple(choice.position for choice in shared), []).append(entry)
        self._points = list(points.values())
        self.restart()

    def restart(self) -> None:
        """Goes back to the first look."""
        self.counts = [self._at_first] * len(self.entries)
        """How many seeds each entry has."""
        self._in_doubt = set(range(len(self._points)))

    def experiment(self, entry: int, seed: int) -> Experiment:
        """An entry with the seed at this position."""
        return self.entries[entry].but(point=(*self.entries[entry].point, self._seeds[seed]))

    def look(self, outcome: Callable[[int, int], Row | None], rank_by: str | None) -> bool:
        """Judges the points that have the `outcome` of each entry and seed, and raises `counts`
        where they are undecided. Says whether it has raised any."""
        rows: list[Row] = []
        for point in sorted(self._in_doubt):
            if found := self._rows(point, outcome):
                rows += found
                self._in_doubt.remove(point)
        schemes = {row[_CONFIGURATION]: row["scheme"] for row in rows}
        grown = False
        for point, doubted in _undecided(rows, self.settings, rank_by):
            entries = [entry for entry in self._points[point] if schemes[entry] in doubted]
            # A rival that had dropped out catches up before the others go on.
            fewest = min(self.counts[entry] for entry in entries)
            if look := next((look for look in self._looks if look > fewest), None):
                for entry in entries:
                    self.counts[entry] = max(self.counts[entry], look)
                self._in_doubt.add(point)
                grown = True
        return grown

    def _rows(self, point: int, outcome: Callable[[int, int], Row | None]) -> list[Row] | None:
        rows: list[Row] = []
        for entry in self._points[point]:
            for seed in range(self.counts[entry]):
                if (row := outcome(entry, seed)) is None:
                    return None
                own = {"run": f"{entry}/{seed}", "seed": seed}
                rows.append({**row, **own, _POINT: point, _CONFIGURATION: entry})
        return rows


def repeats_of(source: Source) -> Repeats | None:
    """None if the scenario has no `repeat`."""
    first = next(experiments(source))
    written = first.written.get("repeat")
    if written is None or written.value is None:
        return None
    assert first.scenario.repeat is not None
    return Repeats(source, first.scenario.repeat, first.scenario.seed)


def _seeds(source: Source, most: int, first: int) -> tuple[list[Choice], int]:
    """Those that the scenario sweeps, or else its one, and then the numbers after them. Also
    gives how many it had."""
    sweep, listed = source.tree.get("sweep") or Tree(None), [Tree(first)]
    for axis in axes_of(sweep, ("sweep",)):
        name, changes = axis[0].axis, [change for each in axis for change in each.assignments]
        if name == "seed" and len(axis) > most:
            message = f"has {len(axis)} seeds, but repeat.max_seeds is {most}; raise that"
            raise changes[0][1].error(message, ("sweep", name))
        if name == "seed":
            listed = [value for _, value in changes]
        elif seeded := [value for key, value in changes if key[0] in ("seed", "seeds")]:
            message = "sets seeds, and so does `repeat`; keep one of the two"
            raise seeded[0].error(message, ("sweep", name))
    last = max(each.value if type(each.value) is int else first for each in listed)
    seeds = [*listed, *map(Tree, islice(count(last + 1), most - len(listed)))]
    choices = [
        Choice("seed", position, seed.text(), ((("seed",), seed),))
        for position, seed in enumerate(seeds)
    ]
    return choices, len(listed)


def _undecided(
    rows: Sequence[Row], repeat: Repeat, rank_by: str | None
) -> Iterator[tuple[int, set[str]]]:
    """The points whose verdict is `tie`, each with the best scheme and the rivals not beaten."""
    from netsim.results.reading.files import RunFiles
    from netsim.results.reading.traces import Traces
    from netsim.results.statistics.winner_rule import winners

    if not rows:
        return
    keys = [pa.field(key, pa.int64()) for key in (_POINT, _CONFIGURATION)]
    runs = pa.Table.from_pylist(rows, pa.schema([*TABLES["runs"], *keys])).to_pandas()
    about = {
        "swept": dict.fromkeys((_POINT, _CONFIGURATION)),
        "own_keys": [_CONFIGURATION],
        "order": {"scheme": list(runs["scheme"].unique())},
        "rank_by": rank_by,
        "repeat": repeat.model_dump(),
    }
    nothing_tried = TABLES["tuning"].empty_table().to_pandas()
    verdicts = winners(Traces(Path(), about, runs, RunFiles(Path(), {}), nothing_tried))
    for verdict in verdicts[verdicts["verdict"] == "tie"].to_dict("records"):
        yield verdict[_POINT], {verdict["best"], *verdict["tied"]}
