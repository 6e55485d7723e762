"""Modules as users write them. Each takes 64 values in [0, 1] or so, and gives 10 logits."""

import random
from collections import OrderedDict
from types import SimpleNamespace

import numpy as np
import torch
from torch import nn
from torch.nn import functional
from torch.nn.utils import parametrizations, parametrize, prune
from torch.utils.checkpoint import checkpoint

TRAINED = {}
"""By name: the function that makes the module, and where SL cuts it, if anywhere."""
REFUSED = {}
"""By name: the function, and words that the refusal must have."""


def trained(cut=None):
    return lambda make: TRAINED.setdefault(make.__name__, (make, cut))[0]


def refused(words):
    return lambda make: REFUSED.setdefault(make.__name__, (make, words))[0]


class Three(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.a, self.b, self.c = nn.Linear(inputs, 12), nn.Linear(12, 12), nn.Linear(12, 10)

    def forward(self, x):
        return self.c(self.b(self.a(x).tanh()).tanh())


def row(inputs):
    return nn.Sequential(
        nn.Linear(inputs, 12), nn.Tanh(), nn.Linear(12, 12), nn.Tanh(), nn.Linear(12, 10)
    )


@trained("a")
def hook_on_a_weight(inputs):
    net, mask = Three(inputs), torch.rand(12, inputs) < 0.5
    net.a.weight.register_hook(lambda gradient: gradient * mask)
    return net


@trained(1)
def hook_after_accumulation(inputs):
    def clip(weight):
        weight.grad.clamp_(-0.01, 0.01)

    net = row(inputs)
    for weight in net.parameters():
        weight.register_post_accumulate_grad_hook(clip)
    return net


@trained("b")
def forward_hook_that_closes_over_a_weight(inputs):
    net = Three(inputs)
    net.gain = nn.Parameter(torch.ones(12))
    net.a.register_forward_hook(lambda layer, given, output: output * net.gain)
    return net


@trained(2)
def hooks_on_a_sequence(inputs):
    net = row(inputs)
    net.register_forward_pre_hook(lambda layer, given: 2 * given[0])
    net.register_forward_hook(lambda layer, given, output: output / 3)
    return net


@trained("b")
def backward_hooks(inputs):
    net = Three(inputs)
    net.b.register_full_backward_hook(lambda layer, at_input, at_output: (-at_input[0],))
    net.c.register_full_backward_pre_hook(lambda layer, at_output: (at_output[0] / 2,))
    return net


@trained("a")
class HookOnAnActivation(Three):
    def forward(self, x):
        hidden = self.a(x)
        if hidden.requires_grad:
            hidden.register_hook(lambda gradient: gradient.sign() / 100)
        return self.c(self.b(hidden))


@trained(1)
def patched_forward(inputs):
    net = row(inputs)
    net[1].forward = torch.sin
    return net


@trained(1)
class OwnTrain(nn.Sequential):
    def __init__(self, inputs):
        layers = [nn.Linear(inputs, 12), nn.BatchNorm1d(12), nn.Linear(12, 12), nn.BatchNorm1d(12)]
        super().__init__(*layers, nn.Linear(12, 10))

    def train(self, mode=True):
        super().train(mode)
        self[1].eval().requires_grad_(False)
        return self


@trained("b")
class Tied(Three):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.again = nn.Linear(12, 12)
        self.again.weight = self.b.weight

    def forward(self, x):
        return self.c(self.b(self.again(self.a(x)).tanh()))


@trained("b")
def parametrized(inputs):
    class Symmetric(nn.Module):
        def forward(self, weight):
            return weight.triu() + weight.triu(1).T

    net = Three(inputs)
    parametrize.register_parametrization(net.b, "weight", Symmetric())
    parametrizations.orthogonal(net.c)
    return net


@trained("a")
def weight_and_spectral_norm(inputs):
    net = Three(inputs)
    parametrizations.spectral_norm(net.a), parametrizations.weight_norm(net.b)
    return net


@trained(2)
def older_norms_and_pruning(inputs):
    net = row(inputs)
    nn.utils.weight_norm(net[0]), nn.utils.spectral_norm(net[2])
    prune.l1_unstructured(net[4], "weight", 0.3)
    return net


@trained("a")
class Constrained(Three):
    def forward(self, x):
        with torch.no_grad():
            self.a.weight.clamp_(-0.1, 0.1)
        hidden = self.a(x)
        self.c.weight.data = torch.renorm(self.c.weight.data, 2, 0, 0.5)
        return self.c(self.b(hidden.relu_()))


@trained("cell")
class Recurrent(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.cell = nn.LSTM(8, 6, num_layers=2, bidirectional=True)
        self.more, self.head = nn.GRU(12, 6), nn.Linear(12, 10)

    def forward(self, x):
        steps, (last, _) = self.cell(x.view(-1, 8, 8).transpose(0, 1))
        return self.head(torch.cat([self.more(steps)[1][0], last[-1]], 1))


@trained("layers.0")
class MaskedAttention(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.layers = nn.ModuleList(
            nn.TransformerEncoderLayer(8, 2, 8, 0.0, batch_first=True) for _ in range(2)
        )
        self.register_buffer("causal", nn.Transformer.generate_square_subsequent_mask(8))
        self.head = nn.Linear(inputs, 10)

    def forward(self, x):
        hidden = x.view(-1, 8, 8)
        ignored = (hidden[:, :, 3] < 0) & (torch.arange(8) > 0)
        padding = torch.zeros(ignored.shape).masked_fill(ignored, -torch.inf)
        for layer in self.layers:
            hidden = layer(hidden, self.causal, padding)
        return self.head(hidden.reshape(x.size(0), -1))


@trained("a")
class SometimesUnused(Three):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.spare = nn.Parameter(torch.ones(3))

    def forward(self, x):
        hidden = self.a(x).tanh()
        return self.c(self.b(hidden) if len(x) > 8 else hidden)


@trained("b")
class TypedBuffers(Three):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.register_buffer("order", torch.randperm(inputs))
        self.register_buffer("large", torch.tensor(2**40 + 1))
        self.register_buffer("steps", torch.tensor(0))
        self.register_buffer("odd", torch.tensor(False))
        self.register_buffer("least", torch.full((2,), torch.inf))

    def forward(self, x):
        hidden = self.b(self.a(x[:, self.order]) * (self.large % 2))
        if self.training:
            self.steps += 1
            self.odd = ~self.odd
            self.least[0] = self.least[0].minimum(hidden.detach().min())
        return self.c(hidden * torch.where(self.odd, 1.0, 0.5) + 1 / (1 + self.steps))


@trained("a")
class NotPersistent(Three):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.register_buffer("mean", torch.ones(12), persistent=False)
        self.register_buffer("scale", torch.rand(12), persistent=False)

    def forward(self, x):
        hidden = self.a(x) * self.mean * self.scale
        if self.training:
            self.mean = 0.9 * self.mean + 0.1 * hidden.detach().abs().mean(0)
        return self.c(self.b(hidden))


@trained()
class RegrowsNowAndThen(Three):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.register_buffer("steps", torch.tensor(0))
        self.register_buffer("kept", torch.ones(12))

    def forward(self, x):
        self.steps += self.training
        if self.training and self.steps % 7 == 0:
            self.kept.copy_(self.a.bias.detach() > 0)
        return self.c(self.b(self.a(x) * self.kept))


@trained()
class Teacher(Three):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.slow = nn.Linear(inputs, 12).requires_grad_(False)

    def forward(self, x):
        if self.training:
            self.slow.weight.data.lerp_(self.a.weight.data, 0.2)
        return self.c(self.b(self.a(x) + self.slow(x)))


@trained(1)
def lazy(inputs):
    return nn.Sequential(nn.LazyLinear(12, bias=False), nn.LazyBatchNorm1d(), nn.LazyLinear(10))


@trained("table")
class SparseEmbedding(nn.Module):
    def __init__(self, inputs):
        super().__init__()
        self.table, self.head = nn.Embedding(9, 2, sparse=True), nn.Linear(2 * inputs, 10)

    def forward(self, x):
        return self.head(self.table((2 * x).long().clamp(-2, 6) + 2).flatten(1))


@trained("a")
class HalfPrecision(Three):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.a.bfloat16(), self.b.bfloat16()

    def forward(self, x):
        return self.c(self.b(self.a(x.bfloat16()).tanh()).float())


@trained(2)
def frozen_body(inputs):
    net = row(inputs)
    net[:4].requires_grad_(False)
    return net


@trained("a")
def frozen_middle(inputs):
    net = Three(inputs)
    net.b.requires_grad_(False)
    return net


@trained("block.1")
class Skipping(nn.Module):
    def __init__(self, shape):
        super().__init__()
        self.stem = nn.Conv2d(1, 3, 3, padding=1)
        self.block = nn.Sequential(
            nn.Conv2d(3, 3, 3, padding=1, bias=False), nn.BatchNorm2d(3), nn.Hardtanh()
        )
        self.head = nn.Linear(3 * 64, 10)

    def forward(self, images):
        skipped = self.stem(images)
        output = self.block(skipped)
        output += skipped
        return self.head(output.flatten(1))


@trained("a")
class TupleInTraining(Three):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.aux = nn.Linear(12, 10)

    def forward(self, x):
        hidden = self.a(x)
        logits = self.c(self.b(hidden))
        return (logits, self.aux(hidden)) if self.training else logits


@trained("b")
class WithLogits(Three):
    def forward(self, x):
        self.latest = super().forward(x)
        return SimpleNamespace(loss=None, logits=self.latest)


@trained("a")
class Reversing(Three):
    class Reverse(torch.autograd.Function):
        @staticmethod
        def forward(context, x):
            return x.view_as(x)

        @staticmethod
        def backward(context, gradient):
            return -gradient

    def forward(self, x):
        return self.c(self.b(self.Reverse.apply(self.a(x))))


@trained("a")
class Recomputing(Three):
    def forward(self, x):
        return self.c(checkpoint(self.b, self.a(x), use_reentrant=True))


@trained("a")
class CachedForScoring(Three):
    cached = None

    def train(self, mode=True):
        self.cached = None if mode else 2 * self.c.weight.detach()
        return super().train(mode)

    def forward(self, x):
        return functional.linear(self.a(x), 2 * self.c.weight if self.training else self.cached)


@trained("second")
def named_sequence(inputs):
    names = ["first", "bend", "second", "again", "last"]
    return nn.Sequential(OrderedDict(zip(names, row(inputs), strict=True)))


LOADED_ONCE = nn.Linear(64, 12)
LOADED_ONCE.weight.register_hook(lambda gradient: gradient / 2)


@trained(1)
def with_a_layer_loaded_once(inputs):
    return nn.Sequential(LOADED_ONCE, nn.Linear(12, 10))


@trained("a")
class Spectral(Three):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.gain, self.filter = nn.Parameter(torch.ones(())), nn.Parameter(torch.randn(7, 2))

    def forward(self, x):
        spectrum = torch.fft.rfft(self.a(x)) * torch.view_as_complex(self.filter)
        return self.gain * self.c(torch.fft.irfft(spectrum))


@trained("a")
class Experts(Three):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.gate = nn.Linear(12, 3)
        self.experts = nn.ModuleList(nn.Linear(12, 12) for _ in range(3))

    def forward(self, x):
        hidden = self.a(x).tanh()
        chance, choice = self.gate(hidden).softmax(1).max(1)
        mixed = torch.zeros_like(hidden)
        for number, expert in enumerate(self.experts):
            if (own := choice == number).any():
                mixed[own] = expert(hidden[own]) * chance[own, None]
        return self.c(mixed)


@trained("a")
class Vectorized(Three):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.gains = nn.Parameter(torch.randn(3, 12))

    def forward(self, x):
        hidden = self.a(x).tanh()
        return torch.vmap(lambda gain: self.c(gain * hidden))(self.gains).mean(0)


@refused("`filter` is complex")
def complex_weights(inputs):
    net = Three(inputs)
    net.filter = nn.Parameter(torch.ones(7, dtype=torch.cfloat))
    return net


@refused("keeps `kept` in the memory of `b.weight`")
class KeepsAView(Three):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.kept = self.b.weight.detach()

    def forward(self, x):
        return self.c(self.b(self.a(x).tanh()).tanh() @ self.kept)


@refused("keeps `kept` in the memory of `b.weight`")
class KeepsAViewFromItsFirstStep(KeepsAView):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.kept = None

    def forward(self, x):
        if self.kept is None:
            self.kept = self.b.weight.detach()
        return super().forward(x)


@refused("changes `b.weight` only when it is scored.*merges an adapter")
class MergesItsAdapter(Three):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.b.requires_grad_(False).weight.fill_(0.25)
        self.adapter, self.merged = nn.Parameter(torch.zeros(12, 12)), False

    def train(self, mode=True):
        if mode == self.merged:
            self.b.weight.data += -self.adapter if mode else self.adapter
            self.merged = not mode
        return super().train(mode)

    def forward(self, x):
        hidden = self.a(x)
        return self.c(self.b(hidden) + (0 if self.merged else hidden @ self.adapter.t()))


@refused("in the memory of")
def tied_by_a_transpose(inputs):
    net = nn.Sequential(nn.Linear(inputs, 12), nn.Linear(12, inputs), nn.Linear(inputs, 10))
    net[1].weight = nn.Parameter(net[0].weight.t())
    return net


@refused("makes the buffer `mean`")
class StartsItsBufferLate(Three):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.register_buffer("mean", None)

    def forward(self, x):
        if self.mean is None:
            self.mean = torch.zeros(64)
        if self.training:
            self.mean = self.mean.lerp(x.mean(0), 1e-3)
        return super().forward(x - self.mean)


STEPS = {"taken": 0}


@refused("changes `STEPS` with every step")
class CountsGlobally(Three):
    def forward(self, x):
        STEPS["taken"] += self.training
        return super().forward(x) * min(1, 0.5 + STEPS["taken"] / 1e6)


@refused("draws from `random`")
class SeldomSkips(Three):
    def forward(self, x):
        return self.c(self.a(x)) if random.random() < 1e-6 else super().forward(x)


@refused("draws from `rng`")
class SeldomSkipsByNumpy(Three):
    rng = np.random.default_rng(0)

    def forward(self, x):
        return self.c(self.a(x)) if self.rng.random() < 1e-6 else super().forward(x)


@refused("first axis should be the batch's")
class StepsFirst(Three):
    def forward(self, x):
        return super().forward(x).expand(8, -1, -1)


@refused("changes `calls` with every step")
class Counting(Three):
    calls = 0

    def forward(self, x):
        self.calls += 1
        return super().forward(x) * (1 if self.calls < 1000 else 2)


@refused("_forward_hooks` with every step")
def counting_in_a_hook(inputs):
    net, seen = Three(inputs), []
    net.a.register_forward_hook(lambda *_: seen.append(1))
    return net


@refused("does not train here as in a plain loop")
class Remembering(Three):
    before = 0

    def forward(self, x):
        output, self.before = super().forward(x + self.before), x.mean(0)
        return output


@refused("does not train here as in a plain loop")
class SetsItselfUp(Three):
    ready = False

    def forward(self, x):
        if not self.ready:
            self.a.bias.data, self.ready = -self.a(x).mean(0).detach(), True
        return super().forward(x)


@refused("draw random numbers from torch")
class DrawsFromNumpy(Three):
    def forward(self, x):
        return super().forward(x + torch.tensor(np.random.default_rng().normal(size=64)).float())


@refused("thaws `a.bias`")
class Thawing(Three):
    def __init__(self, inputs):
        super().__init__(inputs)
        self.a.requires_grad_(False)
        self.register_buffer("steps", torch.tensor(0))

    def forward(self, x):
        self.steps += 1
        self.a.requires_grad_(bool(self.steps > 20))
        return super().forward(x)


@refused("makes, replaces.* `late.bias`")
class GrowsALayer(Three):
    def forward(self, x):
        if not hasattr(self, "late"):
            self.late = nn.Linear(10, 10)
        return self.late(super().forward(x))


@refused("`a.weight`, which is torch.float64")
def double(inputs):
    return Three(inputs).double()


@refused("nothing to train")
def all_frozen(inputs):
    return Three(inputs).requires_grad_(False)


@refused("returns a dict")
class ReturnsADict(Three):
    def forward(self, x):
        return {"scores": super().forward(x)}
