"""The rankings on the page: for each, the verdict, its maps and crossovers, and the table."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from netsim.results.charts.winner_maps import winner_maps
from netsim.results.reading.quantities import (
    INFERENCE_METRICS,
    TO_TARGET,
    describe,
    is_numeric,
    short_key,
)
from netsim.results.reading.sweep_points import numbered, runs_at_every_point, varying
from netsim.results.report.rounding import numbers
from netsim.results.report.scenario import value_text
from netsim.results.results import Results
from netsim.results.statistics.pairs import lower_is_better
from netsim.results.statistics.summary import criterion, inference_criterion, measured, summarize
from netsim.results.text import tables
from netsim.results.text.answer import at_points
from netsim.trace.tables import COST_OF


def criteria(results: Results) -> list[str]:
    """What the reader can rank by, the scenario's choice first."""
    costs = [name for name in TO_TARGET if name in measured(results)]
    costs = costs or ["time_s", "payload_bits", results.leading_energy]
    inference = inference_criterion(results)
    names = [
        criterion(results, None),
        *costs,
        None if results.stops_at_target else results.score,
        inference,
        inference and "latency_p99_s",
    ]
    return [name for name in dict.fromkeys(names) if name]


def verdict(results: Results, by: str) -> dict[str, Any]:
    """What the page says in plain HTML of one ranking."""
    swept = varying(results) if len(results.schemes) > 1 else []
    return {
        "by": by,
        "answer": results.answer(None if by == criterion(results, None) else by),
        "maps": winner_maps(results, by=by) if swept else [],
        "crossovers": [
            _crossover(results, key, change)
            for key in swept
            if is_numeric(results.runs[key])
            for change in results.crossovers(key, by).to_dict("records")
        ],
    }


def _crossover(results: Results, key: str, change: Mapping[str, Any]) -> str:
    quantity = results.keys[key]
    low, high, at = (quantity.text(change[name]) for name in ("low", "high", "at"))
    place = f"between {low} and {high}"
    place = place if pd.isna(change["at"]) else f"about {at} ({place})"
    others = describe(change, {name: results.keys[name] for name in varying(results)})
    sentence = f"{change['before']} gives way to {change['after']} at {quantity.label} {place}"
    sentence += f", with {others}" if others else ""
    return f"Tentative: {sentence}." if change["tentative"] else f"{sentence}."


def standings(results: Results) -> dict[str, Any]:
    """The page's data for the table.

    `tables` has each point's rows. Rankings share a table unless they choose other configurations,
    and each has its `order` of the rows.
    """
    summaries: dict[tuple[str, ...], tuple[int, pd.DataFrame]] = {}
    every_rows: list[Any] = []
    rankings = {}
    column_sets = tables.column_sets(results, summarize(results))
    columns = {*criteria(results), *(name for names in column_sets for name in names)}
    inference = inference_criterion(results)
    for by in criteria(results):
        runs = runs_at_every_point(results, by)
        if (chosen := tuple(runs["run"])) not in summaries:
            summary = summarize(replace(results, runs=runs))
            summaries[chosen] = len(every_rows), summary
            every_rows.append(_rows(results, runs, summary, columns))
        table, summary = summaries[chosen]
        verdicts = results.winners(by)
        points = numbered(summary, list(results.keys))
        is_best = summary["scheme"].to_numpy() == verdicts["best"].to_numpy()[points]
        rank = lower_is_better(summary[by], by).mask(is_best, -np.inf).to_numpy()
        beside = column_sets[-1] if by in INFERENCE_METRICS else [*column_sets[0], inference]
        rankings[by] = {
            "table": table,
            "columns": [name for name in dict.fromkeys([by, *beside]) if name],
            "order": [
                np.argsort(rank[rows], kind="stable").tolist()
                for rows in points.groupby(points).indices.values()
            ],
            "sentences": at_points(results, verdicts, by),
            "cost": COST_OF.get(by, by),
        }
    headings = {name: tables.heading(name) for name in sorted(columns)}
    return {"rankings": rankings, "tables": every_rows, "headings": headings}


def _rows(
    results: Results, runs: pd.DataFrame, summary: pd.DataFrame, columns: set[str]
) -> list[list[dict[str, Any]]]:
    entry, tuned = [*results.swept, "scheme"], results.about["tuned"]
    rows_of = runs.groupby(numbered(runs, entry)).indices
    chosen = runs[tuned].to_numpy(object)
    points: dict[int, list[dict[str, Any]]] = {}
    records = zip(numbered(summary, list(results.keys)), summary.to_dict("records"), strict=True)
    for number, (point, row) in enumerate(records):
        ends = {
            name: [row[name], row[f"{name}_low"], row[f"{name}_high"]] for name in sorted(columns)
        }
        points.setdefault(point, []).append(
            {
                "scheme": row["scheme"],
                "configuration": results.configuration(row),
                "tuned": _tuned(tuned, chosen[rows_of[number]]),
                "broken": tables.broken_off(row),
                "cells": {name: tables.cell(row, name, True) for name in ends},
                "numbers": {name: numbers(values) for name, values in ends.items()},
            }
        )
    return list(points.values())


def _tuned(keys: list[str], seeds: np.ndarray) -> str:
    """Such as "lr 0.01, latent 8", from each seed's values of the tuned keys."""
    words = []
    for key, values in zip(keys, seeds.T, strict=True):
        texts = [
            value_text(tuple(key.split(".")), value)
            for value in pd.unique(values)
            if pd.notna(value)
        ]
        if texts:
            words.append(f"{short_key(key, keys)} {' or '.join(texts)}")
    return ", ".join(words)
