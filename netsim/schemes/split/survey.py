"""What would cross a cut after each module of an encoder, found by running it.

A tensor crosses if it is made before the cut, is used after it, and depends on something that only
the client has: the input, its weights, or its random draws. What is derived from a mask, as a
matrix of attention is from the padding, is derived again at the hub, so only the mask crosses.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.weak import WeakIdKeyDictionary

from netsim.learning import randomness
from netsim.learning.models.flops import Counter, counting
from netsim.learning.models.state import own_name, tensors_of
from netsim.learning.payload import value_bits
from netsim.schemes.split import tracing
from netsim.schemes.split.cut_tensors import Piece
from netsim.schemes.split.tracing import Call, Key, Tracer


class Uncuttable(Exception):
    """Why there can be no cut at some place."""


@dataclass(frozen=True)
class Plan:
    """How to cut one run of `forward`, in training or in eval mode."""

    after: Call
    keys: list[Key]
    """Of the tensors that cross, in the order of the pieces."""
    masks: set[Key]
    """Those of them that the hub takes up where they are made, and not at the cut."""


@dataclass(frozen=True)
class NamedCut:
    """A cut after one module of an encoder."""

    plans: dict[bool, Plan]
    """By whether the module is training."""
    pieces: list[Piece]
    in_front: set[str]
    """The changing tensors that are the client's, by name."""
    behind: set[str]
    client_flops: int
    """For each sample, forward and back."""
    ops: int
    """How many operations come before it, which tells cuts apart."""


@dataclass(eq=False)
class _Value:
    """A tensor that the hub could not work out by itself."""

    key: Key
    like: Tensor
    """Its shape and type, and whether it requires gradients."""
    made_at: int
    masks: "frozenset[_Value] | None" = None
    """Those from which it follows with no weights, if there are such."""
    used_at: int = -1


@dataclass
class _Return:
    ops: int
    flops: int
    autograd_nodes: int
    outputs: list[_Value] = field(default_factory=list)


class _Trace(Tracer):
    """One run of `encoder`, whose `changing` tensors are given by name."""

    def __init__(self, encoder: nn.Module, batch: Tensor, changing: Collection[str]) -> None:
        super().__init__()
        self.values: dict[Key, _Value] = {}
        self.returns: dict[Call, _Return] = {}
        self.uses: defaultdict[str, list[int]] = defaultdict(list)
        """The operations that read each changing tensor."""
        self.leaks: list[tuple[int, Call, _Value | None]] = []
        """Where values reached Python; None stands for a changing tensor's."""
        self._names = {id(t): name for name, t in tensors_of(encoder).items() if name in changing}
        self._value_of, self._ops = WeakIdKeyDictionary(), 0
        self._note(tracing.INPUT, batch, None, made_at=-1)
        with randomness.seeded(0), torch.set_grad_enabled(encoder.training):
            with counting() as self._counter:
                output = self.run(encoder, batch)
            if output in self._value_of:
                self._value_of[output].used_at = self._ops
            self.backward = Counter()
            if output.requires_grad:
                with counting() as self.backward:
                    output.sum().backward()

    def _note(self, key: Key, tensor: Tensor, masks: Any, made_at: int) -> None:
        learns = tensor.requires_grad
        like = torch.empty(tensor.shape, dtype=tensor.dtype, device="meta", requires_grad=learns)
        value = _Value(key, like, made_at, masks)
        if masks is None and tensor.dtype == torch.bool:
            value.masks = frozenset([value])
        self.values[key] = self._value_of[tensor] = value

    def operate(self, name: str, function: Any, args: Any, kwargs: Any) -> Any:
        flops = self._counter.flops
        result = function(*args, **kwargs)
        read = tracing.read_by(name, args, kwargs, result)
        parents = [self._value_of[tensor] for tensor in read if tensor in self._value_of]
        weights = [self._names[id(tensor)] for tensor in read if id(tensor) in self._names]
        for parent in parents:
            parent.used_at = self._ops
        for weight in weights:
            self.uses[weight].append(self._ops)
        if name in tracing.LEAVES_TORCH:
            sources = [*parents, *(None for _ in weights)]
            self.leaks += [(self._ops, self.stack[-1], source) for source in sources]
        is_own = bool(weights) or tracing.draws(name)
        works = self._counter.flops > flops or any(isinstance(at, nn.Parameter) for at in read)
        masks = None
        if not (is_own or works) and all(parent.masks for parent in parents):
            masks = frozenset().union(*(parent.masks for parent in parents))
        made = self.made(name, args, result)
        for key, tensor in made if parents or is_own else ():
            self._note(key, tensor, masks, self._ops)
        self._ops += bool(read or made)
        return result

    def returned(self, call: Call, output: Any) -> Any:
        values = [self._value_of[at] for at in tracing.tensors_in(output) if at in self._value_of]
        nodes = torch.autograd._get_sequence_nr()
        self.returns[call] = _Return(self._ops, self._counter.flops, nodes, values)
        return output

    def last_call(self, path: str) -> Call | None:
        """Of the module at `path`, or of any in it."""
        within = (call for call in reversed(self.returns) if f"{call[0]}.".startswith(f"{path}."))
        return next(within, None)

    def plan(self, path: str) -> Plan:
        if (call := self.last_call(path)) is None:
            raise Uncuttable("that module is never called")
        cut, masks = self.returns[call], set[_Value]()
        for at, caller, value in self.leaks:
            if at < cut.ops < self.returns[caller].ops:
                if value is None or not value.masks:
                    raise Uncuttable(
                        "`forward` takes a tensor's value into Python before it, which may steer "
                        "what runs at the hub"
                    )
                masks |= value.masks
        live = [each for each in self.values.values() if each.made_at < cut.ops <= each.used_at]
        derived = [each for each in live if each.masks and each not in cut.outputs]
        for value in derived:
            if sum(map(_bits, value.masks or ())) <= _bits(value):
                masks |= value.masks or set()
        crossing = masks | {at for at in live if at not in derived or not at.masks <= masks}  # type: ignore[operator]
        keys = [key for key, value in self.values.items() if value in crossing]
        return Plan(call, keys, {mask.key for mask in masks})


