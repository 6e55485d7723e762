"""How raw samples become what a model takes, and what its outputs stand for."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from netsim.errors import InputError
from netsim.learning.data.missing import Missing
from netsim.learning.data.sources.categories import NO_CATEGORY
from netsim.tabular.names import common_spelling


@dataclass(frozen=True, eq=False)
class Inputs:
    """A sample's features are numbered in the source's order, with images flattened."""

    names: tuple[str, ...]
    """Each feature's column, if the source names them."""
    categories: tuple[str | None, ...]
    """For each named feature, the category that it indicates; None for a number."""
    mean: np.ndarray
    """Each feature's mean over the training samples."""
    deviation: np.ndarray
    """Each feature's standard deviation over them; 1 for a constant."""
    missing: Missing
    """What marks a missing value."""
    fill: np.ndarray
    """What stands in for a feature's missing value; NaN if the run filled none."""
    places: tuple[np.ndarray, ...]
    """For each view, the numbers of its features, in the shape of one sample."""
    types: tuple[np.dtype, ...]
    """For each view, float32 or int64."""
    classes: tuple[Any, ...]
    """The label that each of a model's outputs stands for; empty for regression."""
    label_mean: np.ndarray
    """For regression, each target is `output * label_deviation + label_mean`."""
    label_deviation: np.ndarray
    tokenize: Callable[[Sequence[Any]], np.ndarray] | None = None
    """From texts to their rows of ids, if the source has texts."""

    def columns(self, view: int) -> list[str]:
        """The columns that a view is made of, in order; empty if they have no names."""
        places = self.places[view].ravel() if self.names else ()
        return list(dict.fromkeys(self.names[place] for place in places))

    def views(self, samples: Any) -> list[np.ndarray]:
        """The views of raw `samples` as the models take them, without the noise of `noisy` views.

        `samples` is a data frame with the source's columns, a list of texts, or an array with all
        the features of each sample. Images have their channels first, and their final size.
        """
        if self.tokenize:
            samples = self.tokenize(list(samples))[:, : self.mean.size]
        by_name = self.names and hasattr(samples, "columns")
        if by_name and len({*zip(self.names, self.categories, strict=True)}) < len(self.names):
            raise InputError("found a data frame, expected an array of (windows, channels, time)")
        values = self._features(samples) if by_name else np.asarray(samples, np.float64)
        if values.ndim < 2 or not len(values) or values[0].size != self.mean.size:
            raise InputError(
                f"found the shape {values.shape}, expected samples of {self.mean.size} features"
            )
        if values.ndim == 4 and values.shape[3] in (3, 4) and values.shape[1] > 4:
            raise InputError(f"found the shape {values.shape}, expected the channels first")
        values = values.reshape(len(values), -1)
        is_number = np.ones(self.mean.size, bool)
        if self.categories:
            is_number = np.array([category is None for category in self.categories])
        values = np.where(self.missing.in_features(values) & is_number, self.fill, values)
        faults = np.argwhere(~np.isfinite(values))
        if len(faults):
            row, place = faults[0]
            feature = repr(self.names[place]) if self.names else place
            raise InputError(f"sample {row} has no number for the feature {feature}")
        standard = (values - self.mean) / self.deviation
        views = zip(self.places, self.types, strict=True)
        return [np.ascontiguousarray(standard[:, places], kind) for places, kind in views]

    def _features(self, frame: Any) -> np.ndarray:
        values = np.empty((len(frame), len(self.names)))
        indicators: dict[str, dict[str, int]] = {}
        for place, (name, category) in enumerate(zip(self.names, self.categories, strict=True)):
            if name not in frame.columns:
                raise InputError(f"the samples lack the column {name!r}")
            if category is not None:
                indicators.setdefault(name, {})[category] = place
                continue
            column = frame[name].mask(self._marked(frame[name]))
            try:
                values[:, place] = column.astype("Float64").to_numpy(float, na_value=np.nan)
            except (TypeError, ValueError):
                raise InputError(f"the column {name!r} holds {column.dtype}, not numbers") from None
        for name, places in indicators.items():
            found = [common_spelling(str(cell).strip()) for cell in frame[name]]
            if NO_CATEGORY in places:
                lacking = self._marked(frame[name]) | frame[name].isin(self.missing.numbers)
                found = np.where(lacking, NO_CATEGORY, found).tolist()
            if unknown := set(found) - set(places):
                raise InputError(f"the column {name!r} had no category {min(unknown)!r}")
            values[:, list(places.values())] = np.array(found)[:, None] == np.array(list(places))
        return values

    def _marked(self, column: Any) -> Any:
        """Where a frame's column is empty, or has a text that marks a missing value."""
        texts = column.astype(str).str.strip().str.lower()
        return column.isna() | texts.isin(["", "?", *self.missing.texts])
