"""NumPy's .npy and .npz files, which are mapped unless they are compressed."""

import struct
from pathlib import Path
from typing import IO
from zipfile import ZIP_STORED, ZipFile

import numpy as np

from netsim.learning.data.sources.dataset import KEY
from netsim.mapped import Array, FileArray, Mapped
from netsim.memory import require_memory

_LOCAL_HEADER = struct.Struct("<26xHH")
"""Of a ZIP archive's member. The name and the extra field, of these two lengths, follow it."""


def read_npy(path: Path) -> Array:
    """The array of an .npy file."""
    with path.open("rb") as file:
        return _mapped(path, file) or np.load(path, allow_pickle=False)


def read_npz(path: Path) -> dict[str, Array]:
    """The arrays of an .npz file, by name."""
    arrays: dict[str, Array] = {}
    with ZipFile(path) as archive, path.open("rb") as file:
        for member in archive.infolist():
            name, mapped = Path(member.filename).stem, None
            if member.compress_type == ZIP_STORED:
                file.seek(member.header_offset)
                file.seek(sum(_LOCAL_HEADER.unpack(file.read(_LOCAL_HEADER.size))), 1)
                mapped = _mapped(path, file)
            if not mapped:
                advice = "save it with numpy.savez, whose files can be mapped"
                require_memory(member.file_size, f"{name} of {path}", advice, KEY)
            arrays[name] = mapped or np.lib.format.read_array(archive.open(member))
    return arrays


def _mapped(path: Path, file: IO[bytes]) -> Mapped | None:
    """The array at which `file` stands, if it has numbers and is better left in the file."""
    formats = np.lib.format
    is_first = formats.read_magic(file) == (1, 0)
    read_header = formats.read_array_header_1_0 if is_first else formats.read_array_header_2_0
    shape, is_fortran, dtype = read_header(file)
    if dtype.kind not in "biuf" or not shape or 0 in shape:
        return None
    strides = dtype.itemsize * np.cumprod([1, *(shape[:-1] if is_fortran else shape[:0:-1])])
    array = FileArray(path, file.tell(), dtype, shape, tuple(strides[:: 1 if is_fortran else -1]))
    return array.mapped()
