"""What the readers of graphs and capacity traces share: a size limit, and lines cut into cells."""

import csv
import re
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from netsim.errors import InputError, Key

MOST_BYTES = 50_000_000
THOUSANDS = re.compile(r"[1-9]\d{0,2},\d{3}(?!\d)")
"""The start of a number whose comma need not be a decimal mark."""
# A spreadsheet's #DIV/0! or #N/A is a bad cell, and no comment.
_COMMENT = re.compile(r'^\s*"?#(?![A-Z/0]+[!?]|N/A).*|\s#(\s.*)?$')
_DELIMITERS = [",", ";", "\t", "|"]
_SAMPLE_LINES, _SAMPLE_WIDTH = 50, 500


class BadLine(ValueError):
    def __init__(self, number: int, problem: str) -> None:
        super().__init__(f"line {number}: {problem}")


@contextmanager
def reading(path: Path, key: Key) -> Iterator[None]:
    """Refuses a file that is too large, and gives a `ValueError` of its reader a place."""
    try:
        if not path.is_file():
            raise ValueError("it is not a file")
        if (size := path.stat().st_size) > MOST_BYTES:
            raise ValueError(f"it has {size / 1e6:,.0f} MB, and at most {MOST_BYTES / 1e6:g} fit")
        yield
    except BadLine as error:
        raise InputError(f"{path}, {error}", key) from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as such", key) from None
    except (OSError, ValueError) as error:
        raise InputError(f"cannot read {path}: {error}", key) from None


def read_text(path: Path) -> str:
    text = path.read_text(encoding="utf-8-sig")
    if (nul := text.find("\0")) >= 0:
        raise BadLine(text.count("\n", 0, nul) + 1, "found a NUL byte, expected UTF-8 text")
    return unicodedata.normalize("NFC", text)


def read_lines(path: Path) -> list[str]:
    """The lines without comments: a # at the start, or between blanks, as in `a b  # spare`."""
    lines = read_text(path).split("\n")
    return [_COMMENT.sub("", line) if "#" in line else line for line in lines]


def cells_of(lines: Sequence[str]) -> Iterator[tuple[int, list[str]]]:
    """The number and cells of each line that holds any. Without a delimiter, blanks part them."""
    import clevercsv

    # The end of a file has no title.
    sample = [line[:_SAMPLE_WIDTH] for line in lines if line.strip()][-_SAMPLE_LINES:]
    try:
        dialect = clevercsv.Detector().detect("\n".join(sample), delimiters=_DELIMITERS)
    except clevercsv.Error as error:
        raise ValueError(f"its columns cannot be told apart ({error})") from None
    delimiter = dialect and dialect.delimiter
    for number, line in enumerate(lines, 1):
        mark = delimiter if delimiter and delimiter in line else None
        if '"' not in line:
            cells = line.split(mark)
        else:
            text = line if mark else " ".join(line.split())
            try:
                cells = next(csv.reader([text], delimiter=mark or " ", skipinitialspace=True))
            except csv.Error as error:
                raise BadLine(number, str(error)) from None
        if any(cells := [cell.strip() for cell in cells]):
            yield number, cells
