"""Locating a transmitter from the signal strength at several receivers."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from netsim.learning.data.sources.dataset import KEY, Dataset
from netsim.memory import require_memory
from netsim.radio.pathloss import PathLoss, UrbanMicro
from netsim.settings import Count, Settings
from netsim.streams import generator
from netsim.units import Hertz, Meters, Watts

_TERMINAL_HEIGHT_M = 1.5
_WAVES = 64


class Localization(Settings):
    """The radio localization task that motivates in-network learning (Moldoveanu and Zaidi).

    A transmitter stands at a uniform point of a square. The receivers, one for each data node,
    stand evenly on the inscribed circle. Each reports, in whole dBm,

        10 log10(|sqrt(P g) h + sqrt(N) w|^2),   g = 10^(-(path loss + shadowing) / 10),

    several times, with fresh h and w ~ CN(0, 1). Line of sight and shadowing are fixed functions
    of the place, as in a real street, so they can be learned.
    """

    kind: Literal["localization"] = "localization"
    side: Annotated[Meters, Field(gt=0)] = 200
    """The side of the square."""
    zones: Annotated[Count, Field(ge=2, le=100)] | None = None
    """Classify into a grid of this many zones a side. By default, regress the position in m."""
    readings: Count = 8
    """How many readings each receiver takes of a sample."""
    samples: Count = 10_000
    """The number of samples, training and test together."""
    pathloss: PathLoss = UrbanMicro()
    """The propagation model, as in `network.radio`."""
    carrier: Annotated[Hertz, Field(gt=0)] = 3.5e9
    """The carrier frequency."""
    shadowing: bool = True
    """Whether line of sight and shadowing vary with the place. If not, every path is clear."""
    fading: bool = True
    """Whether each reading has its own Rayleigh fade. If not, h = 1."""
    tx_power: Annotated[Watts, Field(gt=0)] = "23 dBm"  # type: ignore[assignment]
    """The transmitter's power, P."""
    noise: Watts = "-110 dBm"  # type: ignore[assignment]
    """The noise power in a reading, N."""

    def make(self, nodes: int, seed: int) -> Dataset:
        """Draws the samples, with one view for each of `nodes` receivers."""
        size_bytes = self.samples * self.readings * max(5 * nodes, 64)
        require_memory(size_bytes, "the readings", "use fewer", (*KEY, "samples"))
        unit_square = generator(seed, "data", "position").random((self.samples, 2))
        position_m = (unit_square - 0.5) * self.side
        views = []
        for node in range(nodes):
            angle = 2 * np.pi * node / nodes
            receiver_m = self.side / 2 * np.array([np.cos(angle), np.sin(angle)])
            rng = generator(seed, "data", "receiver", node)
            views.append(self._readings_dbm(self._loss_db(position_m, receiver_m, rng), rng))
        labels = position_m
        if self.zones:
            labels = (unit_square * self.zones).astype(int) @ [1, self.zones]
        return Dataset(labels, list(views))

    def _loss_db(
        self, position_m: np.ndarray, receiver_m: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        from scipy.special import ndtr

        model = self.pathloss
        nearest_m = max(model.ground_range_m[0], model.shortest_path_m)
        ground_m = np.maximum(np.linalg.norm(position_m - receiver_m, axis=1), nearest_m)
        path = (self.carrier, ground_m, model.station_height_m, _TERMINAL_HEIGHT_M)
        if not self.shadowing:
            return model.loss_db(*path, True)
        clear_m, blocked_m = model.shadow_correlation_m(np.array([True, False]))
        sight, clear, blocked = (
            gaussian_field(position_m, length_m, rng)
            for length_m in (blocked_m, clear_m, blocked_m)
        )
        los = ndtr(sight) <= model.los_probability(*path[1:])
        shadow_db = model.shadow_sigma_db(*path, los) * np.where(los, clear, blocked)
        return model.loss_db(*path, los) + shadow_db

    def _readings_dbm(self, loss_db: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        shape = (2, self.samples, self.readings)
        fade, noise = (rng.standard_normal(shape) + 1j * rng.standard_normal(shape)) / np.sqrt(2)
        signal = np.sqrt(self.tx_power) * 10 ** (-loss_db[:, None] / 20)
        received = signal * (fade if self.fading else 1) + np.sqrt(self.noise) * noise
        # Receivers report signal strength in one signed byte.
        return np.rint(20 * np.log10(np.abs(received)) + 30).clip(-128, 127).astype(np.int8)


def gaussian_field(position_m: np.ndarray, length_m: float, rng: np.random.Generator) -> np.ndarray:
    """A field of unit variance whose correlation over a distance d is exp(-d / length_m).

    It is a sum of plane waves. That correlation's spectrum is the bivariate Cauchy density, so
    the wave vectors are drawn from it.
    """
    waves = rng.standard_normal((_WAVES, 2)) / np.abs(rng.standard_normal((_WAVES, 1))) / length_m
    field = np.zeros(len(position_m))
    for wave, phase in zip(waves, rng.uniform(0, 2 * np.pi, _WAVES), strict=True):
        field += np.cos(position_m @ wave + phase)
    return field * np.sqrt(2 / _WAVES)
