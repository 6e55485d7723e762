"""Arithmetic on arrays of samples: shrinking, standardizing, and their size in bits."""

from collections.abc import Sequence

import numpy as np

from netsim.errors import InputError, Key
from netsim.mapped import Array, blocks, spans

REAL_BITS = 32
_LARGEST = np.finfo(np.float32).max


def is_image(values: Array) -> bool:
    """Whether `values` are (samples, channels, height, width), and not rows of features."""
    return values.ndim == 4


def is_whole(values: Array) -> bool:
    """Whether all `values` are whole numbers, in whichever type."""
    return values.dtype.kind != "f" or all((part == np.rint(part)).all() for part in blocks(values))


def require_images(values: Array, key: Key) -> None:
    """Refuses the setting `key` unless the samples are images."""
    if not is_image(values):
        raise InputError(f"needs images, but a sample is a row of {values[0].size} values", key)


def is_unusable(values: np.ndarray) -> np.ndarray:
    """Where real `values` are NaN, or infinite once they are float32."""
    return ~np.isfinite(values) if values.itemsize <= 4 else ~(np.abs(values) <= _LARGEST)


def downsample(images: np.ndarray, factor: int) -> np.ndarray:
    """Each square of `factor` by `factor` pixels replaced by its mean, in the same encoding."""
    if factor == 1:
        return images
    key = ("data", "downsample")
    require_images(images, key)
    height, width = images.shape[2:]
    if height % factor or width % factor:
        raise InputError(f"{factor} does not divide images of {height} by {width} pixels", key)

    def shrink(part: np.ndarray) -> np.ndarray:
        total = np.zeros(part[..., ::factor, ::factor].shape)
        for row, column in np.ndindex(factor, factor):
            total += part[..., row::factor, column::factor]
        mean = total / factor**2
        return (mean if images.dtype.kind == "f" else np.rint(mean)).astype(images.dtype)

    return np.concatenate([shrink(part) for part in blocks(images)])


def resize(images: np.ndarray, size: tuple[int, int] | None) -> np.ndarray:
    """The middle of each image that has the proportions of `size`, scaled to it bilinearly."""
    if size is None or images.shape[2:] == size:
        return images
    from PIL import Image, ImageOps

    require_images(images, ("data", "resize"))
    result = np.empty((*images.shape[:2], *size), images.dtype)
    for at in np.ndindex(images.shape[:2]):
        plane = Image.fromarray(images[at] if images.dtype == np.uint8 else images[at].astype("f"))
        fitted = np.asarray(ImageOps.fit(plane, size[::-1], Image.Resampling.BILINEAR))
        result[at] = np.rint(fitted) if fitted.dtype.kind != images.dtype.kind else fitted
    return result


def value_bits(values: Array, categories: Sequence[slice] = ()) -> np.ndarray:
    """The bits of each value of a sample: the narrowest integer that holds it, or a float32.

    Each column of a table has its own width; the pixels of an image share one. A category is sent
    as its number, which its first indicator pays for.
    """
    if values.dtype.itemsize == 1:
        return np.full(values.shape[1:], 8, np.uint8)
    axis = None if is_image(values) else 0
    low, high, whole = np.float64(np.inf), np.float64(-np.inf), np.True_
    for part in blocks(values):
        low, high = np.minimum(low, part.min(axis)), np.maximum(high, part.max(axis))
        if part.dtype.kind == "f":
            whole = whole & (part == np.rint(part)).all(axis)
        if not whole.any():
            break
    bits = np.full(values.shape[1:], REAL_BITS, np.uint8)
    for width in (16, 8):
        unsigned = (low >= 0) & (high < 2**width)
        signed = (low >= -(2 ** (width - 1))) & (high < 2 ** (width - 1))
        bits[np.broadcast_to(whole & (signed | unsigned), bits.shape)] = width
    for span in categories:
        bits[span] = 0
        bits[span.start] = 8 if span.stop - span.start <= 2**8 else 16
    return bits


def moments(values: Array, axes: tuple[int, ...] = (0,)) -> tuple[np.ndarray, np.ndarray]:
    """The mean and standard deviation over `axes`, in one pass. A constant's deviation is 1.

    Blocks are merged by the pairwise update of Chan, Golub and LeVeque.
    """
    # Counted from one of its own values, a constant is exactly 0.
    origin = values[:1].min(axes, keepdims=True).astype(np.float64)
    seen, mean, squares = 0, np.zeros_like(origin), np.zeros_like(origin)
    for block in blocks(values):
        part, size = block - origin, block.size // origin.size
        own_mean = part.mean(axes, keepdims=True)
        part -= own_mean
        shift, seen = own_mean - mean, seen + size
        mean += shift * size / seen
        squares += np.square(part, out=part).sum(axes, keepdims=True)
        squares += np.square(shift) * size * (seen - size) / seen
    return origin + mean, np.where(squares == 0, 1.0, np.sqrt(squares / seen))


def standardize(values: np.ndarray, mean: np.ndarray, deviation: np.ndarray) -> np.ndarray:
    """(values - mean) / deviation, as float32."""
    result = np.empty(values.shape, np.float32)
    for span in spans(values):
        # The subtraction is in float64, or a column of timestamps would lose all its detail.
        np.divide(values[span] - mean, deviation, out=result[span])
    return result
