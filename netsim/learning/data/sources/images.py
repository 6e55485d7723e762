"""Encoded images: files in a folder for each class, or a column of a Parquet file."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from PIL import Image, ImageOps

from netsim.errors import InputError
from netsim.learning.data.features import resize
from netsim.learning.data.sources.dataset import KEY
from netsim.mapped import Array, Mapped, fits
from netsim.tabular.sheet import Sheet

# Pillow hands some other formats to outside programs, which a data file must not be able to start.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
_GREY_TYPES = {"L": np.uint8, "I;16": np.uint16, "I": np.int32, "F": np.float32}


def holds_images(column: pa.Field) -> bool:
    """Whether a Parquet column holds encoded images."""
    return pa.types.is_struct(column.type) and column.type.get_field_index("bytes") >= 0


@dataclass(frozen=True)
class Images:
    """A view whose images are decoded only if they are used, and brought to any `size`."""

    encoded: Callable[[int], bytes]
    error: Callable[[int, str], InputError]
    size: tuple[int, int] | None

    def __call__(self, rows: np.ndarray) -> Array:
        """The images `rows`, as (samples, channels, height, width)."""
        first = self._pixels(rows[0])
        if fits(len(rows) * first.nbytes):
            return self._decode(rows, first)
        modes = {self._mode_of(row) for row in rows}
        kind = np.result_type(*(_GREY_TYPES.get(mode, np.uint8) for mode in modes))
        widest = np.empty((3 if "RGB" in modes else 1, *first.shape[1:]), kind)
        return Mapped(lambda at: self._decode(rows[at], widest), len(rows))

    def _decode(self, rows: np.ndarray, like: np.ndarray) -> np.ndarray:
        images = np.zeros((len(rows), *like.shape), like.dtype)
        for at, row in enumerate(rows.tolist()):
            image = self._pixels(row)
            if image.shape[1:] != like.shape[1:]:
                raise self.error(
                    row,
                    f"the image has {image.shape[1:]} pixels, and another {like.shape[1:]}; "
                    "all must be of one size, to which data.resize brings them",
                )
            # A grey image among coloured ones gets three equal channels.
            if len(image) > images.shape[1]:
                images = images.repeat(len(image), axis=1)
            images = images.astype(np.promote_types(images.dtype, image.dtype), copy=False)
            images[at] = image
        return images

    @contextmanager
    def _opened(self, row: int) -> Iterator[Image.Image]:
        try:
            yield Image.open(io.BytesIO(self.encoded(row)), formats=_FORMATS)
        except (OSError, ValueError, SyntaxError, Image.DecompressionBombError):
            fault = f"the image is damaged, or is not one of: {', '.join(_FORMATS)}"
            raise self.error(row, fault) from None

    def _mode_of(self, row: int) -> str:
        with self._opened(row) as image:
            return _plain_mode(image)

    def _pixels(self, row: int) -> np.ndarray:
        with self._opened(row) as image:
            if "exif" in image.info:  # a camera may have been held on its side
                ImageOps.exif_transpose(image, in_place=True)
            mode = _plain_mode(image)
            pixels = np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))
        return resize(pixels.transpose(2, 0, 1)[None], self.size)[0]


def _plain_mode(image: Image.Image) -> str:
    if image.mode in _GREY_TYPES:
        return image.mode
    return "L" if image.mode in ("1", "LA") else "RGB"


def in_column(sheets: Sequence[Sheet], name: str, size: tuple[int, int] | None) -> Images:
    """The column `name` of the sheets, laid end to end."""
    for sheet in sheets:
        column = sheet.table.field(name)
        if not holds_images(column):
            raise sheet.error(0, name, f"found {column.type}, expected an image")
    starts = np.cumsum([0, *(len(sheet.table) for sheet in sheets)])
    chunks = [
        chunk for sheet in sheets for chunk in pc.struct_field(sheet.table[name], "bytes").chunks
    ]
    cells = pa.chunked_array([chunk.cast(pa.large_binary()) for chunk in chunks])

    def error(row: int, fault: str) -> InputError:
        part = int(np.searchsorted(starts, row, side="right")) - 1
        return sheets[part].error(row - starts[part], name, fault)

    return Images(lambda row: cells[int(row)].as_py(), error, size)


def in_files(paths: Sequence[Path], size: tuple[int, int] | None) -> Images:
    """One image in each of `paths`."""
    return Images(
        lambda row: paths[row].read_bytes(),
        lambda row, fault: InputError(f"{paths[row]}: {fault}", KEY),
        size,
    )
