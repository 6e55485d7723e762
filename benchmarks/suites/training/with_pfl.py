"""FedAvg in pfl, in one process or in its own distributed mode."""

import json
import os
import subprocess
import sys
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy

from benchmarks.suites.training import torch_parts as parts
from benchmarks.suites.training.workload import Scorings, Workload

ADDRESS = "127.0.0.1:29500"
"""Always free, since pfl runs in a network namespace of its own."""


class Objective(nn.Module):
    """A model with the two methods that pfl asks for."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def loss(self, x: Tensor, y: Tensor) -> Tensor:
        return cross_entropy(self.model(x), y)

    def metrics(self, x: Tensor, y: Tensor) -> dict[str, Any]:
        """pfl scores every client in the first round, which is no part of the workload."""
        return {}


def run(processes: int, threads: int, **fields: Any) -> dict[str, float]:
    os.environ["PFL_PYTORCH_DEVICE"] = "cpu"
    if processes > 1:
        os.environ["PFL_WORKER_ADDRESSES"] = ",".join([ADDRESS] * processes)
        os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    for rank in range(1, processes):
        arguments = json.dumps({"rank": rank, "threads": threads, **fields})
        child = ["benchmarks.harness.child", f"{__name__}:work", arguments, os.devnull]
        subprocess.Popen([sys.executable, "-m", *child])
    return work(0, threads, **fields)


def work(rank: int, threads: int, **fields: Any) -> dict[str, float]:
    # pfl joins the other processes when it is imported.
    os.environ["PFL_WORKER_RANK"] = str(rank)
    from pfl.aggregate.simulate import SimulatedBackend
    from pfl.aggregate.weighting import WeightByDatapoints
    from pfl.algorithm import FederatedAveraging, NNAlgorithmParams
    from pfl.callback.base import TrainingProcessCallback
    from pfl.data import FederatedDataset, get_user_sampler
    from pfl.data.dataset import Dataset
    from pfl.hyperparam import NNTrainHyperParams
    from pfl.internal.ops.pytorch_ops import distributed
    from pfl.metrics import Metrics
    from pfl.model.pytorch import PyTorchModel

    workload, scorings = Workload(**fields), Scorings()
    torch.set_num_threads(threads)
    (shards, test), model = parts.load(workload), parts.build(workload)
    test_part = Dataset(test).get_worker_partition().raw_data

    class Scoring(TrainingProcessCallback):
        def after_central_iteration(self, *_: Any, **__: Any) -> tuple[bool, Metrics]:
            sums = torch.tensor(parts.score(model, test_part)) * len(test_part[1])
            scorings.add(*(distributed.all_reduce([sums])[0] / workload.test_samples).tolist())
            return False, Metrics()

    # Dealt out in turn by size, unequal shards load the processes evenly.
    by_size = sorted(range(workload.nodes), key=lambda client: len(shards[client][1]))
    clients = FederatedDataset(
        lambda client: Dataset(parts.shuffled(shards[client])),
        get_user_sampler("minimize_reuse", by_size),
    )
    FederatedAveraging().run(
        NNAlgorithmParams(
            central_num_iterations=workload.rounds,
            evaluation_frequency=workload.rounds,
            train_cohort_size=workload.nodes,
            val_cohort_size=None,
        ),
        SimulatedBackend(clients, None, [WeightByDatapoints()]),
        PyTorchModel(
            Objective(model),
            lambda parameters, lr: parts.optimizer(workload, parameters),
            torch.optim.SGD(model.parameters(), lr=1),
        ),
        NNTrainHyperParams(
            local_num_epochs=1,
            local_learning_rate=workload.lr,
            local_batch_size=workload.batch_size,
        ),
        callbacks=[Scoring()],
        send_metrics_to_platform=False,
    )
    return scorings.figures(workload.rounds)
