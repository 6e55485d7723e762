"""A folder of traces, with the ways to summarize, rank and draw it."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import pandas as pd

from netsim.errors import InputError
from netsim.learning.evaluation.crossing import Crossing
from netsim.results.charts.colours import style_of
from netsim.results.reading.quantities import COST_NAMES, SCORES, pick
from netsim.results.reading.traces import Traces
from netsim.results.statistics.crossovers import crossovers
from netsim.results.statistics.pareto import pareto
from netsim.results.statistics.summary import summarize
from netsim.results.statistics.winner_rule import winners
from netsim.results.text import answer, caveats, tables
from netsim.results.text.latex import LatexOptions, latex
from netsim.trace.tables import COST_OF

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def load(folder: str | Path) -> "Results":
    """The results that `netsim run` left in `folder`."""
    return Results.open(folder)


@dataclass(frozen=True, eq=False, repr=False)
class Results(Traces):
    """The runs of a study. Each trace table is an attribute: `.runs`, `.metrics`, `.messages`, ...

    The methods here summarize, rank and draw them.
    """

    def with_target(self, value: float, metric: str | None = None) -> Self:
        """These results as if the scenario had set another target.

        Warns if `stop.target` ended runs before they could reach this one.
        """
        scored = [name for name in SCORES if self.runs[name].notna().any()]
        metric = pick(metric or self.score or "accuracy", scored, "a score of these runs")
        if SCORES[metric].unit == "%" and not 0 <= value <= 1:
            raise InputError(f"found the target {value}, expected a share such as 0.85")
        columns = ["run", "progress", metric, "missed_updates", *COST_OF.values()]
        scorings: dict[str, list[dict[str, Any]]] = {run: [] for run in self.runs["run"]}
        for row in self.read("metrics", self.runs["run"], columns).to_pylist():
            scorings[row["run"]].append(row)
        sign = 1 if SCORES[metric].higher_is_better else -1
        costs = [Crossing(metric, value, sign).costs(scorings[run]) for run in self.runs["run"]]
        reached = pd.DataFrame(costs, self.runs.index, dtype=float)
        runs = self.runs.assign(target_metric=metric, target_value=float(value), **reached)
        own = {
            "words": answer.target_text(self),
            "reached_by": set(self.runs["run"][self.runs["time_to_target_s"].notna()]),
        }
        results = replace(self, runs=runs, about={"own_target": own, **self.about})
        for sentence in caveats.of_another_target(results):
            warnings.warn(sentence, stacklevel=2)
        return results

    def time_to(self, value: float | None = None, metric: str | None = None) -> pd.DataFrame:
        """One row per run: whether it `reached` the target, and the time, bits and energy to it."""
        if value is None and (metric or not self.has_target):
            raise InputError("no target is set on this score; give one, as in time_to(0.85)")
        results = self if value is None else self.with_target(value, metric)
        table = results.table("runs", ["status", *COST_OF, "first_on_target_s"])
        return table.assign(reached=table["time_to_target_s"].notna())

    def summary(self) -> pd.DataFrame:
        """One row per sweep point and scheme: median costs and mean scores over seeds.

        `<column>_low` and `_high` are the ends of the 95% interval, and `_ci` is the distance down
        to the first. `runs`, `reached`, `diverged` and `failed` count runs.
        """
        return summarize(self)

    def winners(self, by: str | None = None) -> pd.DataFrame:
        """One row per sweep point: the best scheme `by` a column, how surely, and its lead."""
        return winners(self, by)

    def crossovers(self, key: str | None = None, by: str | None = None) -> pd.DataFrame:
        """The values of a numeric swept `key` at which one winner gives way to another."""
        return crossovers(self.along(key), key, by)

    def pareto(self, cost: str | None = None, score: str | None = None) -> pd.DataFrame:
        """At each sweep point, the configurations that no other beats on both score and cost.

        By default there is a front for each of time, bits and energy, named in the column `front`.
        """
        return pareto(self, cost, score)

    def answer(self, by: str | None = None) -> list[str]:
        """Which scheme wins, where, and by how much, in sentences."""
        return answer.overall(self, by)

    def to_csv(self, path: str | Path | None = None) -> str:
        """The summary as CSV, in SI units; also written to `path`, if given."""
        return tables.save(tables.csv(self), path)

    def to_latex(
        self,
        path: str | Path | None = None,
        *,
        schemes: Sequence[str] | None = None,
        **options: Any,
    ) -> str:
        """The comparison as a booktabs table; also written to `path`, if given.

        It has these `schemes`, in this order. The `options` are `columns`, `by`, `wide`, `labels`,
        `units`, `decimals`, `intervals`, `bold`, `notes`, `caption`, `label` and `escape`.
        """
        chosen = LatexOptions.of({"schemes": schemes, **options})
        return tables.save(latex(self._only(schemes), chosen), path)

    def plot(
        self,
        x: str | None = None,
        y: str | None = None,
        *,
        schemes: Sequence[str] | None = None,
        **options: Any,
    ) -> "Figure":
        """A score against time, bits or energy; or a column of the summary against a swept key.

        It has these `schemes`, in this order. The `options` are `ax`, `width`, `height`, `xscale`,
        `yscale`, `xlim`, `ylim`, `xlabel`, `ylabel`, `title`, `labels`, `legend`, `target`,
        `intervals` and `greyscale`.
        """
        from netsim.results.figures.lines import plot
        from netsim.results.figures.options import PlotOptions

        chosen = PlotOptions.of({"schemes": schemes, **options})
        for scheme in chosen.labels:
            pick(scheme, style_of(self), "a scheme")
        results, is_cost = self._only(schemes), x in COST_NAMES and x not in self.swept
        return plot(results if is_cost else results.along(x), x, y, chosen)

    def _only(self, schemes: Sequence[str] | None) -> Self:
        return self if schemes is None else self.where(scheme=schemes)

    def plot_winners(
        self, x: str | None = None, y: str | None = None, by: str | None = None
    ) -> "Figure":
        """The winner at each value of two swept keys, and the crossovers along the first."""
        from netsim.results.figures.winners import plot

        return plot(self.along(x, y), x, y, by)

    def plot_pareto(self, cost: str | None = None, score: str | None = None) -> "Figure":
        """Every configuration's score against each cost, with the front that `pareto` gives."""
        from netsim.results.figures.pareto import plot

        return plot(self, cost, score)

    def plot_network(self, run: str | None = None) -> "Figure":
        """One run's network, each link coloured by the share of the time that it was busy."""
        from netsim.results.figures.network import plot

        return plot(self, run)

    def plot_timeline(
        self, run: str | None = None, start_s: float = 0.0, end_s: float | None = None
    ) -> "Figure":
        """What each node of one run did between two times; by default, in the first two rounds."""
        from netsim.results.figures.timeline import plot

        return plot(self, run, start_s, end_s)

    def __repr__(self) -> str:
        return f"<Results {self.name!r}: {len(self.runs)} runs in {self.folder}>"

    def _repr_html_(self) -> str:
        return tables.html(self)
