"""FedAvg in Flower's simulation, on Ray."""

import json
import os
import socket
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from flwr.client import NumPyClient
from flwr.common import ndarrays_to_parameters
from flwr.server import ServerConfig
from flwr.server.strategy import FedAvg
from flwr.simulation import start_simulation
from torch import nn

from benchmarks.suites.training import torch_parts as parts
from benchmarks.suites.training.torch_parts import Samples
from benchmarks.suites.training.workload import Scorings, Workload


@cache
def _held(fields: str) -> tuple[Workload, nn.Module, list[Samples], Samples]:
    """What a process loads once, however many clients it plays."""
    workload = Workload(**json.loads(fields))
    return workload, parts.build(workload), *parts.load(workload)


def _get(model: nn.Module) -> list[np.ndarray]:
    return [tensor.numpy() for tensor in parts.floats(model)]


def _set(model: nn.Module, arrays: list[np.ndarray]) -> None:
    torch._foreach_copy_(parts.floats(model), [torch.from_numpy(array) for array in arrays])


class Client(NumPyClient):
    def __init__(self, fields: str, threads: int, number: int) -> None:
        torch.set_num_threads(threads)
        self.workload, self.model, shards, _ = _held(fields)
        self.shard = shards[number]

    def fit(self, parameters: list[np.ndarray], config: Any) -> tuple[list[np.ndarray], int, dict]:
        _set(self.model, parameters)
        optimizer = parts.optimizer(self.workload, self.model.parameters())
        parts.epoch(self.model, optimizer, self.shard, self.workload.batch_size)
        return _get(self.model), len(self.shard[1]), {}


def _keep_ray_local() -> None:
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        raise RuntimeError("Ray listens on every interface, so it runs only where `lo` is all")
    # Otherwise Ray finds its own address by routing to a public one.
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"
    from ray._private.node import Node

    # This server asks for cloud metadata even with usage reports and the dashboard off.
    Node.start_api_server = lambda *_, **__: None


def run(actors: int, threads: int, **fields: Any) -> dict[str, float]:
    _keep_ray_local()
    key, scorings = json.dumps(fields), Scorings()
    workload, model, _, test = _held(key)

    def score(round: int, parameters: list[np.ndarray], config: Any) -> None:
        _set(model, parameters)
        scorings.add(*parts.score(model, test))

    def client(context: Any) -> Any:
        return Client(key, threads, int(context.node_config["partition-id"])).to_client()

    strategy = FedAvg(
        fraction_evaluate=0,
        accept_failures=False,
        evaluate_fn=score,
        initial_parameters=ndarrays_to_parameters(_get(model)),
    )
    start_simulation(
        client_fn=client,
        num_clients=workload.nodes,
        client_resources={"num_cpus": threads},
        config=ServerConfig(workload.rounds),
        strategy=strategy,
        ray_init_args={
            "num_cpus": actors * threads,
            "include_dashboard": False,
            "_temp_dir": str(Path.cwd()),
        },
    )
    return scorings.figures(workload.rounds)