def _bits(value: _Value) -> int:
    return value.like.numel() * value_bits(value.like)


class Survey:
    """The cuts of a working copy of an encoder, whose `changing` tensors are given by name."""

    def __init__(self, encoder: nn.Module, example: Tensor, changing: Collection[str]) -> None:
        self._changing = changing
        # Two sizes of batch show which axis of each tensor follows the batch's.
        self._traces = {
            training: [
                _Trace(encoder.train(training), example[rows], changing)
                for rows in ([0, 1], [0, 1, 0])
            ]
            for training in (True, False)
        }

    def after(self, path: str) -> NamedCut:
        """The cut after the module at `path`. Raises `Uncuttable`."""
        plans = {training: two.plan(path) for training, (two, _) in self._traces.items()}
        pieces, in_eval = (self._pieces(plans[mode], *self._traces[mode]) for mode in (True, False))
        if not pieces:
            raise Uncuttable("nothing after it depends on what comes before")
        if [(at.shape, at.dtype) for at in pieces] != [(at.shape, at.dtype) for at in in_eval]:
            raise Uncuttable("other tensors would cross it in training than in scoring")
        trace = self._traces[True][0]
        cut = trace.returns[plans[True].after]
        in_front = {name for name in self._changing if self._is_in_front(name, plans)}
        by_node = trace.backward.by_autograd_node.items()
        flops = cut.flops + sum(own for node, own in by_node if node < cut.autograd_nodes)
        return NamedCut(plans, pieces, in_front, {*self._changing} - in_front, flops // 2, cut.ops)

    def _pieces(self, plan: Plan, two: _Trace, three: _Trace) -> list[Piece]:
        pieces = []
        for key in plan.keys:
            small, large = two.values[key].like, three.values.get(key, two.values[key]).like
            sides = list(zip(small.shape, large.shape, strict=False))
            axes = [axis for axis, (a, b) in enumerate(sides) if a != b]
            if len(axes) != 1 or 3 * small.numel() != 2 * large.numel():
                raise Uncuttable(
                    f"a result of `{key[1]}` would cross it that has no fixed size for each sample"
                )
            if small.is_complex():
                raise Uncuttable(f"a result of `{key[1]}` would cross it that is complex")
            pieces.append(Piece.of(small, samples=2, axis=axes[0]))
        return pieces

    def _is_in_front(self, name: str, plans: dict[bool, Plan]) -> bool:
        sides = {
            at < trace.returns[plans[training].after].ops
            for training, (trace, _) in self._traces.items()
            for at in trace.uses.get(name, ())
        }
        if len(sides) > 1:
            raise Uncuttable(f"both sides would use `{own_name(name)}`")
        if sides:
            return sides.pop()
        # A tensor that is never used goes with the nearest module around it that is.
        trace = self._traces[True][0]
        around = (name.rsplit(".", up)[0] for up in range(1, name.count(".") + 1))
        call = next(filter(None, map(trace.last_call, around)))
        return trace.returns[call].ops <= trace.returns[plans[True].after].ops
