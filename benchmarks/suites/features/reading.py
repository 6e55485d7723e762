"""Times what is done with a study: check, load, summary, figure, report, explain and size."""

import netsim
from benchmarks.suites.features.families import Block, learning
from benchmarks.suites.features.sweeps import capacities
from benchmarks.suites.features.timing import command_s, run, saved, seconds, with_total

_VARY, _REQUIRE = "network.link.capacity", "time_s <= 2 s"


def _study(large: bool) -> Block:
    return capacities(75 if large else 2)


def _prepare(large: bool) -> Block:
    """Leaves a sweep in `many` and a long run in `long`; gives a scenario to size."""
    run(sweep := _study(large), "many")
    talkative = learning(large=False) | {"schemes": ["inl"]}
    talkative["network"]["topology"]["nodes"] = 16
    talkative["train"] = {"rounds": 3 if large else 1, "batch_size": 2 if large else 24}
    run(talkative, "long")
    latencies = {"from": "1 ms", "to": "9 ms", "step": "2 ms"} if large else ["1 ms"]
    return sweep | {"sweep": {"network.link.latency": latencies, "seed": [0, 1]}}


def by_command(large: bool) -> dict[str, float]:
    scenario = saved(_prepare(large), "sized.json")
    sizing = ["--vary", _VARY, "--require", _REQUIRE, "--out", "many"]
    commands = {
        "help": ["--help"],
        "check": ["check", saved(_study(large))],
        "report": ["report", "many"],
        "explain all": ["explain", "many"],
        "explain one": ["explain", "long"],
        "size": ["size", scenario, *sizing],
    }
    return with_total({name: command_s(*arguments) for name, arguments in commands.items()})


def by_python(large: bool) -> dict[str, float]:
    from netsim.results.explain import explain
    from netsim.results.report import write_report

    scenario = _prepare(large)
    calls = {
        "load": lambda: netsim.load("many").metrics,
        "summary": lambda: (netsim.load("many").summary(), netsim.load("many").answer()),
        "figure": lambda: netsim.load("many").plot().savefig("figure.pdf"),
        "report": lambda: write_report(netsim.load("many")),
        "explain all": lambda: explain(netsim.load("many")),
        "explain one": lambda: explain(netsim.load("long")),
        "size": lambda: netsim.size(scenario, _VARY, _REQUIRE, "many", workers=1, quiet=True),
    }
    return with_total({name: seconds(call) for name, call in calls.items()})
