"""Trained models on disk, as safetensors. A tensor's name starts with its holder's: "hub/..."."""

from collections.abc import Mapping
from pathlib import Path

import torch
from safetensors.torch import load_file, save_file
from torch import Tensor, nn

from netsim.learning.models.pretrained import Pretrained
from netsim.learning.models.state import tensors_of


def save_weights(modules: Mapping[str, nn.Module], path: Path) -> None:
    """Write the tensors of each holder's module. Constants, which they share, go to the first.

    The frozen weights of a model from transformers are left out, since its name stands for them.
    """
    tensors: dict[str, Tensor] = {}
    holder_of: dict[int, str] = {}
    for node, module in modules.items():
        named = (layer for layer in module.modules() if isinstance(layer, Pretrained))
        known = {id(at) for layer in named for at in layer.parameters() if not at.requires_grad}
        for name, tensor in tensors_of(module).items():
            is_saved = tensor.layout == torch.strided and id(tensor) not in known
            if is_saved and holder_of.setdefault(tensor.data_ptr(), node) == node:
                copy = tensor.detach().clone(memory_format=torch.contiguous_format)
                tensors[f"{node}/{name}"] = copy
    save_tensors(tensors, path)


def save_tensors(
    tensors: dict[str, Tensor], path: Path, metadata: dict[str, str] | None = None
) -> None:
    # safetensors makes a file that only its owner may read, whatever the umask allows.
    path.touch()
    mode = path.stat().st_mode
    save_file(tensors, path, metadata)
    path.chmod(mode)


def load_weights(modules: Mapping[str, nn.Module], path: Path) -> None:
    """Give each holder's module the tensors that were saved for it, and put it in eval mode."""
    tensors = load_file(path)
    for node, module in modules.items():
        for name, tensor in tensors_of(module.train()).items():
            if tensor.requires_grad or f"{node}/{name}" in tensors:
                tensor.data.copy_(tensors[f"{node}/{name}"].view(tensor.shape))
        module.eval()
