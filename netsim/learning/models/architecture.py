"""The layers of the built-in models, described without torch.

`build` makes modules of these descriptions, and the memory estimate counts their weights, so a
model that cannot fit is refused before torch is loaded.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from itertools import pairwise
from typing import Literal

from netsim.learning.settings import ModelSettings

Shape = tuple[int, ...]

_NARROW_LATENT = 16  # fewer ReLU units than this can all die, and the model then learns nothing


@dataclass(frozen=True)
class Dense:
    """A linear layer with a bias."""

    inputs: int
    outputs: int


@dataclass(frozen=True)
class Convolution:
    """Padded to keep the image's size at stride 1."""

    inputs: int
    outputs: int
    size: int
    stride: int
    bias: bool


@dataclass(frozen=True)
class BatchNorm:
    """Batch normalization of vectors, or of the channels of images."""

    features: int
    of_images: bool


@dataclass(frozen=True)
class MaxPool:
    """Over windows of `size`, two pixels apart. With `ceil`, a partial window counts."""

    size: int
    ceil: bool


@dataclass(frozen=True)
class Dropout:
    """Drops this `share` of the values in training."""

    share: float


@dataclass(frozen=True)
class Activation:
    """One of `layers.ACTIVATIONS`."""

    name: str


@dataclass(frozen=True)
class Residual:
    """`activation` of the sum of two paths."""

    path: "Block"
    shortcut: "Block"
    activation: Activation


Fixed = Literal["flatten", "channels last", "response norm", "global average"]
Layer = Dense | Convolution | BatchNorm | MaxPool | Dropout | Activation | Residual | Fixed
Block = list[Layer]
"""A split scheme cuts between blocks."""


def dense_blocks(
    widths: Sequence[int], activation: str, batch_norm: bool = False, dropout: float | None = None
) -> list[Block]:
    """One block from each of `widths` to the next."""
    blocks = []
    for inputs, outputs in pairwise(widths):
        block: Block = [Dense(inputs, outputs)]
        if batch_norm:
            block.append(BatchNorm(outputs, of_images=False))
        block.append(Activation(activation))
        if dropout:
            block.append(Dropout(dropout))
        blocks.append(block)
    return blocks


def _convolution(
    inputs: int, outputs: int, activation: str, batch_norm: bool, size: int = 3, stride: int = 1
) -> Block:
    block: Block = [Convolution(inputs, outputs, size, stride, bias=not batch_norm)]
    if batch_norm:
        block.append(BatchNorm(outputs, of_images=True))
    return [*block, Activation(activation)]


def _residual(inputs: int, outputs: int, stride: int, activation: str) -> Residual:
    """The basic block of He et al., "Deep Residual Learning for Image Recognition" (2016)."""
    path = _convolution(inputs, outputs, activation, True, stride=stride)
    path += _convolution(outputs, outputs, "identity", True)
    same_shape = stride == 1 and inputs == outputs
    shortcut = [] if same_shape else _convolution(inputs, outputs, "identity", True, 1, stride)
    return Residual(path, shortcut, Activation(activation))


def _stage(model: ModelSettings, index: int, inputs: int, outputs: int) -> Block:
    """One stage of convolutions, which about halves the image."""
    activation, batch_norm = model.activation, bool(model.batch_norm)
    if model.kind == "resnet18":
        plain = _residual(outputs, outputs, 1, activation)
        if index == 0:  # the stem for small images: 3x3, and no pooling
            return [*_convolution(inputs, outputs, activation, True), plain, plain]
        return [_residual(inputs, outputs, 2, activation), plain]
    if model.kind == "gatta-cifar":
        layers = _convolution(inputs, outputs, activation, False, size=5)
        return [*layers, MaxPool(3, ceil=False), "response norm"]
    layers = _convolution(inputs, outputs, activation, batch_norm)
    if model.kind == "vgg":
        layers += _convolution(outputs, outputs, activation, batch_norm)
    # Every activation here is monotone, so pooling first gives the same for a quarter of the work.
    layers.insert(-1, MaxPool(2, ceil=True))
    return [*layers, "response norm"] if model.kind == "gatta-femnist" else layers


