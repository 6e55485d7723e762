"""Times what a sweep costs for each run, beyond its trainings."""

from benchmarks.suites.features.families import Block, learning
from benchmarks.suites.features.timing import run, seconds


def capacities(points: int) -> Block:
    """Four schemes and two seeds at each capacity: eight replays a point."""
    scenario = learning(large=False) | {"schemes": ["inl", "fl", "sl", "dsgd"]}
    scenario["train"] |= {"rounds": 4, "lr": 0.02}
    span = {"from": "50 kbps", "to": "2 Gbps", "points": points, "scale": "log"}
    sweep = {"network.link.capacity": span, "seed": [0, 1]}
    return scenario | {"target": {"metric": "accuracy", "value": 0.6}, "sweep": sweep}


def by_points(points: int) -> dict[str, float]:
    """`cached` is the same call again, which finds every run done."""
    run(capacities(2), "out", **{"network.link.latency": "1 s"})
    return {name: seconds(run, capacities(points), "out") for name in ("seconds", "cached")}
