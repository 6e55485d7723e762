"""The configurations that no other beats on both score and cost."""

import numpy as np
import pandas as pd

from netsim.errors import InputError
from netsim.results.reading.quantities import BY_DIFFERENCE, COST_NAMES, QUANTITIES, pick
from netsim.results.reading.sweep_points import numbered
from netsim.results.reading.traces import Traces
from netsim.results.statistics.summary import measured, summarize


def axes(results: Traces, cost: str | None, score: str | None) -> tuple[list[str], str]:
    """The columns of the costs and of the score that a user's names for them mean."""
    if results.score is None:
        raise InputError("these runs have no score to weigh against their costs")
    scores = [name for name in measured(results) if name in BY_DIFFERENCE - {"inference_bits"}]
    score = pick(score or results.score, scores, "a score of these runs")
    if cost is None:
        return ["time_s", "payload_bits", results.leading_energy], score
    costs = [name for name in measured(results) if name not in scores]
    return [pick(COST_NAMES.get(cost, cost), costs, "a cost of these runs")], score


def is_on_front(results: Traces, summary: pd.DataFrame, cost: str, score: str) -> pd.Series:
    """Which rows of the summary have no rival at their point that is as good on both, and better
    on one."""
    sign = -1 if QUANTITIES[score].higher_is_better else 1
    point = numbered(summary, list(results.keys))
    rows = pd.DataFrame({"point": point, "cost": summary[cost], "loss": sign * summary[score]})
    distinct = rows.dropna().drop_duplicates().sort_values(["point", "cost", "loss"])
    least = distinct.groupby("point")["loss"].cummin()
    least_before = least.groupby(distinct["point"]).shift(fill_value=np.inf)
    front = distinct[distinct["loss"] < least_before]
    return pd.Series(
        pd.MultiIndex.from_frame(rows).isin(pd.MultiIndex.from_frame(front)), rows.index
    )


def pareto(results: Traces, cost: str | None, score: str | None) -> pd.DataFrame:
    """The frame of `Results.pareto`: by sweep point, front and rising cost."""
    costs, score = axes(results, cost, score)
    summary = summarize(results)
    # A set of cases may be named like one of the two columns that this frame adds.
    renamed = {name: f"sweep.{name}" for name in ("front", "configuration")}
    labels = summary[[*results.keys, "scheme"]].rename(columns=renamed).assign(front=None)
    labels["configuration"] = [results.configuration(row) for row in summary.to_dict("records")]
    table = labels.join(summary[[*results.own_keys, score, *costs]])
    fronts = pd.concat(
        table[is_on_front(results, summary, name, score)]
        .sort_values(name, kind="stable")
        .assign(front=name)
        for name in costs
    )
    point = numbered(summary, list(results.keys))[fronts.index]
    return fronts.iloc[np.argsort(point.to_numpy(), kind="stable")].reset_index(drop=True)
