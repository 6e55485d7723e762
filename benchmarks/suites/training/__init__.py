"""Seconds for a steady round of training: netsim beside pfl, Flower and plain PyTorch loops."""

import os
import subprocess
import sys
from dataclasses import asdict, replace
from functools import cache

from benchmarks.harness import Case, Contender, Faster, Group
from benchmarks.suites.training import data
from benchmarks.suites.training.workload import Workload

CORES = len(os.sched_getaffinity(0))
THREADS = [{"threads": count} for count in sorted({1, CORES})]
PER_ROUND = "seconds a round"

MANY = Workload(nodes=1000, samples=60, batch_size=10, rounds=2)
SMALL = Workload()
WIDE = Workload(widths=(400, 100), rounds=2)
CNN = Workload(nodes=40, samples=320, channels=(16, 32), lr=0.05, rounds=2)
GOSSIP = Workload(test_samples=1000, edge_share=0.6, rounds=2)
SPLIT = Workload(nodes=4, samples=3200, widths=(64, 16), lr=0.05, rounds=3)


@cache
def _no_gpu() -> str | None:
    probe = [sys.executable, "-c", "import torch; exit(not torch.cuda.is_available())"]
    return "torch finds no GPU" if subprocess.run(probe, check=False).returncode else None


def _contender(name: str, module: str, workload: Workload, **more) -> Contender:
    def obstacle() -> str | None:
        return data.obstacle() or (_no_gpu() if workload.device == "cuda" else None)

    return Contender(name, f"{__name__}.{module}:run", asdict(workload), obstacle=obstacle, **more)


def netsim(workload: Workload) -> Contender:
    return _contender("netsim", "with_netsim", workload)


def plain(workload: Workload) -> Contender:
    return _contender("plain", "plain", workload, settings=THREADS)


def case(name: str, title: str, workload: Workload, times: float, *peers, repeats=3) -> Case:
    rivals = [peer(workload) for peer in (plain, *peers)]
    target = Faster(times, [rival.name for rival in rivals])
    return Case(name, title, [netsim(workload), *rivals], [target], repeats)


GROUPS = [
    Group(
        "fedavg",
        [
            case("many", "1,000 x 60, batch 10, MLP 784-64-10", MANY, 5),
            case("small", "100 x 600, MLP 784-64-10", SMALL, 3),
            case("wide", "100 x 600, MLP 784-400-100-10", WIDE, 2),
            case("cnn", "40 x 320, CNN", CNN, 2),
        ],
        PER_ROUND,
    ),
    Group(
        "variants",
        [
            case("adam", "Adam", replace(SMALL, optimizer="adam", lr=1e-3), 3),
            case("rmsprop", "RMSProp", replace(SMALL, optimizer="rmsprop", lr=1e-3), 3),
            case("unequal", "unequal shards", replace(SMALL, unequal=True), 3),
            case("batch-norm", "batch norm", replace(SMALL, batch_norm=True), 3),
            case("dropout", "dropout", replace(SMALL, dropout=0.3), 3),
            case("dsgd", "D-SGD", replace(GOSSIP, scheme="dsgd"), 3),
            case("gatta", "GATTA", replace(GOSSIP, scheme="gatta"), 3),
            case("inl", "INL", replace(SPLIT, scheme="inl"), 1),
            case("sl", "SL", replace(SPLIT, scheme="sl"), 1),
        ],
        PER_ROUND,
    ),
]
