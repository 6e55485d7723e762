"""What a training holds in memory, estimated before it starts.

There are two figures. The least counts only arrays that must all exist at once, so a run that it
refuses cannot fit. The likely peak adds working copies, and decides how many workers run at once.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from netsim import learning
from netsim.errors import count
from netsim.learning.data import Data
from netsim.learning.model_size import Size, dense_size, encoder_size
from netsim.learning.settings import ModelSettings
from netsim.memory import limit_bytes, require_memory
from netsim.schemes import Scheme
from netsim.schemes.gossip import Gossip
from netsim.schemes.inl import Inl
from netsim.schemes.local import Local
from netsim.schemes.raw import Raw
from netsim.schemes.split import Split
from netsim.units import readable
from netsim.usercode import Code

if TYPE_CHECKING:
    from netsim.study.trial import Trial

_VALUE_BYTES = 4
_PROCESS_BYTES = 500e6
"""Python with torch and numba loaded."""

_likely_bytes: dict[str, float] = {}
"""Of each run that has been checked, by its id."""


@dataclass(frozen=True)
class Need:
    weights: int
    """Of one whole model."""
    least_bytes: int
    likely_bytes: float


def check(trial: Trial, data: Data) -> list[str]:
    """Refuse a training that cannot fit, and give a note on one that may not."""
    needed, nodes = need(trial.scheme, data, trial.topology.data_nodes), len(data.train_shares)
    what = f"{trial.scheme.name} on {count(nodes, 'data node')}"
    require_memory(
        needed.least_bytes,
        f"{what}, with its data and a model of {needed.weights:,} weights,",
        "use a narrower model, smaller batches or fewer nodes",
        ("model",),
    )
    _likely_bytes[trial.run_id] = needed.likely_bytes
    if needed.likely_bytes <= (limit := limit_bytes()):
        return []
    return [
        f"{what} may run out of memory: it could take {readable(needed.likely_bytes, 'B')}, and "
        f"there is {readable(limit, 'B')}"
    ]


def workers_that_fit(trials: Iterable[Trial]) -> int:
    """How many of the largest of `trials` can run beside each other and this process."""
    peaks_bytes = (_likely_bytes.get(trial.run_id, 0) for trial in trials)
    return max(1, int((limit_bytes() - _PROCESS_BYTES) // max([_PROCESS_BYTES, *peaks_bytes])))


def need(scheme: Scheme, data: Data, nodes: tuple[str, ...]) -> Need:
    size, train = _model_size(scheme, data, nodes), scheme.train
    adaptive = train.optimizer != "sgd"
    states = adaptive + bool(train.optimizer.startswith("adam") or train.momentum)
    learners, holders = _learners_and_holders(scheme, len(nodes))
    # In the layout `views`, or with a shared data set, several views can be one array.
    arrays = {id(view): view for samples in (data.train, data.test) for view in samples.views}
    data_bytes = sum(view.nbytes for view in arrays.values())
    batch = min(train.batch_size, max(map(len, data.train_shares)))

    # Besides the learners' weights and states there are the initial weights, and a gradient.
    least = size.weights * (learners * (1 + states) + 1) + batch * size.activations
    working = size.weights * (4 * holders + 6) + 8 * batch * size.activations
    scored = len(data.test) * (holders * ((data.classes or 1) + 3))
    scored += min(len(data.test), 2**17 // data.test.views[0][0].size + 16) * 2 * size.activations
    copies = 3 if isinstance(scheme, Raw) else 1.5
    return Need(
        size.weights,
        data_bytes + _VALUE_BYTES * least,
        _PROCESS_BYTES + copies * data_bytes + _VALUE_BYTES * float(least + working + scored),
    )


def _learners_and_holders(scheme: Scheme, nodes: int) -> tuple[int, int]:
    """How many whole models are surely in training at once, and how many may be held at once."""
    if isinstance(scheme, Inl | Raw):
        return 1, 1
    if isinstance(scheme, Gossip | Local):
        return nodes, nodes
    if isinstance(scheme, Split):
        return 1, nodes
    return 1, getattr(scheme, "clients_per_round", None) or nodes


def _model_size(scheme: Scheme, data: Data, nodes: tuple[str, ...]) -> Size:
    """Of the encoders and the decoder that make one prediction."""
    outputs = data.classes or data.train.labels.shape[1]
    models, views = [scheme.model] * len(data.train.views), data.train.views
    if isinstance(scheme, Inl):
        models = [scheme.encoders.get(node, scheme.model) for node in nodes]
    elif data.layout == "views" and not isinstance(scheme, Raw):
        models, views = models[:1], (min(views, key=lambda view: view.size),)
    encoders = [_encoder(m, view.shape[1:], outputs) for m, view in zip(models, views, strict=True)]
    size, widths = sum((size for size, _ in encoders), Size()), [width for _, width in encoders]
    # Where INL's relays fuse, its hub sees fewer latents than there are.
    fused = isinstance(scheme, Inl) and scheme.graph != "star"
    inputs = min(widths) if fused else sum(widths)
    return size + dense_size([inputs, *scheme.model.decoder_hidden, outputs])


@cache
def _encoder(model: ModelSettings, shape: tuple[int, ...], outputs: int) -> tuple[Size, int]:
    if not isinstance(model.kind, Code):
        return encoder_size(model, shape)
    module = learning.encoder(model, shape, outputs, seed=0, view=0)
    return Size(sum(parameter.numel() for parameter in module.parameters())), 1
