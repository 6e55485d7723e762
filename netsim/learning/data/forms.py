"""The types and shapes in which a view can reach a model."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from netsim.learning.data.samples import Data
from netsim.learning.data.views import View
from netsim.mapped import each


@dataclass(frozen=True)
class Form:
    """How a view differs from the way in which `prepare` holds it."""

    as_floats: bool = False
    """Whether whole numbers become float32."""
    two_axes: bool = False
    """Whether a sample of (1, rows, columns) gets back the two axes that it has in the source."""

    def of_samples(self, samples: np.ndarray) -> np.ndarray:
        """`samples` in this form."""
        samples = samples[:, 0] if self.two_axes else samples
        return samples.astype(np.float32) if self.as_floats else samples

    def of(self, view: View) -> View:
        """`view` in this form."""
        facts = (at[0] if self.two_axes else at for at in (view.bits, view.places))
        return View(each(self.of_samples, view.train), each(self.of_samples, view.test), *facts)


def possible_forms(data: Data, view: View) -> list[Form]:
    """Those of one of the views of `data`, the nearest to the source's first."""
    may_cast = view.train.dtype.kind == "i" and not data.tokens
    has_added_axis = data.has_added_axis and view.train.ndim == 4
    return [
        Form(as_floats, two_axes)
        for two_axes in ((True, False) if has_added_axis else (False,))
        for as_floats in ((False, True) if may_cast else (False,))
    ]


def in_forms(data: Data, forms: Sequence[Form]) -> Data:
    """`data` with each view in its form. Views that were one array still are."""
    if set(forms) == {Form()}:
        return data
    keys = [(id(view.train), form) for view, form in zip(data.views, forms, strict=True)]
    made = {key: key[1].of(view) for key, view in dict(zip(keys, data.views, strict=True)).items()}
    return data.with_views([made[key] for key in keys])
