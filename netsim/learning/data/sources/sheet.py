"""One file's table, which can say where a cell is."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa

from netsim.errors import InputError
from netsim.learning.data.sources.dataset import KEY


@dataclass(frozen=True)
class Sheet:
    path: Path
    table: pa.Table
    rows: np.ndarray
    """Each row's number from 1, as a spreadsheet shows it: titles and empty rows count."""
    decimal: str | None = "."
    """The decimal mark of numbers that are written as text; None if the cells must show it."""

    def error(self, row: int, column: str, fault: str) -> InputError:
        return InputError(f"{self.path}, row {self.rows[row]}, column {column!r}: {fault}", KEY)
