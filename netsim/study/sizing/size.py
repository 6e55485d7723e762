"""`netsim size`: sets up a search for each scheme and sweep point, and runs what they ask for."""

import os
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from netsim.errors import InputError, SimulationError
from netsim.learning.data.sources import forget_folders
from netsim.scenario.points import experiments
from netsim.scenario.reader import read_text
from netsim.scenario.source import Overrides, ScenarioLike, Source, load_source
from netsim.scenario.sweep import MAX_POINTS, Choice, describe
from netsim.scenario.tree import Tree, dotted, split_key
from netsim.study.cache import Cache
from netsim.study.execution.progress import ProgressDisplay
from netsim.study.execution.session import Session
from netsim.study.output.published_files import refuse_foreign_files
from netsim.study.output.publisher import Publisher
from netsim.study.sizing.requirement import (
    Requirement,
    misses_allowed,
    repeats_needed,
)
from netsim.study.sizing.search import Probes, Search, plan_of
from netsim.study.sizing.values import legal_values, listed_values
from netsim.study.trials.trial import forget_topologies

if TYPE_CHECKING:
    import pandas as pd

_SEEDS = ("seed", "seeds.learning", "seeds.placement", "seeds.fading")
_PILOTS = 3


def size(
    scenario: ScenarioLike,
    vary: str,
    require: str | Sequence[str],
    out: str | os.PathLike[str] | None = None,
    *,
    values: Any = None,
    placements: int | None = None,
    coverage: float = 0.9,
    confidence: float = 0.95,
    set: Overrides = (),
    workers: int | None = None,
    scheduler: str | None = None,
    quiet: bool = False,
) -> "pd.DataFrame":
    """The least value of the key `vary` that meets `require`, for each scheme and sweep point.

    Args:
        vary: a dotted key, such as "network.radio.bandwidth".
        require: conditions on columns of `runs`, such as "on_time >= 0.99". All must hold.
        values: the values to choose among, written as in `sweep`. By default those that the
            scenario sweeps, or else all legal values of two figures.
        placements: how many random placements, each with its own channel, a value is tried on.
        coverage: the share of all placements in which the requirement must hold.
        confidence: how sure that must be.

    The other arguments are those of `run`. The frame has the swept keys, `scheme`, and `point`,
    which is those keys as text; the column `vary`, null where no value suffices; `least`, the same
    as text; `too_little`, the value below it, or else the highest; `met` of `placements`;
    `coverage`, the lower confidence bound on that share; and `runs`, how many the search took.
    """
    import pandas as pd

    texts = [require] if isinstance(require, str) else require
    requirements = [Requirement.read(part) for text in texts for part in text.split(" and ")]
    for name, share in (("coverage", coverage), ("confidence", confidence)):
        if not 0 < share < 1:
            raise InputError(f"found {share}, expected a share such as 0.9", place=f"--{name}")
    source = load_source(scenario, set)
    folder = Path("out", f"{source.name}-size") if out is None else Path(out).expanduser()
    cache = Cache(folder)
    refuse_foreign_files(cache, source.name)
    forget_topologies()
    forget_folders()
    vary = dotted(split_key(vary, Tree(vary, "--vary")))
    repeats, chosen = _repeats(source, placements, repeats_needed(coverage, confidence))
    searches = _searches(source, vary, values, repeats)
    pilots = [(search, search.middle, range(min(_PILOTS, len(repeats)))) for search in searches]
    display = ProgressDisplay(quiet)
    first = plan_of(source.name, pilots)
    for note in first.check(first.planned, cache):
        display.say(f"Note: {note}")

    with Session.open(cache, uuid.uuid4().hex, display, workers, scheduler) as session:
        _run_probes(session, pilots)
        _refuse_absent(requirements, searches)
        for search in searches:
            if not chosen and search.is_unvarying():
                search.repeats = repeats[:1]
            allowed = misses_allowed(len(search.repeats), coverage, confidence)
            search.start(requirements, allowed)
        while probes := [(each, *each.probe) for each in searches if each.probe]:
            _run_probes(session, probes)
            for search, *_ in probes:
                search.advance()
        # Other values were tried on the hardest placements only, so their means would mislead.
        answers = [(search, search.shown, range(len(search.repeats))) for search in searches]
        _run_probes(session, answers)
        publisher = Publisher(source, plan_of(source.name, answers), cache, folder, display.say)
        publisher.publish()
        publisher.renew_report()
    rows = [search.summary(vary, confidence) for search in searches]
    swept = dict.fromkeys(key for point, _ in rows for key in point)
    return pd.DataFrame([swept | point | answer for point, answer in rows])


