"""A Gaussian target that each data node sees through noise of its own."""

from itertools import cycle, islice
from typing import Annotated, Literal

from pydantic import Field

from netsim.learning.data.sources.dataset import KEY, Dataset
from netsim.memory import require_memory
from netsim.settings import ONE_OR_MORE, Count, Number, Settings
from netsim.streams import generator


class Gaussian(Settings):
    """Regression with a known answer: Y ~ N(0, 1), and view j is Y + N(0, 1 / snr_j).

    `netsim.theory` gives the most that can be learned of Y at any rate.
    """

    kind: Literal["gaussian"] = "gaussian"
    snr: Annotated[tuple[Annotated[Number, Field(gt=0)], ...], ONE_OR_MORE, Field(min_length=1)] = (
        3,
    )
    """Each view's signal-to-noise ratio, not in dB. The list repeats if there are more nodes."""
    samples: Count = 20_000
    """The number of samples, training and test together."""

    def make(self, nodes: int, seed: int) -> Dataset:
        """Draws the samples."""
        require_memory(12 * self.samples * nodes, "the views", "use fewer", (*KEY, "samples"))
        target = generator(seed, "data", "target").standard_normal((self.samples, 1))
        views = [
            generator(seed, "data", "view", node).normal(target, snr**-0.5)
            for node, snr in enumerate(islice(cycle(self.snr), nodes))
        ]
        return Dataset(target, views)
