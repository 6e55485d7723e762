"""Cuts a whole model into parts, after a number of its blocks or after a named module."""

from collections import OrderedDict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate, combinations
from typing import Any, cast

import torch
from torch import Tensor, nn

from netsim.errors import InputError, count, suggest
from netsim.learning.models import build
from netsim.learning.models.layers import Fusion
from netsim.learning.models.net import Net
from netsim.learning.models.state import Entry, Part, tensors_of
from netsim.schemes.split.cut_tensors import CutTensors, Piece
from netsim.schemes.split.halves import ClientHalf, HubHalf
from netsim.schemes.split.survey import NamedCut, Survey, Uncuttable
from netsim.units import readable

_CUTS_SHOWN = 24
_UNITS = ("bit", "bit", "FLOP", "FLOP")


@dataclass(frozen=True)
class Segment:
    """The piece of a model that runs at one place."""

    net: Net
    part: Part
    """Its weights among those of the whole model."""
    sends: CutTensors


class _Rest(Fusion):
    """The rest of each encoder, on the activations that came side by side, and the decoder."""

    def __init__(
        self, encoders: Sequence[Any], decoder: nn.Sequential, pieces: Sequence[Piece]
    ) -> None:
        super().__init__(encoders, decoder)
        self._tensors = CutTensors(pieces)

    def chains(self) -> list[nn.Module] | None:
        pieces = self._tensors.pieces
        if any(piece.dtype != torch.float32 for piece in pieces):
            return None
        if len(pieces) == 1 and len(pieces[0].shape) == 2:
            return super().chains()
        return None if any(self.encoders) else [nn.Sequential(), self.decoder]

    def forward(self, *activations: Tensor) -> Tensor:
        return super().forward(*self._tensors.unpacked(activations[0]))


def _blocks(blocks: nn.Module, start: int, end: int | None = None) -> nn.Sequential:
    return nn.Sequential(OrderedDict(list(blocks._modules.items())[start:end]))  # type: ignore[arg-type]


