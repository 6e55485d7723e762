"""Encoders and decoders from settings."""

import inspect
import math
from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import nn

from netsim.errors import InputError
from netsim.learning import randomness
from netsim.learning.models.layers import ChannelsLast, Residual, ResponseNorm, convolution, dense
from netsim.learning.settings import ModelSettings
from netsim.streams import derive
from netsim.usercode import Code

Shape = tuple[int, ...]


def output_shape(module: nn.Module, shape: Shape) -> Shape:
    """What `module` makes of one sample of `shape`. Its state stays as it is."""
    with torch.no_grad():
        found = tuple(module.eval()(torch.zeros(2, *shape)).shape[1:])
    module.train()
    return found


def _stage(model: ModelSettings, index: int, inputs: int, outputs: int) -> list[nn.Module]:
    """One stage of convolutions, which about halves the image."""
    activation, batch_norm = model.activation, bool(model.batch_norm)
    if model.kind == "resnet18":
        if index == 0:  # the stem for small images: 3x3, and no pooling
            stem = convolution(inputs, outputs, activation, True)
            return [*stem, *(Residual(outputs, outputs, 1, activation) for _ in range(2))]
        return [Residual(inputs, outputs, 2, activation), Residual(outputs, outputs, 1, activation)]
    if model.kind == "gatta-cifar":
        layers = convolution(inputs, outputs, activation, False, size=5)
        return [*layers, nn.MaxPool2d(3, 2), ResponseNorm()]
    layers = convolution(inputs, outputs, activation, batch_norm)
    if model.kind == "vgg":
        layers += convolution(outputs, outputs, activation, batch_norm)
    # Every activation here is monotone, so pooling first gives the same for a quarter of the work.
    layers.insert(-1, nn.MaxPool2d(2, ceil_mode=True))
    return [*layers, ResponseNorm()] if model.kind == "gatta-femnist" else layers


def _convolutions(model: ModelSettings, shape: Shape) -> list[nn.Module]:
    if not model.channels:
        return []
    if len(shape) != 3:
        raise InputError(
            f"{model.kind} needs images, but a view has the shape {shape}; use kind: mlp",
            ("model", "kind"),
        )
    pairs = enumerate(pairwise((shape[0], *model.channels)))
    stages = [_stage(model, index, inputs, outputs) for index, (inputs, outputs) in pairs]
    if model.kind == "resnet18":
        stages[-1].append(nn.AdaptiveAvgPool2d(1))
    return [nn.Sequential(ChannelsLast(), *stage) for stage in stages]


def _users_blocks(code: Code, model: ModelSettings, shape: Shape, outputs: int) -> list[nn.Module]:
    make = code.load()
    offered = {"shape": shape, "inputs": math.prod(shape), "latent": model.latent}
    offered["outputs"] = outputs if model.decoder == "none" else model.latent
    if isinstance(make, nn.Module):
        raise InputError(
            "found a module, expected its class or a function that makes one: "
            "every view and seed needs a fresh module",
            ("model", "kind"),
        )
    wanted = inspect.signature(make).parameters
    module = make(**{name: value for name, value in offered.items() if name in wanted})
    if not isinstance(module, nn.Module):
        raise TypeError(f"it gave a {type(module).__name__}, not a torch.nn.Module")
    # A module that asks for `inputs` and not `shape` means to take its view as a flat vector.
    flatten = [nn.Flatten()] if "inputs" in wanted and "shape" not in wanted else []
    first, *rest = list(module) if type(module) is nn.Sequential else [module]
    return [nn.Sequential(*flatten, first), *rest]


def _encoder_blocks(
    model: ModelSettings, shape: Shape, outputs: int, bare_width: int | None
) -> list[nn.Module]:
    ends_in_dense = isinstance(model.kind, str) and model.kind not in ("linear", "resnet18")
    if isinstance(model.kind, Code):
        blocks = _users_blocks(model.kind, model, shape, outputs)
    else:
        blocks = _convolutions(model, shape)
    features = math.prod(output_shape(nn.Sequential(*blocks), shape))
    widths = [features, *(model.hidden or ())]
    tail = dense(widths, model.activation, bool(model.batch_norm), model.dropout)
    if bare_width:
        tail.append(nn.Sequential(nn.Linear(widths[-1], bare_width)))
    elif ends_in_dense and model.decoder == "none":
        tail.append(nn.Sequential(nn.Linear(widths[-1], outputs)))
    elif ends_in_dense:
        tail += dense([widths[-1], model.latent], model.activation, bool(model.batch_norm))
    if tail:
        tail[0] = nn.Sequential(nn.Flatten(), *tail[0].children())
    return blocks + tail


def encoder(
    model: ModelSettings,
    shape: Shape,
    outputs: int,
    seed: int,
    view: int,
    bare_width: int | None = None,
) -> nn.Sequential:
    """The encoder of view number `view`, which every scheme starts from the same weights.

    With `bare_width`, it ends in a plain linear layer of that width in place of its latent layer.
    """
    try:
        with randomness.seeded(derive(seed, "encoder", view)):
            return nn.Sequential(*_encoder_blocks(model.filled(), shape, outputs, bare_width))
    except InputError:
        raise
    except Exception as error:
        raise InputError(
            f"{model.kind} fails on a view of shape {shape}: {error}", ("model", "kind")
        ) from error


def decoder(
    model: ModelSettings,
    inputs: Sequence[int],
    outputs: int,
    seed: int,
    name: str = "hub",
    hidden: Sequence[int] | None = None,
) -> nn.Sequential:
    """Dense layers from latents of the widths `inputs`, side by side, to a plain linear layer."""
    model = model.filled()
    widths = [sum(inputs), *(model.decoder_hidden if hidden is None else hidden)]
    with randomness.seeded(derive(seed, "decoder", name)):
        blocks = dense(widths, model.activation, dropout=model.dropout)
        return nn.Sequential(*blocks, nn.Linear(widths[-1], outputs))
