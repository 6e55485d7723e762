"""Finds the files of a data set, and the reader for their format."""

import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pyarrow as pa
import pyarrow.json
import pyarrow.parquet as pq

from netsim.errors import InputError, shortlist
from netsim.learning.data.settings import DataSettings
from netsim.learning.data.sources import numpy_files
from netsim.learning.data.sources.arrays import from_arrays
from netsim.learning.data.sources.dataset import KEY, Dataset
from netsim.learning.data.sources.delimited import read_text_table
from netsim.learning.data.sources.image_folders import from_folders, is_image_file
from netsim.learning.data.sources.tables import from_sheets
from netsim.learning.data.sources.texts import running_text
from netsim.memory import require_memory
from netsim.settings import files_in
from netsim.tabular.names import words
from netsim.tabular.sheet import Sheet

_PARQUET = (".parquet", ".pq")
_TABLES = (*_PARQUET, ".csv", ".tsv", ".jsonl")
_OTHER_FORMATS = (".xlsx", ".xls", ".ods", ".json", ".mat", ".h5", ".hdf5")
_ARCHIVES_AND_PICKLES = (".zip", ".gz", ".tar", ".pkl", ".pickle", ".pt", ".pth")
_IDX_NAME = re.compile(r"(train|t10k|test)-(images|labels)[-.]idx\d-ubyte(\.gz)?$")
_IDX_TYPES = {0x08: "u1", 0x09: "i1", 0x0B: ">i2", 0x0C: ">i4", 0x0D: ">f4", 0x0E: ">f8"}
_DAMAGE = (
    OSError,
    ValueError,
    EOFError,
    MemoryError,
    RuntimeError,
    zlib.error,
    BadZipFile,
    pa.ArrowException,
)


def read(path: Path, settings: DataSettings) -> Dataset:
    """The data set in a file, or in a folder of tables, arrays, images or IDX files."""
    if path.is_dir():
        return _read_folder(path, settings)
    if path.suffix.lower() == ".npz":
        with _reading(path, "an .npz file of numbers or text"):
            arrays = numpy_files.read_npz(path)
        return from_arrays(arrays, str(path), settings.for_arrays)
    if path.suffix.lower() == ".npy":
        raise InputError(
            f"an .npy file holds one array; name a folder with x.npy and y.npy, not {path}", KEY
        )
    if _is_running_text(path, settings):
        return _read_running_text([path], settings)
    if _IDX_NAME.search(path.name):
        raise InputError(f"IDX files come in sets; name their folder, {path.parent}", KEY)
    if path.suffix.lower() in _OTHER_FORMATS + _ARCHIVES_AND_PICKLES:
        raise InputError(
            f"{path} is in a format that netsim does not read; save it as CSV, Parquet or .npz, "
            "or read it in a function of your own (file.py:function)",
            KEY,
        )
    return from_sheets([_read_sheet(path, settings)], [], settings)


def from_frame(frame: Any, name: str, settings: DataSettings) -> Dataset:
    """The data set in the data frame that the function `name` gave."""
    place = Path(f"{name}()")
    with _reading(place, "a table"):
        # A pandas index that has a name, such as a time, is a column; any other only numbers rows.
        if any(getattr(getattr(frame, "index", None), "names", ())):
            frame = frame.reset_index()
        table = pa.table({str(column): pa.array(frame[column]) for column in frame.columns})
    return from_sheets([Sheet(place, table, np.arange(1, len(table) + 1), KEY)], [], settings)


@contextmanager
def _reading(path: Path, expected: str) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"cannot read {path} as {expected}: {error}", KEY) from error


def _is_running_text(path: Path, settings: DataSettings) -> bool:
    is_table = settings.text or settings.columns or settings.pad_id is not None
    return settings.task == "next-token" and path.suffix.lower() == ".txt" and not is_table


def _read_running_text(paths: list[Path], settings: DataSettings) -> Dataset:
    if settings.owner_column:
        raise InputError("running text has no columns", ("data", "partition", "column"))
    texts = []
    for path in paths:
        with _reading(path, f"{settings.encoding} text (see data.encoding)"):
            texts.append(path.read_text(settings.encoding).removeprefix("\ufeff"))
    return running_text(texts, settings.any_tokenizer, settings.max_tokens)


def _read_sheet(path: Path, settings: DataSettings) -> Sheet:
    too_large = (f"reading {path}", "save a part of it", KEY)
    if path.suffix.lower() in _PARQUET:
        with _reading(path, "Parquet"), pq.ParquetFile(path) as file:
            require_memory(file.metadata.num_rows * file.metadata.num_columns, *too_large)
            table = file.read()
            return Sheet(path, table, np.arange(1, len(table) + 1), KEY)
    with _reading(path, "a table"):
        require_memory(3 * path.stat().st_size, *too_large)
        if path.suffix.lower() == ".jsonl":
            table = pyarrow.json.read_json(path, pyarrow.json.ReadOptions(block_size=2**26))
            return Sheet(path, table, np.arange(1, len(table) + 1), KEY, "record")
        return read_text_table(path, settings)


