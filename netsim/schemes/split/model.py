"""A whole model cut between the clients and the hub."""

import math
from collections import OrderedDict
from collections.abc import Mapping
from copy import deepcopy
from functools import partial
from itertools import pairwise
from typing import Any, cast

from torch import Tensor, nn

from netsim.errors import InputError, count
from netsim.learning.codecs import Coder
from netsim.learning.evaluation import pipeline
from netsim.learning.evaluation.judge import Judge, Score, States
from netsim.learning.evaluation.task import Prediction
from netsim.learning.models import build
from netsim.learning.models.layers import Fusion
from netsim.learning.models.net import Net
from netsim.learning.problem import Problem
from netsim.learning.training.thread_pool import ParallelMap
from netsim.schemes.split.state import SplitState


class _Rest(Fusion):
    """The rest of each encoder, on the activations that came side by side, and the decoder."""

    def __init__(self, whole: Fusion, cut: int, end: int, shapes: list[tuple[int, ...]]) -> None:
        encoders = [_blocks(encoder, cut) for encoder in whole.encoders]
        super().__init__(encoders, _blocks(whole.decoder, 0, end))
        self._shapes = shapes

    def chains(self) -> list[nn.Module] | None:
        if len(self.encoders) == 1 and len(self._shapes[0]) == 1:
            return super().chains()
        return None if any(self.encoders) else [nn.Sequential(), self.decoder]

    def forward(self, *activations: Tensor) -> Tensor:
        pieces = activations[0].split([math.prod(shape) for shape in self._shapes], 1)
        shaped = zip(pieces, self._shapes, strict=True)
        return super().forward(*(piece.unflatten(1, shape) for piece, shape in shaped))


def _blocks(blocks: nn.Module, start: int, end: int | None = None) -> nn.Sequential:
    """A slice that keeps the blocks' names, so that the parts' weights load into the whole."""
    return nn.Sequential(OrderedDict(list(blocks._modules.items())[start:end]))  # type: ignore[arg-type]


class SplitModel(Judge):
    """The client's `front`, the hub's `middle` and, if U-shaped, the client's `back`.

    `cut` counts the blocks in front; None cuts at the latents.
    """

    def __init__(
        self, problem: Problem, cut: int | None, u_shaped: bool, coders: dict[str, Coder]
    ) -> None:
        super().__init__(problem)
        self._whole = problem.whole_net()
        whole, shapes = cast(Fusion, self._whole.module), self._whole.shapes
        depth = len(whole.encoders[0]._modules)
        blocks = depth + len(whole.decoder)
        given = cut is not None
        cut = depth if cut is None else cut
        end = blocks - 1 if u_shaped else blocks
        if not (cut < end and depth <= end):
            kept = " and, U-shaped, the last" if u_shaped else ""
            raise InputError(
                f"the client would run {cut} of the model's {count(blocks, 'block')}{kept}, which "
                f"leaves the hub none. {'Set a lower `cut`, or give' if cut > 1 else 'Give'} the "
                "model more blocks: a dense layer is one, and so is a whole module of yours that "
                "is not a plain nn.Sequential",
                ("cut",) if given else ("u_shaped" if u_shaped else "kind",),
            )
        encoders = [_blocks(encoder, 0, cut) for encoder in whole.encoders]
        trunk = _blocks(whole.decoder, 0, max(cut - depth, 0))
        front = Net(Fusion(encoders, trunk, whole.view_dropout), shapes)
        if cut <= depth:
            pairs = zip(encoders, shapes, strict=True)
            at_cut = [build.output_shape(encoder, tuple(shape)) for encoder, shape in pairs]
            rest: Fusion = _Rest(whole, cut, end - depth, at_cut)
        else:
            rest = Fusion([nn.Sequential()], _blocks(whole.decoder, cut - depth, end - depth))
        self.nets = {"front": front, "middle": Net(rest, [front.output_shape], upstream=1)}
        if u_shaped:
            back = Fusion([nn.Sequential()], _blocks(whole.decoder, end - depth))
            self.nets["back"] = Net(back, [self.nets["middle"].output_shape], upstream=1)
        self.client_parts = [part for part in self.nets if part != "middle"]
        weights = {part: net.initial for part, net in self.nets.items()}
        self.holders, self.start = 2, {problem.hub: SplitState(weights, coders)}

    def _joined(self, states: States) -> SplitState:
        return SplitState(
            {part: held for state in states.values() for part, held in state.weights.items()},
            {part: coder for state in states.values() for part, coder in state.coders.items()},
        )

    def score(self, states: States, parallel_map: ParallelMap) -> Score:
        state, bits = self._joined(states), {}

        def predict(node: str, parallel_map: ParallelMap) -> Prediction:
            flow = self.views_of(node)
            bits[node] = 0
            *senders, (last, _) = self.nets.items()
            for part, net in senders:
                output = self.outputs(net, state.weights[part], flow, node, parallel_map)
                sent = self.coded(state.coders[part], output, node, part)
                flow, bits[node] = [sent.value], bits[node] + sent.bits
            return self.predicted(self.nets[last], state.weights[last], flow, node, parallel_map)

        score = self.one_model(predict, parallel_map)
        # The hub already has the predictions to pool, unless the clients run the last layer.
        pooled = score.metrics.get("inference_bits", 0) if "back" in self.nets else 0
        pooling = self.problem.data.layout == "views"
        sent = sum(own for node, own in bits.items() if not (pooling and node in self.cut_off))
        score.metrics["inference_bits"] = sent / len(self.problem.task.labels) + pooled
        return score

    def modules(self, states: States) -> dict[str, nn.Module]:
        weights, whole = self._joined(states).weights, self._whole.holding(self._whole.initial)
        parts = [net.holding(weights[part]).state_dict() for part, net in self.nets.items()]
        whole.load_state_dict({name: held for part in parts for name, held in part.items()})
        return {self.problem.hub: whole}

    def deploy(self, modules: Mapping[str, Any]) -> list[pipeline.Step]:
        """A client runs the front on the views that it has or gathers, and the cut is crossed."""
        problem, hub = self.problem, self.problem.hub
        parts: dict[str, Any] = {part: net.holding(net.initial) for part, net in self.nets.items()}
        for module in parts.values():
            module.load_state_dict(modules[hub].state_dict(), strict=False)

        def answer(client: str, feeds: list[pipeline.Feed]) -> pipeline.Step:
            node, run = client, parts["front"].masked
            for sender, part in pairwise(parts):
                coder = deepcopy(self.start[hub].coders[sender])
                feeds = [pipeline.Feed(pipeline.Step(node, feeds, run), coder)]
                node, run = (
                    hub if part == "middle" else client,
                    partial(pipeline.apply, parts[part]),
                )
            return pipeline.answering(problem, node, feeds, run)

        if problem.data.layout == "views":
            return [pipeline.each_on_its_view(problem, answer)]
        return [
            pipeline.at_hub(
                problem, [answer(problem.nodes[turn], pipeline.readings(problem, turn))]
            )
            for turn in pipeline.turns(problem)
        ]
