"""All that a scheme is given: the data, the model, how to train it, and who takes part."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
import torch
from torch import Tensor, nn

from netsim.errors import InputError, count
from netsim.learning import randomness
from netsim.learning.codecs import Codec, Coder
from netsim.learning.coding import BatchCoder, WeightCoder
from netsim.learning.data import Data
from netsim.learning.evaluation.grid import scored_steps
from netsim.learning.evaluation.task import Task
from netsim.learning.evaluation.tasks import make_task
from netsim.learning.mapped_tensor import as_tensor
from netsim.learning.models import build
from netsim.learning.models.layers import Fusion
from netsim.learning.models.net import Net
from netsim.learning.models.state import Constants, Part
from netsim.learning.participants import Participants
from netsim.learning.settings import ModelSettings, ScoringSettings, Target, TrainSettings
from netsim.learning.training.augmentation import Augmenter, Change, changes_for
from netsim.learning.training.host import Host
from netsim.learning.training.learner import Learner
from netsim.learning.training.shard import Shard
from netsim.streams import generator

_EXAMPLES = 8


@dataclass(frozen=True, kw_only=True)
class Problem(Participants):
    """What a scheme's `team` is given. Its methods make the models, learners and coders."""

    data: Data
    model: ModelSettings
    train: TrainSettings
    scoring: ScoringSettings
    host: Host = field(default_factory=Host)
    target: Target | None = None
    constants: Constants = field(default_factory=Constants)

    @cached_property
    def task(self) -> Task:
        return make_task(self.data, self.train, self.target)

    @cached_property
    def augmentation(self) -> list[Change]:
        """What `train.augment` does to a batch."""
        return changes_for(self.train.augment, self.data)

    @cached_property
    def augmenters(self) -> dict[str, Augmenter]:
        """By node, so that one which asks for its shard again goes on with its stream."""
        names = self.nodes if self.augmentation else ()
        return {name: Augmenter(self.augmentation, self.seed, name) for name in names}

    @cached_property
    def _index(self) -> dict[str, int]:
        return {node: index for index, node in enumerate(self.nodes)}

    @cached_property
    def train_views(self) -> list[Tensor]:
        return [as_tensor(view) for view in self.data.train.views]

    @cached_property
    def test_views(self) -> list[Tensor]:
        return [as_tensor(view) for view in self.data.test.views]

    @cached_property
    def labels(self) -> Tensor:
        return as_tensor(self.data.train.labels)

    def seen_by(self, node: str) -> slice:
        """The views that `node` holds in this layout."""
        index = self._index[node]
        return slice(index, index + 1) if self.data.layout == "views" else slice(None)

    def samples(self, node: str) -> int:
        """How many training samples `node` holds."""
        return len(self.data.train_shares[self._index[node]])

    def shard(self, node: str) -> Shard:
        """What `node` holds in this layout."""
        rows = self.data.train_shares[self._index[node]]
        views, augmenter = self.train_views[self.seen_by(node)], self.augmenters.get(node)
        return Shard(views, self.labels, rows, self.task, self.train, self.seed, node, augmenter)

    def aligned_shard(self, views: Sequence[Tensor], labels: Tensor) -> Shard:
        """All of `views` and `labels`, in the order that all aligned shards share."""
        rows, name, changes = np.arange(len(labels)), self.hub, self.augmentation
        augmenter = Augmenter(changes, self.seed, name) if changes else None
        return Shard(views, labels, rows, self.task, self.train, self.seed, name, augmenter)

    def examples(self, views: slice = slice(None)) -> list[Tensor]:
        """A few training samples of each of `views`, to try a model on."""
        rows = torch.linspace(0, len(self.labels) - 1, _EXAMPLES).long()
        return [view.index_select(0, rows) for view in self.train_views[views]]

    def encoder(
        self, model: ModelSettings, example: Tensor, view: int, bare_width: int | None = None
    ) -> build.Encoder:
        """`build.encoder`, for this task, seed and data."""
        outputs, data = self.task.outputs, self.data
        return build.encoder(
            model, example, outputs, self.seed, view, bare_width, data.tokens, data.task
        )

    def example_of(self, shape: tuple[int, ...]) -> Tensor:
        """Those of the first view of this `shape`."""
        return next(each for each in self.examples() if each.shape[1:] == shape)

    def whole_net(self, views: slice | None = None) -> Net:
        """An encoder for each of `views`, by default those that a node sees, and a decoder."""
        examples, outputs = self.examples(views or self.seen_by(self.nodes[0])), self.task.outputs
        encoders = [self.encoder(self.model, each, view) for view, each in enumerate(examples)]
        widths = [encoder.width for encoder in encoders]
        if self.data.task == "next-token" and self.model.decoder == "dense":
            raise InputError(
                "would see the tokens that are to be predicted; set it to none",
                ("model", "decoder"),
            )
        if self.model.decoder == "dense":
            decoder = build.decoder(self.model, widths, outputs, self.seed)
        elif len(widths) == 1 and self.task.fits(widths[0]):
            decoder = nn.Sequential()
        else:
            each = " for each token" if self.data.task == "next-token" else ""
            raise InputError(
                f"with no decoder, the model must take one view and give {outputs} values{each}; "
                f"found {count(len(widths), 'view')} and {count(sum(widths), 'value')}"
                + self._remedy_for(widths),
                ("model", "decoder"),
            )
        net = Net(Fusion(encoders, decoder, self.model.view_dropout), examples, self.constants)
        if not net.learns:
            raise InputError(
                "the model's output depends on no weight that requires gradients, so there is "
                "nothing to train",
                ("model", "kind"),
            )
        return net

    def _remedy_for(self, widths: list[int]) -> str:
        """For the two usual models that give half of the task's outputs."""
        if [2 * width for width in widths] != [self.task.outputs]:
            return ""
        if self.data.task == "regression" and self.task.outputs > len(self.data.label_scale):
            return "; if it gives means and no variances, set train.regression_loss: squared"
        if self.data.task == "classification" and widths == [1]:
            return "; for one logit z, return torch.cat([0 * z, z], 1), which has the same loss"
        return ""

    def learner(self, net: Net, *name: str | int, alternating: bool = False) -> Learner:
        """A learner at the initial weights; `name` picks its random stream."""
        return Learner(net, self.train, self.stream(*name), self.host, alternating)

    def stream(self, *name: str | int) -> Callable[[], torch.Generator]:
        """Makes the generator of the learner called `name`."""
        return partial(randomness.stream, self.seed, "learner", *name)

    def batch_coder(self, coder: Coder, *name: str) -> BatchCoder:
        """For activations or gradients; `name` picks its random stream."""
        return BatchCoder(coder, generator(self.seed, "codec", *name))

    def weight_coder(self, codec: Codec, part: Part, *name: str) -> WeightCoder:
        """For successive versions of `part` of a model; `name` picks its random stream."""
        return WeightCoder(codec, part, generator(self.seed, "codec", *name))

    def intervals(self, steps: int, round: int) -> list[tuple[float, slice]]:
        """A round of `steps` steps, cut at its scorings: the share done by each, and its steps."""
        every = self.scoring.every_steps or steps
        if every == "auto":
            cuts = scored_steps(steps, round, len(self.data.test.labels) / self.train.batch_size)
        else:
            cuts = [*range(every, steps, every), steps]
        return [(stop / steps, slice(start, stop)) for start, stop in pairwise([0, *cuts])]
