"""The visible files of an output folder: which are netsim's, and how they follow the cache.

They are further names for files of the cache, so showing and hiding a run moves no data.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path

from netsim.errors import InputError
from netsim.study.store import SHELVES, Store, link
from netsim.trace.folder import ABOUT, RUN_FILES, WHOLE, read_about
from netsim.trace.tables import TABLES

_OURS = re.compile(r"[0-9a-f]{16}\.(parquet|safetensors|json)")


def refuse_foreign_files(store: Store) -> None:
    """Raises InputError if running here would overwrite a file of the user's, or mix it in."""
    folder, about = store.folder, store.folder / ABOUT
    inner = (store.root, *map(store.root.joinpath, SHELVES), *map(folder.joinpath, RUN_FILES))
    for path in (folder, *folder.parents, *inner):
        if (path.exists() or path.is_symlink()) and not path.is_dir():
            raise _in_the_way(path, "is not a folder")
    if about.exists() and not read_about(folder):
        raise _in_the_way(about, "is damaged, or was not written by netsim")
    used = store.root.exists() or about.exists()
    for name in RUN_FILES:
        for file in _listed(folder / name):
            if _is_ours(file.name, name):
                if file.is_dir() or not used:
                    raise _in_the_way(file.path, "was not written by netsim")
            elif name in TABLES and not file.name.startswith((".", "_")):
                raise _in_the_way(
                    file.path, "is not netsim's, and would be read as part of a table"
                )


def mirror(sources: Mapping[str, str], folder: Path, store: Store) -> None:
    """Makes netsim's files in `folder` be `sources`, which gives each name the path to show."""
    if sources:
        folder.mkdir(exist_ok=True)
    present = {file.name: file for file in _listed(folder) if _is_ours(file.name, folder.name)}
    for name in present.keys() - sources.keys():
        (folder / name).unlink()
    for name, source in sources.items():
        file = present.get(name)
        if not (file and file.is_file() and _stamp(file) == _stamp(source)):
            link(source, fresh := store.scratch())
            fresh.replace(f"{folder}/{name}")


def _listed(folder: Path) -> list[os.DirEntry[str]]:
    return list(os.scandir(folder)) if folder.is_dir() else []


def _is_ours(name: str, folder: str) -> bool:
    return bool(_OURS.fullmatch(name)) or (name == WHOLE and folder in TABLES)


def _stamp(file: str | os.DirEntry[str]) -> tuple[int, int]:
    stat = os.lstat(file)
    return stat.st_size, stat.st_mtime_ns


def _in_the_way(path: str | Path, why: str) -> InputError:
    return InputError(f"{why}; move it, or choose another output folder", place=str(path))
