"""What was understood of the data, in a few lines for the user to check."""

import numpy as np

from netsim.errors import count, shortlist
from netsim.learning.data.samples import Data
from netsim.mapped import Mapped

_SHOWN = 6


def describe(data: Data) -> list[str]:
    """The numbers of samples, then the classes or targets, then the views."""
    samples = f"{len(data.train):,} training and {count(len(data.test), 'test sample')}"
    return [samples, _labels(data), *_views(data)]


def _labels(data: Data) -> str:
    if data.classes is None:
        return f"regression of {count(len(data.label_scale), 'target')}"
    if data.task == "next-token":
        return f"the next token, of {data.classes:,}"
    labels = np.concatenate([data.train.labels[:], data.test.labels[:]])
    if data.task == "multi-label":
        sizes, kind = np.count_nonzero(labels, axis=0), "labels, any number for each sample"
    else:
        sizes, kind = np.bincount(labels, minlength=data.classes), "classes"
    listed = [f"{name!r} ({size:,})" for name, size in zip(data.inputs.classes, sizes, strict=True)]
    return f"{data.classes:,} {kind}: {shortlist(listed, 2 * _SHOWN)}"


def _views(data: Data) -> list[str]:
    def one(view: int) -> str:
        shape, columns = data.inputs.places[view].shape, data.inputs.columns(view)
        shape = shape[1:] if data.time_axis and len(shape) == 3 else shape
        unit = "token" if data.tokens else "feature"
        size = count(shape[0], unit) if len(shape) == 1 else " x ".join(map(str, shape))
        if isinstance(data.train.views[view], Mapped):
            size += ", read as needed"
        return f"{size}: {shortlist(columns, 2 * _SHOWN)}" if columns else size

    views = len(data.inputs.places)
    alike = all(places.shape == data.inputs.places[0].shape for places in data.inputs.places)
    shown = [one(view) for view in range(min(views, _SHOWN))]
    if alike and len(set(shown)) == 1:
        return [f"{count(views, 'view')} of {shown[0]}"]
    lines = [f"view {number}, {text}" for number, text in enumerate(shown, 1)]
    if views > _SHOWN:
        lines.append(f"and {count(views - _SHOWN, 'more view')}")
    return lines
