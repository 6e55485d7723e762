"""Gathers what the report shows, and writes the page."""

import base64
import gzip
import json
import uuid
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from netsim.errors import InputError
from netsim.results.charts.colours import colour, is_dark, style_of
from netsim.results.charts.lines import against_key, latency_distributions, learning_curves
from netsim.results.charts.networks import HOST
from netsim.results.charts.winner_maps import VERDICTS
from netsim.results.reading.quantities import PROGRESS, describe
from netsim.results.reading.remembering import remembering
from netsim.results.reading.sweep_points import numbered, runs_at_every_point, split, varying
from netsim.results.report import charts, scenario
from netsim.results.report.standings import criteria, standings, verdict
from netsim.results.results import Results
from netsim.results.statistics.summary import inference_criterion
from netsim.results.text import tables
from netsim.results.text.latex import ESCAPES
from netsim.results.text.notes import notes
from netsim.trace.folder import REPORT, has_own_report

_POINTS_ON_A_CURVE = 80


def write_report(results: Results, path: str | Path | None = None) -> Path:
    """Write the page to `path`; by default as report.html in the results' folder."""
    if path is not None:
        path = Path(path).expanduser()
        tables.save(_page(results), path)
        return path
    path = results.folder / REPORT
    if path.exists() and not has_own_report(results.folder):
        raise InputError("netsim did not write this file; move it away first", place=str(path))
    page, fresh = _page(results), path.with_name(f".{uuid.uuid4().hex}.html")
    try:
        # An earlier report stays until this one is whole.
        fresh.write_text(page, encoding="utf-8")
        fresh.replace(path)
    except OSError as error:
        with suppress(OSError):
            fresh.unlink()
        message = f"cannot be written: {error.strerror}; name another file with --out"
        raise InputError(message, place=str(path)) from None
    return path


def _page(results: Results) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    content = _content(remembering(results))
    data = json.dumps(content["data"], separators=(",", ":"), allow_nan=False)
    packed = {"data": _packed(data), "plotly": _plotly()}
    return templates.get_template("page.html").render(packed=packed, **content)


@cache
def _plotly() -> str:
    from plotly.offline import get_plotlyjs

    return _packed(get_plotlyjs())


def _packed(text: str) -> str:
    """Compressed, so that the page of a large sweep still fits in a mail."""
    return base64.b64encode(gzip.compress(text.encode(), 5, mtime=0)).decode()


def _content(results: Results) -> dict[str, Any]:
    """The template's variables. Its `data` is for the scripts."""
    at_points = list(split(runs_at_every_point(results), list(results.keys)))
    titles = [describe(point, results.keys) for point, _ in at_points]
    settings = scenario.settings_by_point(results, [runs for _, runs in at_points])
    shared = {
        key: text
        for key, text in settings[0].items()
        if all(own.get(key) == text for own in settings)
    }
    networks, places = charts.networks(results, [runs for _, runs in at_points])
    points = [
        {"title": title, "network": place}
        | {"settings": [item for item in own.items() if item[0] not in shared]}
        for title, place, own in zip(titles, places, settings, strict=True)
    ]
    colours = {name: colour(style) for name, style in style_of(results).items()}
    data = standings(results) | _charts(results)
    data |= {"points": points, "networks": networks, "quality": charts.quality(networks)}
    data |= {"colours": [*colours.items()], "latex": ESCAPES, "summary": results.to_csv()}

    data_nodes = {
        sum(node["role"] in ("data", HOST) for node in network["nodes"]) for network in networks
    }
    broken = results.runs[results.runs["status"] != "ok"]
    return {
        "results": results,
        "setup": scenario.in_a_line(results, shared, data_nodes),
        "rankings": [verdict(results, by) for by in criteria(results)],
        "choices": {
            "rank": {by: tables.heading(by) for by in criteria(results)},
            "point": dict(zip(titles, titles, strict=True)),
            "cost": {cost: PROGRESS[cost].label for cost in data["curves"]},
            "key": {key: results.keys[key].label for key in data["sweeps"]},
            "front": {cost: tables.heading(cost) for cost in data["fronts"]},
            "phase": {phase: phase for phase in data["times"]},
        },
        "colours": colours,
        "is_dark": is_dark,
        "verdicts": VERDICTS,
        "notes": notes(results),
        "broken": [(results.title(run), run) for _, run in broken.iterrows()],
        "shared": shared,
        "source": scenario.source(results),
        "data": data,
    }


def _charts(results: Results) -> dict[str, Any]:
    swept, points = varying(results), results.winners()
    sweeps = {
        key: {
            "panelAt": numbered(points, [other for other in swept if other != key]).tolist(),
            "charts": {by: charts.lines(against_key(results, key, by)) for by in criteria(results)},
        }
        for key in swept
    }
    costs = dict.fromkeys(
        ["time_s", "payload_bits", results.leading_energy, "energy_j", "progress"]
    )
    curves = learning_curves(results, [*costs], None, _POINTS_ON_A_CURVE) if results.score else []
    has_queries = inference_criterion(results) is not None
    return {
        "sweeps": sweeps,
        "curves": dict(zip(costs, map(charts.lines, curves), strict=False)),
        "fronts": charts.fronts(results, results.summary()),
        "latencies": charts.lines(latency_distributions(results)) if has_queries else None,
        "times": charts.times(results),
        "causes": [*charts.CAUSE_COLOURS.items()],
    }
