"""Encoders and decoders from settings."""

from collections import OrderedDict
from collections.abc import Sequence
from functools import partial

import torch
from torch import Tensor, nn

from netsim.errors import InputError
from netsim.learning import randomness
from netsim.learning.data.tokens import Tokens
from netsim.learning.models import architecture, own, pretrained
from netsim.learning.models.copies import has_maker, remember_maker, replicate
from netsim.learning.models.flops import counting
from netsim.learning.models.layers import Cast, Logits, block_of, module_of
from netsim.learning.models.masks import with_masks
from netsim.learning.settings import ModelSettings
from netsim.streams import derive
from netsim.usercode import Code


class Encoder(nn.Sequential):
    """Blocks in a row, between which a split scheme can cut by number."""

    width: int
    """Of its output, flattened."""
    paths: dict[str, str]
    """Where each module of a user's model is in this, by the name that it has in that model."""

    @property
    def own(self) -> nn.Module:
        """The user's module, with its own names."""
        if "" in self.paths:
            return self.get_submodule(self.paths[""])
        top = ((name, path) for name, path in self.paths.items() if "." not in name)
        return nn.Sequential(OrderedDict((name, self.get_submodule(path)) for name, path in top))


def output_of(module: nn.Module, example: Tensor) -> Tensor:
    """What an untrained `module` makes of `example`. Its state stays as it is."""
    with torch.no_grad(), randomness.seeded(0):
        output = (replicate(module) if has_maker(module) else module).eval()(example.clone())
    module.train()
    return output


def size_of(encoder: Encoder, example: Tensor) -> architecture.Size:
    """What `encoder` holds in memory, found by running it."""
    copy = replicate(encoder).eval()
    with torch.no_grad(), randomness.seeded(0), counting() as counter:
        copy(example.clone())
    tensors = [*encoder.parameters(), *encoder.buffers()]
    return architecture.Size(
        sum(tensor.numel() for tensor in tensors if tensor.requires_grad),
        sum(counter.result_sizes) // len(example),
        sum(tensor.numel() * tensor.itemsize for tensor in tensors if not tensor.requires_grad),
    )


def in_blocks(layers: Sequence[nn.Module]) -> list[nn.Sequential]:
    """A block begins at each layer that has a matrix or kernel of weights."""
    blocks: list[nn.Sequential] = [nn.Sequential()]

    def has_weights(layer: nn.Module) -> bool:
        return any(parameter.dim() > 1 for parameter in layer.parameters())

    for layer in layers:
        if has_weights(layer) and has_weights(blocks[-1]):
            blocks.append(nn.Sequential())
        blocks[-1].append(layer)
    return blocks


def _around(module: nn.Module, layers: Sequence[nn.Module]) -> Encoder:
    """The encoder of `layers`, which run the user's `module`."""
    encoder = Encoder(*in_blocks([*layers, Logits()]))
    paths = {id(layer): path for path, layer in encoder.named_modules()}
    named = module.named_modules(remove_duplicate=False)
    encoder.paths = {name: paths[id(layer)] for name, layer in named if id(layer) in paths}
    return encoder.train()


def _users_encoder(
    code: Code,
    model: ModelSettings,
    example: Tensor,
    outputs: int,
    tokens: Tokens | None,
    cast: torch.dtype | None,
) -> Encoder:
    module, takes_vectors = own.make(code, model, example, outputs, tokens)
    layers: list[nn.Module] = [nn.Flatten()] if takes_vectors else []
    layers += [Cast(cast)] if cast else []
    *before, last = with_masks(module, tokens)
    layers += [*before, *(last if own.is_plain_sequence(last) else [last])]  # type: ignore[misc]
    if any(map(nn.parameter.is_lazy, [*module.parameters(), *module.buffers()])):
        with torch.no_grad():
            nn.Sequential(*layers).eval()(example.clone())
    return _around(module, layers)


def _remade(seed: int, *arguments: object) -> Encoder:
    with randomness.seeded(seed):
        return _users_encoder(*arguments)  # type: ignore[arg-type]


def _front(
    model: ModelSettings,
    example: Tensor,
    outputs: int,
    seed: int,
    tokens: Tokens | None,
    cast: torch.dtype | None = None,
) -> tuple[Encoder, Tensor]:
    """The encoder up to its dense tail, and its output for `example`."""
    if not isinstance(model.kind, Code):
        front = Encoder(*map(block_of, architecture.convolutions(model, tuple(example.shape[1:]))))
        front.paths = {}
        return front, output_of(front, example)
    arguments = model.kind, model, example, outputs, tokens, cast
    front = _users_encoder(*arguments)
    remember_maker(front, partial(_remade, seed, *arguments))
    try:
        return front, output_of(front, example)
    except RuntimeError:
        # A plain loop would give a model in half precision its input in that type.
        first = next(front.parameters(), example)
        if cast or first.dtype == example.dtype or not example.is_floating_point():
            raise
    torch.default_generator.manual_seed(seed)
    return _front(model, example, outputs, seed, tokens, first.dtype)


def _require_usual_axes(front: Encoder, example: Tensor, output: Tensor, task: str) -> None:
    """Outputs are flattened for each sample, which would scramble axes in any other order."""
    if len(example) in output.shape[1:]:  # that axis, and not the first, may be the batch's
        example = torch.cat([example, example[:1]])
        output = output_of(front, example)
    found = f"the module gives {tuple(output.shape)} for a batch of {tuple(example.shape)}"
    if output.shape[:1] != example.shape[:1]:
        raise InputError(f"{found}; its first axis should be the batch's")
    if task == "next-token" and output.dim() > 2 and output.shape[1] != example.shape[1]:
        raise InputError(f"{found}; expected logits of (batch, tokens, vocabulary)")


def encoder(
    model: ModelSettings,
    example: Tensor,
    outputs: int,
    seed: int,
    view: int,
    bare_width: int | None = None,
    tokens: Tokens | None = None,
    task: str = "classification",
) -> Encoder:
    """The encoder of view number `view`, which every scheme starts from the same weights.

    `example` holds samples of that view, which may be rows of `tokens`. With `bare_width`, the
    encoder ends in a plain linear layer of that width in place of its latent layer. A model from
    transformers gets a head for the `task`.
    """
    model, seed = model.filled(), derive(seed, "encoder", view)
    try:
        with randomness.seeded(seed):
            if model.kind == "transformers":
                module = pretrained.make(model, example, outputs, tokens, task)
                front = _around(module.module, [module])
                output = output_of(front, example)
            else:
                front, output = _front(model, example, outputs, seed, tokens)
            if isinstance(model.kind, Code):
                _require_usual_axes(front, example, output, task)
            tail = architecture.encoder_tail(model, output[0].numel(), outputs, bare_width)
            blocks = [block_of(block) for block in tail]
            if blocks and output.dtype != torch.float32:
                blocks[0].insert(0, Cast(torch.float32))
            whole = Encoder(*front, *blocks)
            whole.paths = front.paths
            whole.width = output_of(nn.Sequential(*blocks), output)[0].numel()
            return whole
    except InputError as error:
        raise InputError(error.message, ("model", *(error.key or ("kind",)))) from None
    except Exception as error:
        shape = tuple(example.shape[1:])
        cause = "; ".join([str(error), *getattr(error, "__notes__", ())])
        raise InputError(
            f"{model.kind} fails on a view of shape {shape}: {cause}", ("model", "kind")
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
