"""A model at the hub that is fed the readings themselves."""

from collections.abc import Sequence

import torch
from torch import Tensor

from netsim.learning.codecs import Codec, Float32
from netsim.learning.judge import HubModel, Score, Spread, States
from netsim.learning.payload import Encoded
from netsim.learning.problem import Problem
from netsim.learning.shard import Shard

Upload = tuple[Sequence[Tensor], Tensor | None]
"""Views, and their labels unless another node sends those."""


class CentralModel(HubModel):
    """The hub has every view, in its native encoding or as `codec` delivers it, and fuses them."""

    def __init__(self, problem: Problem, codec: Codec) -> None:
        super().__init__(problem, problem.whole_net(slice(None)))
        self._codec = codec
        self._test = [self.readings(view, at) for at, view in enumerate(problem.test_views)]

    def readings(self, rows: Tensor, view: int) -> Encoded:
        if type(self._codec) is Float32:
            return Encoded(rows, len(rows) * self.problem.data.native_bits[view])
        return self.coded(self._codec.coder(), rows, "view", str(view), adapt=True)

    def gather(self, uploads: Sequence[Upload]) -> Shard:
        """The nodes' uploads, in node order, as the hub's training set."""
        labels = torch.cat([labels for _, labels in uploads if labels is not None])
        held = [views for views, _ in uploads]
        if self.problem.data.layout == "views":
            return self.problem.aligned_shard([view for (view,) in held], labels)
        return self.problem.aligned_shard([*map(torch.cat, zip(*held, strict=True))], labels)

    def score(self, states: States, spread: Spread) -> Score:
        hub, task = self.problem.hub, self.problem.task
        views = [view.value for view in self._test]
        score = self.all_nodes(task.predict(self.outputs(self.net, states[hub], views, hub)))
        score.metrics["inference_bits"] = sum(view.bits for view in self._test) / len(task.labels)
        return score
