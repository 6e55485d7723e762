"""Times a family of features."""

from benchmarks.suites.features.families import FAMILIES
from benchmarks.suites.features.timing import command_s, run, saved, seconds, with_total


def by_command(family: str, large: bool) -> dict[str, float]:
    """All its features in one `netsim run`, with the default workers."""
    scenario = saved(FAMILIES[family](large).swept())
    if not large:
        command_s("run", scenario, "--out", "warm-up")  # compiles the loops, if nothing has yet
    return {"seconds": command_s("run", scenario)}


def by_python(family: str, large: bool) -> dict[str, float]:
    """Each feature by itself, in a process that has already loaded the libraries."""
    timed = FAMILIES[family](large)
    run(FAMILIES["hub-schemes"](False).scenario, "warm-up", mode="coupled")
    run(FAMILIES["hub-schemes"](False).scenario, "warm-up")
    features = timed.features.items()
    return with_total({name: seconds(run, timed.scenario, name, **keys) for name, keys in features})
