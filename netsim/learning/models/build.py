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
from netsim.learning.models.vetting import vet
from netsim.learning.settings import ModelSettings
from netsim.streams import derive
from netsim.usercode import Code

Shape = tuple[int, ...]

_NARROW_LATENT = 16  # fewer ReLU units than this can all die, and the model then learns nothing


def output_shape(module: nn.Module, shape: Shape) -> Shape:
    """What `module` makes of one sample of `shape`. Its state stays as it is."""
    with torch.no_grad():
        output = module.eval()(torch.zeros(2, *shape))
    module.train()
    if not isinstance(output, torch.Tensor):
        raise InputError(f"the model returns a {type(output).__name__}, expected one tensor")
    return tuple(output.shape[1:])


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
    pairs = enumerate(pairwise((shape[0], *model.channels)))
    stages = [_stage(model, index, inputs, outputs) for index, (inputs, outputs) in pairs]
    if model.kind == "resnet18":
        stages[-1].append(nn.AdaptiveAvgPool2d(1))
    return [nn.Sequential(ChannelsLast(), *stage) for stage in stages]


def _users_module(code: Code, model: ModelSettings, shape: Shape, outputs: int) -> list[nn.Module]:
    """Its layers, if it is a plain sequence of them; or else the module alone."""
    make = code.load()
    if isinstance(make, nn.Module):
        raise InputError(
            "found a module, expected its class or a function that makes one: "
            "every view and seed needs a fresh module"
        )
    offered = {"shape": shape, "inputs": math.prod(shape), "latent": model.latent}
    offered["outputs"] = outputs if model.decoder == "none" else model.latent
    signature = inspect.signature(make)
    given = {name: value for name, value in offered.items() if name in signature.parameters}
    try:
        signature.bind(**given)
    except TypeError as error:
        raise InputError(f"{code}: {error}; netsim can pass {', '.join(offered)}") from None
    if model.latent != ModelSettings().latent and not given.keys() & {"latent", "outputs"}:
        raise InputError(
            f"{code} takes neither `latent` nor `outputs`, so model.latent is unused; "
            "remove it, or give the class that argument"
        )
    if not isinstance(module := make(**given), nn.Module):
        raise InputError(f"{code} gave a {type(module).__name__}, not a torch.nn.Module")
    for layer in module.modules():
        if type(layer) is nn.Dropout and layer.p < 1:
            layer.__class__ = randomness.Dropout
    # A module that asks for `inputs` and not `shape` means to take its view as a flat vector.
    flatten = [nn.Flatten()] if "inputs" in given and "shape" not in given else []
    in_sequence = (
        isinstance(module, nn.Sequential) and type(module).forward is nn.Sequential.forward
    )
    layers = [*flatten, *(module if in_sequence else [module])]  # type: ignore[misc]
    output_shape(nn.Sequential(*layers), shape)  # which makes the weights of lazy layers
    return layers


def notes_on(model: ModelSettings, shape: Shape, outputs: int) -> list[str]:
    """What its author should know about a user's model, which has been built before."""
    if not isinstance(code := model.kind, Code):
        return []
    with randomness.seeded(0):
        module = nn.Sequential(*_users_module(code, model, shape, outputs))
    try:
        notes = vet(module, shape, gives_logits=model.decoder == "none" and outputs > 1)
    except InputError as error:
        raise InputError(f"{code}: {error.message}", ("model", "kind")) from None
    if model.decoder != "none" and "outputs" in inspect.signature(code.load()).parameters:
        notes.append(
            f"is used as an encoder with {model.latent} `outputs`, before a decoder; if it gives "
            "the prediction itself, set model.decoder: none"
        )
    return [f"{code} {note}" for note in notes]


def _in_blocks(layers: Sequence[nn.Module]) -> list[nn.Module]:
    """A block begins at each layer that has a matrix or kernel of weights."""
    blocks: list[nn.Sequential] = [nn.Sequential()]

    def has_weights(layer: nn.Module) -> bool:
        return any(parameter.dim() > 1 for parameter in layer.parameters())

    for layer in layers:
        if has_weights(layer) and has_weights(blocks[-1]):
            blocks.append(nn.Sequential())
        blocks[-1].append(layer)
    return list(blocks)


def _encoder_blocks(
    model: ModelSettings, shape: Shape, outputs: int, bare_width: int | None
) -> list[nn.Module]:
    ends_in_dense = isinstance(model.kind, str) and model.kind not in ("linear", "resnet18")
    if isinstance(model.kind, Code):
        blocks = _in_blocks(_users_module(model.kind, model, shape, outputs))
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
        leaks = model.activation == "relu" and model.latent < _NARROW_LATENT
        activation = "leaky" if leaks else model.activation
        tail += dense([widths[-1], model.latent], activation, bool(model.batch_norm))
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
    except InputError as error:
        raise InputError(error.message, ("model", "kind")) from None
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
