"""Encoders and decoders from settings."""

import inspect
import math
from collections.abc import Sequence

import torch
from torch import nn

from netsim.errors import InputError
from netsim.learning import randomness
from netsim.learning.models import architecture
from netsim.learning.models.architecture import Shape
from netsim.learning.models.layers import block_of, module_of
from netsim.learning.models.validation import validate
from netsim.learning.settings import ModelSettings
from netsim.streams import derive
from netsim.usercode import Code


def output_shape(module: nn.Module, shape: Shape) -> Shape:
    """What `module` makes of one sample of `shape`. Its state stays as it is."""
    with torch.no_grad():
        output = module.eval()(torch.zeros(2, *shape))
    module.train()
    if not isinstance(output, torch.Tensor):
        raise InputError(f"the model returns a {type(output).__name__}, expected one tensor")
    return tuple(output.shape[1:])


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
    for name in sorted(model.args.keys() & offered.keys()):
        raise InputError(f"netsim passes `{name}` itself; remove it", ("args", name))
    try:
        signature.bind(**given, **model.args)
    except TypeError as error:
        raise InputError(
            f"{code}: {error}; netsim passes {', '.join(offered)}, and model.args the rest",
            ("args",) if model.args else (),
        ) from None
    if model.latent != ModelSettings().latent and not given.keys() & {"latent", "outputs"}:
        raise InputError(
            f"{code} takes neither `latent` nor `outputs`, so model.latent is unused; "
            "remove it, or give the class that argument"
        )
    if not isinstance(module := make(**given, **model.args), nn.Module):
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
        notes = validate(module, shape, gives_logits=model.decoder == "none" and outputs > 1)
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
    blocks: list[nn.Module]
    if isinstance(model.kind, Code):
        blocks = _in_blocks(_users_module(model.kind, model, shape, outputs))
    else:
        blocks = [block_of(stage) for stage in architecture.convolutions(model, shape)]
    features = math.prod(output_shape(nn.Sequential(*blocks), shape))
    tail = architecture.encoder_tail(model, features, outputs, bare_width)
    return blocks + [block_of(block) for block in tail]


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
        raise InputError(error.message, ("model", *(error.key or ("kind",)))) from None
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
    hidden = model.decoder_hidden if hidden is None else hidden
    blocks, last = architecture.decoder_layers(model.filled(), sum(inputs), hidden, outputs)
    with randomness.seeded(derive(seed, "decoder", name)):
        return nn.Sequential(*map(block_of, blocks), module_of(last))