def _run_probes(session: Session, probes: Probes) -> None:
    """Runs what all searches want to know next, side by side."""
    cells = [(s, (value, i)) for s, value, asked in probes for i in asked]
    cells = [(search, cell) for search, cell in cells if cell not in search.rows]
    plan = plan_of("", [(search, value, [i]) for search, (value, i) in cells])
    plan.check(plan.planned, session.cache)
    if failed := session.complete(plan, plan.planned):
        raise SimulationError(session.describe_failures(failed))
    for (search, cell), planned in zip(cells, plan.planned, strict=True):
        run = planned.run or planned.first_run
        search.rows[cell] = session.cache.outcome(run.id) or {}


def _refuse_absent(requirements: Sequence[Requirement], searches: Sequence[Search]) -> None:
    rows = [row for search in searches for row in search.rows.values() if row["status"] == "ok"]
    for requirement in requirements:
        needed = "target_value" if "to_target" in requirement.column else requirement.column
        if rows and all(row.get(needed) is None for row in rows):
            message = f"this scenario's runs have no {requirement.column}"
            raise InputError(f"{message}; is `target` or `inference` missing?", place="--require")


def _repeats(source: Source, placements: int | None, needed: int) -> tuple[list[Choice], bool]:
    """The repeats that a value is tried on, and whether the user chose them."""
    swept = {key: tree for key in _SEEDS if (tree := source.tree.get("sweep", key)) and tree.value}
    if placements is None and len(swept) > 1:
        message = "sweeps several seeds, whose runs are not independent; give --placements"
        raise source.tree.value["sweep"].error(message, ("sweep",))
    if placements is None and swept:
        return listed_values(*swept.popitem()), True
    number = needed if placements is None else placements
    if type(number) is not int or not 1 <= number <= MAX_POINTS:
        message = f"{number!r} placements are asked for; expected 1 to {MAX_POINTS:,}"
        raise InputError(message, place="--coverage" if placements is None else "--placements")
    keys = (("seeds", "placement"), ("seeds", "fading"))
    return [
        Choice("seeds.placement", i, str(i), tuple((key, Tree(i)) for key in keys))
        for i in range(number)
    ], placements is not None


def _searches(source: Source, vary: str, values: Any, repeats: list[Choice]) -> list[Search]:
    if vary in _SEEDS:
        raise InputError("a seed is not a size; vary a key such as a capacity", place="--vary")
    if values is None:
        tree = source.tree.get("sweep", vary)
    else:
        tree = (
            read_text(values, "--values") if isinstance(values, str) else Tree.of(values, "values")
        )
    given = listed_values(vary, tree) if tree and tree.value is not None else None
    # Whatever else sets these keys would undo the search.
    taken = {vary, *(dotted(key) for key, _ in repeats[0].assignments)}
    overrides = [(key, value) for key, value in source.overrides if dotted(key) not in taken]
    sweep = (source.tree.get("sweep") or Tree(None)).without(vary, *_SEEDS)
    source = Source(source.name, source.tree.put(("sweep",), sweep), overrides)
    searches, by_point = [], {}
    for experiment in experiments(source):
        if not experiment.is_reached_by(vary):
            continue
        if (point := describe(experiment.choices)) not in by_point:
            by_point[point] = legal_values(experiment, vary, given)
        searches.append(Search(experiment, by_point[point], repeats))
    return searches
