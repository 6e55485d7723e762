"""Feature skew: every node sees the same classes, through a sensor of its own."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from netsim.learning.data.features import is_image, require_images
from netsim.learning.data.partitions import KEY, Iid, Shares, members
from netsim.mapped import Array, Mapped
from netsim.settings import Number
from netsim.streams import generator


class Features(Iid):
    """Equal random shares, each under its node's own transform: x' = gain * rotate(x) + offset.

    A node draws its angle once, and a gain and an offset for each channel or column. Its test
    share is transformed like its training share, so the whole test set mixes all the transforms.
    """

    kind: Literal["features"] = "features"  # type: ignore[assignment]
    rotation_deg: Annotated[Number, Field(ge=0, le=180)] | None = None
    """Angles are uniform between plus and minus this. By default 90, for images."""
    gain: Annotated[Number, Field(ge=1, le=1e6)] = 2
    """Gains are log-uniform between 1 / gain and gain."""
    offset: Annotated[Number, Field(ge=0, le=1e6)] = 0.5
    """Offsets are uniform between plus and minus this, in standard deviations of the feature."""

    def transform(self, values: Array, shares: Shares, seed: int, view: int) -> Array:
        """`values`, the training and then the test samples, which the caller gives up, changed."""
        from scipy import ndimage

        widest_deg = self.rotation_deg
        if widest_deg is None:
            widest_deg = 90 if is_image(values) else 0
        if widest_deg:
            require_images(values, (*KEY, "rotation_deg"))
        shape = (values.shape[1], *[1] * (values.ndim - 2))
        test_from, owners = sum(map(len, shares.train)), np.empty(len(values), int)
        for node, (train, test) in enumerate(zip(shares.train, shares.test, strict=True)):
            owners[train] = owners[test_from + test] = node

        def changed(samples: np.ndarray, rows: np.ndarray | slice) -> np.ndarray:
            samples = samples.astype(np.float32, copy=False)
            nodes, numbers = np.unique(owners[rows], return_inverse=True)
            for node, places in zip(nodes, members(numbers, len(nodes)), strict=True):
                rng = generator(seed, "data", "transform", node, view)
                angle_deg = rng.uniform(-widest_deg, widest_deg)
                gain = self.gain ** rng.uniform(-1, 1, shape)
                offset = self.offset * rng.uniform(-1, 1, shape)
                own = samples[places]
                if angle_deg:
                    own = ndimage.rotate(own, angle_deg, (2, 3), False, order=1, mode="nearest")
                samples[places] = gain * own + offset
            return samples

        if isinstance(values, Mapped):
            return Mapped(lambda rows: changed(values[rows], rows), len(values))
        return changed(values, slice(None))
