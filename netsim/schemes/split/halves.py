"""The two sides of a named cut. Each calls the encoder's own `forward`, hooks and all.

The client stops it at the cut. The hub cannot start there, so it runs up to the cut on a stand-in
for the input, at no simulated cost, and goes on with the tensors that it was sent. It never sees
the input, and any use of something else that depends on the stand-in is an error.
"""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._python_dispatch import _disable_current_modes
from torch.utils.weak import WeakIdKeyDictionary

from netsim.errors import InputError
from netsim.learning.models.state import tensors_of
from netsim.schemes.split import tracing
from netsim.schemes.split.cut_tensors import CutTensors
from netsim.schemes.split.survey import NamedCut, Plan
from netsim.schemes.split.tracing import Call, Key, Tracer

_COSTLY = {"linear", "conv1d", "conv2d", "conv3d", "matmul", "addmm"}


def _strays() -> InputError:
    return InputError(
        "the model's `forward` takes other paths for other batches, and with them other tensors "
        "would cross this cut; cut where all paths meet",
        ("cut",),
    )


class _AtTheCut(BaseException):
    """Ends the client's run. No `except Exception` in a user's `forward` catches it."""


class _ClientRun(Tracer):
    def __init__(self, plan: Plan, input: Tensor, hubs: set[int]) -> None:
        super().__init__()
        self._plan, self._hubs, self.found = plan, hubs, {tracing.INPUT: input}

    def operate(self, name: str, function: Any, args: Any, kwargs: Any) -> Any:
        result = function(*args, **kwargs)
        if any(id(tensor) in self._hubs for tensor in tracing.read_by(name, args, kwargs, result)):
            raise _strays()
        for key, tensor in self.made(name, args, result):
            if key in self._plan.keys:
                self.found[key] = tensor.clone() if key in self._plan.masks else tensor
        return result

    def returned(self, call: Call, output: Any) -> Any:
        if call == self._plan.after:
            raise _AtTheCut
        return output


class _HubRun(Tracer):
    def __init__(
        self, plan: Plan, sent: dict[Key, Tensor], unknown: list[Tensor], forms: dict[str, Any]
    ) -> None:
        super().__init__()
        self._plan, self._sent, self._forms = plan, sent, forms
        self._unknown = WeakIdKeyDictionary(dict.fromkeys(unknown))
        """The tensors that the client has other values for, with those values if they were sent."""
        self._unknown[unknown[0]] = sent.get(tracing.INPUT)
        self.before_cut, self.is_past_cut = ExitStack(), False

    def operate(self, name: str, function: Any, args: Any, kwargs: Any) -> Any:
        if self.is_past_cut:
            args, kwargs = tracing.mapped((args, kwargs), self._as_sent)
            result = function(*args, **kwargs)
            self.require_known(tracing.read_by(name, args, kwargs, result))
            return result
        is_moot = name in _COSTLY and any(at in self._unknown for at in tracing.tensors_in(args))
        result = self._blank(function, args, kwargs) if is_moot else function(*args, **kwargs)
        read = tracing.read_by(name, args, kwargs, result)
        is_unknown = tracing.draws(name) or any(tensor in self._unknown for tensor in read)
        for key, tensor in self.made(name, args, result):
            if key in self._plan.masks:
                tensor.copy_(self._sent[key])
                self._unknown.pop(tensor, None)
            elif is_unknown:
                self._unknown[tensor] = self._sent.get(key)
        return result

    def _blank(self, function: Callable[..., Tensor], args: Any, kwargs: Any) -> Tensor:
        """Zeros in the form of a result whose values are of no use, to save the host's time."""
        forms = tracing.mapped((args, kwargs), lambda at: (at.shape, at.dtype, at.requires_grad))
        given = repr((function, forms, torch.is_grad_enabled()))
        if given not in self._forms:
            result = function(*args, **kwargs)
            self._forms[given] = result.shape, result.dtype, result.requires_grad
        shape, dtype, learns = self._forms[given]
        zero = torch.zeros((), dtype=dtype, device=args[0].device, requires_grad=learns)
        return zero.expand(shape).contiguous()

    def _as_sent(self, tensor: Tensor) -> Tensor:
        sent = self._unknown.get(tensor)
        return tensor if sent is None else sent

    def require_known(self, tensors: list[Tensor]) -> None:
        if any(tensor in self._unknown for tensor in tensors):
            raise _strays()

    def returned(self, call: Call, output: Any) -> Any:
        if call == self._plan.after:
            self.before_cut.close()
            self.is_past_cut = True
        return tracing.mapped(output, self._as_sent) if self.is_past_cut else output


class ClientHalf(nn.Module):
    """From a batch, the matrix of all that crosses `cut`."""

    def __init__(self, encoder: nn.Module, cut: NamedCut) -> None:
        super().__init__()
        self.encoder, self._cut, self._tensors = encoder, cut, CutTensors(cut.pieces)

    def forward(self, batch: Tensor) -> Tensor:
        plan, named = self._cut.plans[self.training], tensors_of(self.encoder)
        run = _ClientRun(plan, batch, {id(named[name]) for name in self._cut.behind})
        with suppress(_AtTheCut):
            run.run(self.encoder, batch)
            raise _strays()
        for key, piece in zip(plan.keys, self._cut.pieces, strict=True):
            if key not in run.found or run.found[key].numel() != len(batch) * piece.width:
                raise _strays()
        return self._tensors.packed([run.found[key] for key in plan.keys])


class HubHalf(nn.Module):
    """From that matrix, the encoder's output. `stand_in` is any one sample."""

    def __init__(self, encoder: nn.Module, cut: NamedCut, stand_in: Tensor) -> None:
        super().__init__()
        self.encoder, self._cut, self._tensors = encoder, cut, CutTensors(cut.pieces)
        self._stand_in, self._forms = stand_in, dict[str, Any]()

    def forward(self, matrix: Tensor) -> Tensor:
        plan, named = self._cut.plans[self.training], tensors_of(self.encoder)
        batch = torch.stack([self._stand_in.to(matrix.device)] * len(matrix))
        # Cloned, since the module may change them in place.
        sent = dict(zip(plan.keys, map(torch.clone, self._tensors.unpacked(matrix)), strict=True))
        run = _HubRun(plan, sent, [batch, *(named[at] for at in self._cut.in_front)], self._forms)
        with run.before_cut:
            run.before_cut.enter_context(_disable_current_modes())  # so that no FLOPs are counted
            output = run.run(self.encoder, batch)
        run.require_known([output])
        return output