def convolutions(model: ModelSettings, shape: Shape) -> list[Block]:
    """The stages with which the encoder of a `filled` model begins, if any."""
    pairs = enumerate(pairwise((shape[0], *(model.channels or ()))))
    stages: list[Block] = [["channels last", *_stage(model, at, *pair)] for at, pair in pairs]
    if model.kind == "resnet18":
        stages[-1].append("global average")
    return stages


def encoder_tail(
    model: ModelSettings, features: int, outputs: int, bare_width: int | None = None
) -> list[Block]:
    """The dense layers with which the encoder of a `filled` model ends, if any."""
    ends_in_dense = model.is_built_in and model.kind not in ("linear", "resnet18")
    widths = [features, *(model.hidden or ())]
    tail = dense_blocks(widths, model.activation, bool(model.batch_norm), model.dropout)
    if bare_width:
        tail.append([Dense(widths[-1], bare_width)])
    elif ends_in_dense and model.decoder == "none":
        tail.append([Dense(widths[-1], outputs)])
    elif ends_in_dense:
        leaks = model.activation == "relu" and model.latent < _NARROW_LATENT
        activation = "leaky" if leaks else model.activation
        tail += dense_blocks([widths[-1], model.latent], activation, bool(model.batch_norm))
    if tail:
        tail[0].insert(0, "flatten")
    return tail


def decoder_layers(
    model: ModelSettings, inputs: int, hidden: Sequence[int], outputs: int
) -> tuple[list[Block], Dense]:
    """The hidden blocks of a `filled` model's decoder, and its last layer."""
    widths = [inputs, *hidden]
    return dense_blocks(widths, model.activation, dropout=model.dropout), Dense(widths[-1], outputs)


@dataclass(frozen=True)
class Size:
    """What a model holds in memory."""

    weights: int = 0
    """Those that are trained."""
    activations: int = 0
    """The values that its dense and convolutional layers give for one sample."""
    frozen_bytes: int = 0
    """Of all its other tensors."""

    def __add__(self, other: "Size") -> "Size":
        return Size(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


def measure(blocks: Iterable[Block], shape: Shape) -> tuple[Size, Shape]:
    """The size of `blocks` on samples of `shape`, and the shape of their output."""
    size = Size()
    for layer in (layer for block in blocks for layer in block):
        match layer:
            case Dense(inputs, outputs):
                size, shape = size + Size((inputs + 1) * outputs, outputs), (outputs,)
            case Convolution(inputs, outputs, kernel, stride, bias):
                shape = (outputs, *(math.ceil(side / stride) for side in shape[1:]))
                size += Size((inputs * kernel**2 + bias) * outputs, math.prod(shape))
            case BatchNorm(features):
                size += Size(2 * features)
            case MaxPool(window, ceil):
                shape = (shape[0], *((side - window + ceil) // 2 + 1 for side in shape[1:]))
            case Residual(path, shortcut):
                size += measure([shortcut], shape)[0]
                of_path, shape = measure([path], shape)
                size += of_path
            case "global average":
                shape = shape[:1]
    return size, shape


def encoder_size(model: ModelSettings, shape: Shape, outputs: int) -> tuple[Size, int]:
    """The size of a built-in encoder of a view of `shape`, and the width of its output."""
    model = model.filled()
    front, shape = measure(convolutions(model, shape), shape)
    tail, shape = measure(encoder_tail(model, math.prod(shape), outputs), shape)
    return front + tail, math.prod(shape)


def decoder_size(model: ModelSettings, inputs: int, outputs: int) -> Size:
    """The size of the decoder of latents that are `inputs` wide in all."""
    if model.decoder == "none":
        return Size()
    blocks, last = decoder_layers(model, inputs, model.decoder_hidden, outputs)
    return measure([*blocks, [last]], (inputs,))[0]