class Cutter:
    """The cuts of `whole`. They raise `Uncuttable`."""

    def __init__(self, whole: Net, u_shaped: bool) -> None:
        self._whole, self._fusion, self._u_shaped = whole, cast(Fusion, whole.module), u_shaped
        self._encoders = cast(list[build.Encoder], list(self._fusion.encoders))
        self._depth, self._paths = len(self._encoders[0]), self._encoders[0].paths
        self._decoder_end = len(self._fusion.decoder) - u_shaped
        """The hub's part of the decoder ends here."""
        if self._decoder_end < 0:
            raise InputError(
                "the client would keep the decoder's last layer, and model.decoder is none",
                ("u_shaped",),
            )

    def cut(self, cut: int | str | None) -> dict[str, Segment]:
        """The client's `front`, the hub's `middle` and, if U-shaped, the client's `back`."""
        if isinstance(cut, str):
            return self._after(cut)
        ends = self._block_ends()
        if cut is not None and cut <= len(ends):
            return self._after(ends[cut - 1])
        return self._at(self._depth if cut is None else cut - len(ends), len(ends))

    def _block_ends(self) -> list[str]:
        """Where numbers cut a user's nn.Sequential that is kept whole for its hooks or methods."""
        own: Any = self._encoders[0].own if "" in self._paths else None
        if getattr(type(own), "forward", None) is not nn.Sequential.forward:
            return []
        if len({*map(id, own)}) < len(own):  # a name would stand for the layer's last call
            return []
        names = list(own._modules)
        return [names[end - 1] for end in accumulate(map(len, build.in_blocks(list(own))))][:-1]

    def _at(self, cut: int, inner: int = 0) -> dict[str, Segment]:
        fusion, depth, end = self._fusion, self._depth, self._decoder_end
        if cut >= depth + end:
            blocks = count(inner + depth + len(fusion.decoder), "block")
            kept = " and, U-shaped, the last" if self._u_shaped else ""
            raise Uncuttable(
                f"the client would run {inner + cut} of the model's {blocks}{kept}, which leaves "
                "the hub none"
            )
        fronts = [_blocks(encoder, 0, cut) for encoder in self._encoders]
        outputs = list(map(build.output_of, fronts, self._whole.examples))
        if not all(isinstance(output, Tensor) for output in outputs):
            raise Uncuttable("that block gives several values, so name its last module")
        trunk = _blocks(fusion.decoder, 0, max(cut - depth, 0))
        front = self._segment(Fusion(fronts, trunk, fusion.view_dropout), self._whole.examples)
        if cut > depth:
            rest = Fusion([nn.Sequential()], _blocks(fusion.decoder, cut - depth, end))
            return self._chain(front, rest)
        learns = front.net.learns
        pieces = [Piece.of(each.requires_grad_(learns), len(each)) for each in outputs]
        rests = [_blocks(encoder, cut) for encoder in self._encoders]
        rest = _Rest(rests, _blocks(fusion.decoder, 0, end), pieces)
        return self._chain(Segment(front.net, front.part, CutTensors(pieces)), rest)

    @cached_property
    def _surveys(self) -> list[Survey]:
        whole, copy = self._whole, cast(Fusion, self._whole.holding(self._whole.initial))
        views = zip(self._encoders, copy.encoders, whole.examples, strict=True)
        surveys = []
        for encoder, working_copy, example in views:
            one_name_each = {entry: name for name, entry in whole.entries_of(encoder).items()}
            surveys.append(Survey(working_copy, example, set(one_name_each.values())))
        return surveys

    def _named(self, name: str) -> list[NamedCut]:
        """For each view."""
        if any(name not in encoder.paths for encoder in self._encoders):
            raise Uncuttable(
                f"the model has no module {name!r}; {suggest(name, filter(None, self._paths))}"
                if self._paths
                else "a built-in model is cut by number"
            )
        views = zip(self._surveys, self._encoders, strict=True)
        cuts = [survey.after(encoder.paths[name]) for survey, encoder in views]
        if not (self._decoder_end or self._hub_flops(cuts) or any(cut.behind for cut in cuts)):
            raise Uncuttable("that leaves the hub nothing to do")
        return cuts

    def _hub_flops(self, cuts: Sequence[NamedCut]) -> int:
        whole, back = self._whole, 0
        if self._u_shaped:
            back = 6 * cast(nn.Linear, self._fusion.decoder[-1]).weight.numel()
        total = whole.forward_flops + whole.backward_flops
        return total - back - sum(cut.client_flops for cut in cuts)

    def _after(self, name: str) -> dict[str, Segment]:
        fusion, examples, cuts = self._fusion, self._whole.examples, self._named(name)
        views = list(zip(self._encoders, cuts, examples, strict=True))
        clients = {
            id(tensor)
            for encoder, cut, _ in views
            for name, tensor in tensors_of(encoder).items()
            if name in cut.in_front
        }
        fronts: list[Any] = [ClientHalf(encoder, cut) for encoder, cut, _ in views]
        rests = [HubHalf(encoder, cut, example[0]) for encoder, cut, example in views]
        part = self._whole.part(lambda entry: id(entry.tensor) in clients)
        module = Fusion(fronts, nn.Sequential(), fusion.view_dropout)
        net = Net(module, examples, whole=self._whole, owns=part)
        front = Segment(net, part, CutTensors([piece for cut in cuts for piece in cut.pieces]))
        widths = [sum(piece.width for piece in cut.pieces) for cut in cuts]
        matrices = [Piece((-1, width), width, torch.float32, net.learns) for width in widths]
        rest = _Rest(rests, _blocks(fusion.decoder, 0, self._decoder_end), matrices)
        return self._chain(front, rest, left_out=clients)

    def _segment(
        self, module: nn.Module, examples: Sequence[Tensor], left_out: Any = ()
    ) -> Segment:
        own = {*map(id, tensors_of(module).values())}.difference(left_out)
        part = self._whole.part(lambda entry: id(entry.tensor) in own)
        net = Net(module, examples, whole=self._whole, owns=part)
        return Segment(net, part, CutTensors([Piece.of(net.output, len(net.output))]))

    def _chain(self, front: Segment, rest: nn.Module, left_out: Any = ()) -> dict[str, Segment]:
        segments = {"front": front, "middle": self._segment(rest, [front.net.output], left_out)}
        if self._u_shaped:
            back = Fusion([nn.Sequential()], _blocks(self._fusion.decoder, self._decoder_end))
            segments["back"] = self._segment(back, [segments["middle"].net.output])
        for one, other in combinations(segments.values(), 2):
            for entry in (at for at in one.part.entries if at in other.part.entries):
                raise Uncuttable(f"both sides would use `{self._name_of(entry)}`")
        return segments

    def _name_of(self, entry: Entry) -> str:
        """The user's, also for a layer of an nn.Sequential, whose layers stand in blocks here."""
        for encoder in self._encoders:
            for name, path in encoder.paths.items():
                if name and encoder.get_submodule(path) is entry.owner:
                    return f"{name}.{entry.name.rpartition('.')[2]}"
        return entry.own_name

    def table(self) -> list[str]:
        """The possible cuts and what each costs, as lines of text. Of many, the outermost."""
        numbered, named = list(self._numbered_rows()), list(self._named_rows())
        shown = named
        for dots in sorted({row[0].count(".") for row in named}, reverse=True)[:-1]:
            if len(shown) > _CUTS_SHOWN:
                shown = [row for row in named if row[0].count(".") < dots]
        if not (shown or numbered):
            return []
        head = ("cut", "sent", "returned", "client", "hub")
        rows = [head] + [
            (cut, *(readable(at, unit) for at, unit in zip(costs, _UNITS, strict=True)))
            for cut, *costs in (*shown, *numbered)
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])
            for row in rows
        ]
        if deeper := [row[0] for row in named if row not in shown]:
            lines.append(f"and {len(deeper)} more inside these, such as {deeper[len(deeper) // 2]}")
        return lines

    def _numbered_rows(self) -> Iterator[tuple[Any, ...]]:
        for number in range(1, len(self._block_ends()) + self._depth + self._decoder_end):
            with suppress(Uncuttable):
                segments = self.cut(number)
                flops = {
                    at: s.net.forward_flops + s.net.backward_flops for at, s in segments.items()
                }
                sends, hub = segments["front"].sends, flops.pop("middle")
                yield str(number), sends.bits, sends.gradient_bits, sum(flops.values()), hub

    def _named_rows(self) -> Iterator[tuple[Any, ...]]:
        """Of the modules that end at one place, the outermost names it."""
        found: dict[int, tuple[Any, ...]] = {}
        total = self._whole.forward_flops + self._whole.backward_flops
        for name in (name for name in self._paths if name and not name.isdecimal()):
            with suppress(Uncuttable):
                cuts = self._named(name)
                sends = CutTensors([piece for cut in cuts for piece in cut.pieces])
                hub = self._hub_flops(cuts)
                row = name, sends.bits, sends.gradient_bits, total - hub, hub
                found.setdefault(cuts[0].ops, row)
        return (found[ops] for ops in sorted(found))
