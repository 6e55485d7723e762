"""The torch modules that models are built from."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from netsim.learning.models import architecture as described
from netsim.learning.randomness import Dropout, current

_FEWEST_SAFE_CHANNELS = 8

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "relu": nn.ReLU,
    "elu": nn.ELU,
    "tanh": nn.Tanh,
    "identity": nn.Identity,
    "leaky": partial(nn.LeakyReLU, 0.1),
}


def module_of(layer: described.Layer) -> nn.Module:
    """A new module, with weights drawn from torch's global generator."""
    match layer:
        case described.Dense(inputs, outputs):
            return nn.Linear(inputs, outputs)
        case described.Convolution(inputs, outputs, size, stride, bias):
            subsamples = size == 1 and stride > 1 and inputs < _FEWEST_SAFE_CHANNELS
            kind = Subsampling if subsamples else nn.Conv2d
            return kind(inputs, outputs, size, stride, padding=size // 2, bias=bias)
        case described.BatchNorm(features, of_images):
            return nn.BatchNorm2d(features) if of_images else nn.BatchNorm1d(features)
        case described.MaxPool(size, ceil):
            return nn.MaxPool2d(size, 2, ceil_mode=ceil)
        case described.Dropout(share):
            return Dropout(share)
        case described.Activation(name):
            return ACTIVATIONS[name]()
        case described.Residual(path, shortcut, activation):
            return Residual(block_of(path), block_of(shortcut), module_of(activation))
        case "flatten":
            return nn.Flatten()
        case "channels last":
            return ChannelsLast()
        case "response norm":
            return ResponseNorm()
        case "global average":
            return nn.AdaptiveAvgPool2d(1)


def block_of(block: described.Block) -> nn.Sequential:
    """New modules for the layers of `block`, in a row."""
    return nn.Sequential(*map(module_of, block))


class Subsampling(nn.Conv2d):
    """A strided 1x1 convolution that picks its pixels first.

    On channels-last images with few channels, the backward pass of torch's own corrupts memory.
    """

    def forward(self, input: Tensor) -> Tensor:
        picked = input[:, :, :: self.stride[0], :: self.stride[1]]
        return functional.conv2d(picked, self.weight, self.bias)


class ChannelsLast(nn.Module):
    """Lays images out in memory as the CPU's convolution and pooling kernels prefer."""

    def forward(self, images: Tensor) -> Tensor:
        # `contiguous` would leave one-channel images as they are, and with them all later layers.
        return torch.empty_like(images, memory_format=torch.channels_last).copy_(images)


class Residual(nn.Module):
    """`activation` of the sum of two paths."""

    def __init__(self, path: nn.Module, shortcut: nn.Module, activation: nn.Module) -> None:
        super().__init__()
        self.path, self.shortcut, self.activation = path, shortcut, activation

    def forward(self, images: Tensor) -> Tensor:
        return self.activation(self.path(images) + self.shortcut(images))


class ResponseNorm(nn.Module):
    """Local response normalization over nine channels (Krizhevsky et al., 2012).

    It equals `nn.LocalResponseNorm(9, alpha=1e-3)`, whose 3-D pooling is several times slower.
    """

    def forward(self, images: Tensor) -> Tensor:
        squares = images.square().permute(0, 2, 3, 1)
        padded, channels = functional.pad(squares, (4, 4)), images.shape[1]
        threes = padded[..., :-2] + padded[..., 1:-1] + padded[..., 2:]
        nines = threes[..., :channels] + threes[..., 3 : channels + 3] + threes[..., 6:]
        root = (1 + 1e-3 / 9 * nines).rsqrt()
        return images * (root * root.sqrt()).permute(0, 3, 1, 2)


class Cast(nn.Module):
    """Gives its input in another type."""

    def __init__(self, dtype: torch.dtype) -> None:
        super().__init__()
        self.dtype = dtype

    def forward(self, input: Tensor) -> Tensor:
        return input.to(self.dtype)


class Logits(nn.Module):
    """Of what a user's model returns, the `logits`, or else the first of several values."""

    def forward(self, output: Any) -> Tensor:
        found = output.get("logits") if isinstance(output, Mapping) else output
        found = getattr(found, "logits", found)
        found = found[0] if isinstance(found, tuple | list) and found else found
        if not isinstance(found, Tensor):
            raise TypeError(
                f"it returns a {type(output).__name__}, expected a tensor, a tuple that begins "
                "with one, or something that has `logits`"
            )
        return found


def join(latents: Sequence[Tensor], view_dropout: float) -> Tensor:
    """The latents side by side in float32, each masked for a sample by the chance `view_dropout`.

    What is kept is not scaled up, since a decoder meets both cases again at inference.
    """
    latents = [latent.float() for latent in latents]
    if len(latents) == 1:
        return latents[0]
    if view_dropout:
        kept = torch.rand(len(latents), len(latents[0]), 1, generator=current()) >= view_dropout
        masks = kept.to(latents[0].device)
        latents = [latent * mask for latent, mask in zip(latents, masks, strict=True)]
    return torch.cat(latents, 1)


def _as_rows(output: Tensor, samples: int) -> Tensor:
    """A user's module may squeeze away the axis of a lone value, or of a lone sample."""
    return output.flatten(1) if output.dim() > 1 else output.reshape(samples, -1)


class Fusion(nn.Module):
    """Each input through its own encoder, and the outputs, side by side, through the decoder."""

    def __init__(
        self, encoders: Sequence[nn.Sequential], decoder: nn.Sequential, view_dropout: float = 0.0
    ) -> None:
        super().__init__()
        self.encoders, self.decoder = nn.ModuleList(encoders), decoder
        self.view_dropout = view_dropout

    def chains(self) -> list[nn.Module] | None:
        """Each input's encoder and then the decoder, if training does nothing but run those."""
        masks = self.view_dropout and len(self.encoders) > 1
        return None if masks else [*self.encoders, self.decoder]

    def forward(self, *views: Tensor) -> Tensor:
        return self.masked(views, [True] * len(views))

    def masked(self, views: Sequence[Tensor], arrived: Sequence[bool]) -> Tensor:
        """The output when only some views arrived: the others' latents are zero."""
        pairs = zip(self.encoders, views, strict=True)
        latents = [_as_rows(encoder(view), len(view)) for encoder, view in pairs]
        latents = [each if here else 0 * each for each, here in zip(latents, arrived, strict=True)]
        return self.decoder(join(latents, self.view_dropout if self.training else 0.0))
