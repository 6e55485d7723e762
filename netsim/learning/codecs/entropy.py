"""Rounding, then entropy coding under a prior that both ends learn from the messages so far."""

import math
from typing import Annotated, Any, ClassVar, Literal

import constriction
import numpy as np
from pydantic import Field

from netsim.learning.codecs.base import Codec, Coder
from netsim.learning.stateful import Stateful
from netsim.settings import Number

LARGEST_SYMBOL = 127
_SYMBOLS = np.arange(-LARGEST_SYMBOL, LARGEST_SYMBOL + 1)
_FIRST_GUESS = 1 / (math.pi * (1 + _SYMBOLS**2.0))  # a Cauchy law, with the weight of one symbol
_CONTEXTS = 64  # wider messages share a histogram among neighbouring features
_MEMORY = 1024  # symbols, in a context, over which old counts fade by 1/e


class EntropyCoder(Coder, Stateful):
    """An asymmetric numeral system coder with a running histogram for each feature.

    If `relative`, the step is scaled to each message and sent in front of it as a float32.
    Otherwise nothing but the code is sent, and values beyond 127 steps are clipped.
    """

    lasting = ("_counts",)
    encode_cost: ClassVar[float] = 5.0
    decode_cost: ClassVar[float] = 15.0

    def __init__(self, step: float, *, relative: bool, stochastic: bool = False) -> None:
        self._step, self._relative, self._stochastic = step, relative, stochastic
        self._counts: np.ndarray | None = None
        self._last: list[np.ndarray] = []
        self._built: list[tuple[slice, Any]] = []

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_built": [], "_last": []}  # constriction's models cannot be copied

    def _models(self, columns: int) -> list[tuple[slice, Any]]:
        """For each context, its columns and its law."""
        if self._built:
            return self._built
        contexts = min(columns, _CONTEXTS)
        counts = np.zeros((contexts, 1)) if self._counts is None else self._counts
        edges = [index * columns // contexts for index in range(contexts + 1)]
        categorical = constriction.stream.model.Categorical
        self._built = [
            (slice(edges[index], edges[index + 1]), categorical(weights, perfect=False))
            for index, weights in enumerate(counts + _FIRST_GUESS)
        ]
        return self._built

    def encode(self, values: np.ndarray, rng: np.random.Generator) -> bytes:
        step = np.float32(self._step)
        if self._relative:
            rms = math.sqrt(np.square(values, dtype=np.float64).mean())
            step = np.float32(max(self._step * rms, np.abs(values).max() / LARGEST_SYMBOL))
        offsets = rng.random(values.shape, np.float32) if self._stochastic else np.float32(0.5)
        rounded = np.floor(values / (step or 1) + offsets).clip(-LARGEST_SYMBOL, LARGEST_SYMBOL)
        symbols = rounded.astype(np.int32) + LARGEST_SYMBOL
        models = self._models(values.shape[1])
        self._last = contexts = [symbols[:, columns].ravel() for columns, _ in models]
        stack = constriction.stream.stack.AnsCoder()
        for context, (_, model) in reversed([*zip(contexts, models, strict=True)]):
            stack.encode_reverse(context, model)
        # The coder works in 32-bit words. The zero bytes that fill the last need not be sent.
        code = stack.get_compressed().astype("<u4").tobytes().rstrip(b"\0")
        return (step.astype("<f4").tobytes() if self._relative else b"") + code

    def decode(self, data: bytes, shape: tuple[int, int]) -> np.ndarray:
        step = np.float32(self._step)
        if self._relative:
            step, data = np.frombuffer(data[:4], "<f4")[0], data[4:]
        words = np.frombuffer(data + bytes(-len(data) % 4), "<u4").astype(np.uint32)
        stack = constriction.stream.stack.AnsCoder(words)
        self._last = contexts = [
            stack.decode(model, shape[0] * (columns.stop - columns.start))
            for columns, model in self._models(shape[1])
        ]
        symbols = np.hstack([context.reshape(shape[0], -1) for context in contexts])
        return (symbols - LARGEST_SYMBOL).astype(np.float32) * step

    def adapt(self) -> None:
        counts = np.array(
            [np.bincount(each, minlength=len(_SYMBOLS)) for each in self._last], float
        )
        if self._counts is not None:
            counts += self._counts * math.exp(-len(self._last[0]) / _MEMORY)
        self._counts, self._built = counts, []


class Entropy(Codec):
    """Values rounded to a grid and entropy coded: Remark 4 of Moldoveanu and Zaidi."""

    per_tensor: ClassVar[bool] = True

    kind: str = "entropy"
    step: Annotated[Number, Field(gt=0)] = 0.5
    """The grid's step, in units of the message's root mean square."""
    rounding: Literal["nearest", "stochastic"] = "nearest"
    """`stochastic` is right on average, which suits gradients on a coarse grid."""

    def coder(self) -> Coder:
        return EntropyCoder(self.step, relative=True, stochastic=self.rounding == "stochastic")
