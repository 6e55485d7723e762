"""Images in a folder for each class, perhaps inside `train` and `test` folders."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from netsim.errors import InputError, count, shortlist
from netsim.learning.data.partitions import KEY as PARTITION_KEY
from netsim.learning.data.settings import DataSettings
from netsim.learning.data.sources import images
from netsim.learning.data.sources.categories import merge_spellings
from netsim.learning.data.sources.dataset import KEY, Dataset

_SPLITS = {
    role: re.compile(rf"(.*[-_ ])?({names})([-_ ]?(set|data|images))?", re.IGNORECASE)
    for role, names in (
        ("train", "train|training"),
        ("test", "test|testing"),
        ("validation", "val|valid|validation|dev"),
    )
}
_CLUTTER = ("thumbs.db", "desktop.ini")


def is_image_file(path: Path) -> bool:
    """Whether the file's name is that of an image."""
    return path.suffix.lower() in images.SUFFIXES


def from_folders(root: Path, files: Sequence[Path], settings: DataSettings) -> Dataset:
    """The images among `files`. A class is the first folder below `root`, or below its split's."""
    if settings.owner_column:
        raise InputError("a folder of images has no columns", (*PARTITION_KEY, "column"))
    pictures = [path for path in files if is_image_file(path)]
    nested = [path for path in pictures if path.parent != root] or pictures
    # An archive often unpacks into one more folder.
    while len(tops := _folders_in(root, nested)) == 1 and all(
        path.parent != root / tops[0] for path in nested
    ):
        root = root / tops[0]
    parts = _splits(root, nested)
    notes: list[str] = []
    paths, classes, sizes = list[Path](), list[str](), []
    for folder in parts:
        own = [path for path in nested if folder in path.parents[1:]]
        if not own:
            raise InputError(
                f"{folder} has no folder of images; expected one for each class, such as "
                f"{folder.name}/cat/1.jpg",
                KEY,
            )
        paths += own
        classes += [path.parts[len(folder.parts)] for path in own]
        sizes.append(len(own))
    used = set(paths)
    if unused := [path for path in files if path not in used and path.name.lower() not in _CLUTTER]:
        listed = shortlist([str(Path(*path.parts[-3:])) for path in unused], 3)
        notes.append(f"left out {count(len(unused), 'file')} of {root.name}: {listed}")
    labels = merge_spellings(np.array(classes), "folder", notes)
    return Dataset(
        labels=labels.astype(int) if np.char.isdecimal(labels).all() else labels,
        views=[images.in_files(paths, settings.image_size)],
        test_from=sizes[0] if len(sizes) > 1 else None,
        cite=lambda row: (classes[row], str(paths[row].relative_to(root))),
        notes=tuple(notes),
    )


def _folders_in(root: Path, paths: Sequence[Path]) -> list[str]:
    depth = len(root.parts)
    return sorted({path.parts[depth] for path in paths if len(path.parts) > depth + 1})


def _splits(root: Path, paths: Sequence[Path]) -> list[Path]:
    """The folder of the training images, and of any test images."""
    # A `train` with no folders in it is a class, beside `bus` and `car`, or has no labels.
    folders = _folders_in(root, [path.parent for path in paths])
    named = {role: [*filter(_SPLITS[role].fullmatch, folders)] for role in _SPLITS}
    held_out = named["test"] or named["validation"]
    if len(named["train"]) > 1 or len(held_out) > 1 or (held_out and not named["train"]):
        found = ", ".join(named["train"] + held_out)
        raise InputError(
            f"it is unclear which folders of {root} to train and to test on ({found}); name a "
            "folder that has one `train`, or only the classes",
            KEY,
        )
    return [root / name for name in named["train"] + held_out] or [root]