def _read_folder(folder: Path, settings: DataSettings) -> Dataset:
    files = files_in(folder)
    if any(_IDX_NAME.search(path.name) for path in files):
        return _read_idx_set(folder, files, settings)

    def named(word: str) -> list[Path]:
        # `testData` and `mytest_2` name a test set, and `latest` does not.
        name = re.compile(rf"(?<![a-z])(my)?{word}(ing)?(data|set)*(?![a-z])")
        return [path for path in files if name.search(words(str(path.relative_to(folder))))]

    tables = [p for p in files if p.suffix.lower() in _TABLES or _is_running_text(p, settings)]
    train, test = ([path for path in named(word) if path in tables] for word in ("train", "test"))
    arrays = [path for path in files if path.suffix.lower() == ".npy" and path.parent == folder]
    if not train and (arrays or any(map(is_image_file, files))):
        settings.refuse_table_keys("data")
    if arrays and not train:
        return _read_npy_set(folder, arrays, settings)
    if any(map(is_image_file, files)) and not train:
        return from_folders(folder, files, settings)
    if not train:
        raise InputError(
            f"{folder} has no training data; expected Parquet, CSV or TSV files with 'train' in "
            "their names, x.npy and y.npy, a folder of images for each class, or IDX files such "
            "as train-images-idx3-ubyte.gz. Or name one file",
            KEY,
        )
    if len({(path.parent, path.suffix) for path in train}) > 1 or set(train) & set(test):
        found = ", ".join(str(path.relative_to(folder)) for path in train)
        raise InputError(
            f"it is unclear which files of {folder} are the training data ({found}); "
            "name a folder that holds one set",
            KEY,
        )
    unused = [path for path in dict.fromkeys(tables + named("test")) if path not in train + test]
    listed = shortlist([str(path.relative_to(folder)) for path in unused], 6)
    if unused and not test:
        raise InputError(
            f"{folder} holds {listed}, which would not be used, while the test set was cut from "
            "the training data; a test set is a Parquet, CSV or TSV file with 'test' in its "
            "name. Or name the training file alone",
            KEY,
        )
    if _is_running_text(train[0], settings) and len(train) == 1 >= len(test):
        dataset = _read_running_text(train + test, settings)
    else:
        sheets = ([_read_sheet(path, settings) for path in part] for part in (train, test))
        dataset = from_sheets(next(sheets), next(sheets), settings)
    notes = (f"in {folder.name}, these files are not used: {listed}",) if unused else ()
    return replace(dataset, notes=dataset.notes + notes)


def _read_npy_set(folder: Path, files: list[Path], settings: DataSettings) -> Dataset:
    arrays = {}
    for path in files:
        with _reading(path, "an .npy file of numbers or text"):
            arrays[path.stem] = numpy_files.read_npy(path)
    return from_arrays(arrays, str(folder), settings.for_arrays)


def _read_idx_set(folder: Path, files: list[Path], settings: DataSettings) -> Dataset:
    found: dict[str, Path] = {}
    for path in files:
        if match := _IDX_NAME.search(path.name):
            array = "y" if match[2] == "labels" else "x"
            role = f"{array}_train" if match[1] == "train" else f"{array}_test"
            # A file often lies beside its own compressed copy.
            if found.setdefault(role, path) != path and path != Path(f"{found[role]}.gz"):
                raise InputError(
                    f"{folder} holds both {found[role].name} and {path.name}; "
                    "name a folder that holds one set",
                    KEY,
                )
    if len(found) < 4:
        raise InputError(
            f"{folder} has only {', '.join(path.name for path in found.values())}; expected "
            "the four IDX files of train and t10k images and labels",
            KEY,
        )
    arrays = {role: _read_idx(path) for role, path in found.items()}
    return replace(from_arrays(arrays, str(folder), settings.for_arrays), has_two_axes=False)


def _read_idx(path: Path) -> np.ndarray:
    """LeCun's format: two zero bytes, the type, the rank, the sizes and the values, big-endian."""
    with _reading(path, "an IDX file"):
        content = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
        if len(content) < 4 or content[:2] != b"\0\0" or content[2] not in _IDX_TYPES:
            raise ValueError(f"it starts with the bytes {content[:4].hex(' ')}")
        shape = np.frombuffer(content, ">u4", count=content[3], offset=4)
        values = np.frombuffer(content, _IDX_TYPES[content[2]], offset=4 + shape.nbytes)
        return values.reshape(shape)
