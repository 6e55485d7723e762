"""A user's module, made from its file and fitted to what netsim passes and expects."""

import copy
import inspect
import math
import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor, nn

from netsim.errors import InputError
from netsim.learning import randomness
from netsim.learning.data.tokens import Tokens
from netsim.learning.models.copies import unshared
from netsim.learning.settings import ModelSettings
from netsim.usercode import Code

_HOOKS = ("_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks")


def make(
    code: Code, model: ModelSettings, example: Tensor, outputs: int, tokens: Tokens | None
) -> tuple[nn.Module, bool]:
    """A new module, drawn from torch's global generator, and whether it takes flat vectors."""
    function, shape = code.load(), tuple(example.shape[1:])
    if isinstance(function, nn.Module):
        raise InputError(
            "found a module, expected its class or a function that makes one: "
            "every view and seed needs a fresh module"
        )
    offered: dict[str, object] = {
        "shape": shape,
        "inputs": math.prod(shape),
        "latent": model.latent,
    }
    offered["outputs"] = outputs if model.decoder == "none" else model.latent
    if tokens:
        known = {"vocabulary": tokens.vocabulary, "pad_id": tokens.model_pad_id}
        offered |= {name: value for name, value in known.items() if name not in model.args}
    signature = inspect.signature(function)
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
    with _seeding_other_libraries():
        module = function(**given, **copy.deepcopy(model.args))
    if not isinstance(module, nn.Module):
        raise InputError(f"{code} gave a {type(module).__name__}, not a torch.nn.Module")
    # torch.compile changes no result, and would compile each copy anew.
    module = unshared(getattr(module, "_orig_mod", module))
    for name, weight in module.named_parameters():
        if weight.is_complex() and weight.requires_grad:
            raise InputError(
                f"`{name}` is complex, and netsim sends real values; keep a last axis of 2, and "
                "use torch.view_as_complex in forward"
            )
    for layer in module.modules():
        if type(layer) is nn.Dropout and layer.p < 1:
            layer.__class__ = randomness.Dropout
    # A module that asks for `inputs` and not `shape` means to take its view as a flat vector.
    return module, "inputs" in given and "shape" not in given


@contextmanager
def _seeding_other_libraries() -> Iterator[None]:
    """Each copy of a module must get the same mask or permutation, whichever library draws it."""
    seed = torch.initial_seed() % 2**32
    before = random.getstate(), np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(before[0])
        np.random.set_state(before[1])  # noqa: NPY002


def is_unaltered(layer: nn.Module) -> bool:
    """Whether `layer` does just what its class does: no hook and no patched method is on it."""
    tensors = layer._parameters.values()
    return not (
        any(getattr(layer, hooks) for hooks in _HOOKS)
        or any(getattr(nn.modules.module, f"_global{hooks}") for hooks in _HOOKS)
        or any(t._backward_hooks or t._post_accumulate_grad_hooks for t in tensors if t is not None)
        or any(map(callable, vars(layer).values()))
    )


def is_plain_sequence(module: nn.Module) -> bool:
    """Whether `module` is nothing but its layers in a row, so that they can stand for it."""
    classes = type(module).__mro__
    if nn.Sequential not in classes or module._parameters or module._buffers:
        return False
    added = (vars(each) for each in classes if each not in nn.Sequential.__mro__)
    overrides = any(
        callable(value) and name != "__init__" and hasattr(nn.Sequential, name)
        for members in added
        for name, value in members.items()
    )
    return not overrides and is_unaltered(module)
