"""Finds what would make a user's module train otherwise than in a plain PyTorch loop, and the
mistakes that would still give plausible scores."""

import inspect
from collections.abc import Iterator, Mapping
from typing import Any

import torch
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from netsim.learning import randomness
from netsim.learning.models.copies import has_maker, replicate
from netsim.learning.models.layers import Fusion, Logits
from netsim.learning.models.net import Net
from netsim.learning.models.state import checksum, refusal, tensors_of
from netsim.learning.problem import Problem
from netsim.learning.settings import ModelSettings
from netsim.learning.training.plain_loop import difference_from_plain_loop
from netsim.usercode import Code

_DEEPEST_ATTRIBUTE = 4


def validate(problem: Problem, model: ModelSettings, shape: tuple[int, ...]) -> list[str]:
    """Refuse an encoder of views of `shape` that netsim cannot train faithfully, and give notes on
    what is probably not meant."""
    example = problem.example_of(shape)
    encoder = problem.encoder(model, example, view=0)
    net = Net(Fusion([encoder], nn.Sequential()), [example])
    if has_maker(encoder):
        _require_own_state(encoder, example)
    if difference := difference_from_plain_loop(net):
        raise refusal(
            f"does not train here as in a plain loop: {difference}. Nodes share copies of it, so "
            "keep state in register_buffer, and draw random numbers from torch"
        )
    gives_logits = model.decoder == "none" and problem.task.outputs > 1
    notes = _notes(net.holding(net.initial), example, gives_logits)
    takes = inspect.signature(model.kind.load()).parameters if isinstance(model.kind, Code) else ()
    if model.decoder != "none" and "outputs" in takes:
        notes.append(
            f"is used as an encoder with {model.latent} `outputs`, before a decoder; if it gives "
            "the prediction itself, set model.decoder: none"
        )
    return [f"{model.kind} {note}" for note in notes]


def _require_own_state(encoder: nn.Module, example: Tensor) -> None:
    """Everything that the module learns or remembers must be in its parameters and buffers."""
    module = replicate(encoder).train()
    start = {name: tensor.detach().clone() for name, tensor in tensors_of(module).items()}

    def run() -> dict[str, Any]:
        for name, tensor in tensors_of(module).items():
            tensor.data = start.get(name, tensor.data).clone()
        with randomness.seeded(0), torch.enable_grad():
            output = module(example.clone())
            if {*map(id, _leaves(output))} - {*map(id, module.parameters())}:
                raise refusal(
                    "has weights that are not among its parameters(), so they would be neither "
                    "trained nor sent; make layers in __init__, and keep lists of them in an "
                    "nn.ModuleList"
                )
            if output.requires_grad:
                output.sum().backward()
                module.zero_grad()
        return dict(_attributes(module))

    first, second = run(), run()
    for name in sorted(name for name in second if second[name] != first.get(name)):
        raise refusal(
            f"changes `{name}` with every step, and nodes own only parameters and buffers; keep "
            "such state in register_buffer"
        )


def _leaves(output: Tensor) -> Iterator[Tensor]:
    """The tensors that `output` has a gradient for."""
    waiting, seen = [output.grad_fn], set()
    while waiting:
        if (step := waiting.pop()) is not None and step not in seen:
            seen.add(step)
            waiting += [before for before, _ in step.next_functions]
            if hasattr(step, "variable"):
                yield step.variable


def _attributes(encoder: Any) -> Iterator[tuple[str, Any]]:
    """What the user's layers hold in plain Python, their hooks' variables included."""
    for name, path in encoder.paths.items():
        layer = encoder.get_submodule(path)
        held = vars(type(layer)) | vars(layer)
        for key, value in held.items():
            if key not in ("_parameters", "_buffers", "_modules") and not key.startswith("__"):
                yield f"{name}.{key}".lstrip("."), _summary(value, _DEEPEST_ATTRIBUTE)


def _summary(value: Any, depth: int) -> Any:
    """Equal for values that are, as far as can be seen `depth` levels down."""
    if isinstance(value, Tensor):
        return checksum(value)
    if isinstance(value, int | float | str):
        return repr(value)
    if not depth or isinstance(value, nn.Module | type):
        return None
    if isinstance(value, torch.Generator):
        return checksum(value.get_state())
    if isinstance(value, Mapping):
        inner = list(value.values())
    elif isinstance(value, list | tuple | set):
        inner = list(value)
    elif hasattr(value, "tobytes"):
        return value.tobytes()
    elif getattr(value, "__closure__", None):
        inner = [cell.cell_contents for cell in value.__closure__]
    else:
        inner = list(getattr(value, "__dict__", {}).values())
    return [_summary(each, depth - 1) for each in inner]


class _Dropping(TorchFunctionMode):
    seen = False

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.seen |= "dropout" in func.__name__ and bool((kwargs or {}).get("training"))
        return func(*args, **(kwargs or {}))


def _notes(module: nn.Module, example: Tensor, gives_logits: bool) -> list[str]:
    notes, returned = [], []
    last = next(layer for layer in module.modules() if isinstance(layer, Logits))
    last.register_forward_pre_hook(lambda _, inputs: returned.append(inputs[0]))
    with torch.no_grad(), randomness.seeded(0):
        with _Dropping() as dropping:
            output = module(example.clone())
        module.train()(example.clone())
    if dropping.seen:
        notes.append("drops values when it is scored too; pass training=self.training to dropout")
    if gives_logits and (output >= 0).all() and torch.allclose(output.sum(-1), torch.ones(())):
        notes.append("ends in a softmax, and netsim applies its own; return the logits")
    if isinstance(returned[-1], tuple | list) and len(returned[-1]) > 1:
        notes.append(f"returns {len(returned[-1])} values, and the loss is that of the first alone")
    return notes
