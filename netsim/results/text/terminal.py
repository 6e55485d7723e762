"""The comparison that `netsim run` prints: the verdict, a sweep's map, one table, and its notes."""

from collections.abc import Sequence
from itertools import zip_longest
from textwrap import wrap

import pandas as pd
from rich.cells import cell_len, set_cell_size
from rich.console import RenderableType
from rich.text import Text

from netsim.results.reading.traces import Traces
from netsim.results.text.answer import overall
from netsim.results.text.notes import notes
from netsim.results.text.tables import range_tables, readable_tables
from netsim.results.text.text_map import text_map

_WIDTH, _GAP = 80, "  "
_MOST_ROWS = 24


def comparison(results: Traces) -> RenderableType:
    """A sweep of many points gets a row for each scheme, with its range over them."""
    tables = readable_tables(results)
    if len(tables[0]) > _MOST_ROWS and tables[0].index.nunique() > 1:
        tables = range_tables(results)
    blocks = [
        [Text(sentence, style="bold") for sentence in overall(results)],
        [Text(line) for line in text_map(results, _WIDTH)],
        *map(_table, tables),
        [Text(note, style="dim") for note in notes(results)],
    ]
    return Text("\n\n").join(Text("\n").join(block) for block in blocks if block)


def _table(cells: pd.DataFrame) -> list[Text]:
    """The columns are padded here, since rich's tables take seconds to lay out a thousand runs."""
    room = _WIDTH - len(_GAP) * (len(cells.columns) - 1)
    widths = [max(map(cell_len, [name, *cells[name]])) for name in cells]
    least = [max(map(cell_len, [*name.split(), *cells[name]])) for name in cells]
    while sum(widths) > room and widths != least:
        widths[max(range(len(widths)), key=lambda i: widths[i] - least[i])] -= 1
    widths[0] = min(widths[0], max(8, room - sum(widths[1:])))
    names = [wrap(name, width)[::-1] for name, width in zip(cells, widths, strict=True)]
    header = [_line(words, widths) for words in zip_longest(*names, fillvalue="")][::-1]

    lines = [Text(line, style="dim") for line in header]
    for point, rows in cells.groupby(level=0, sort=False):
        if point:
            lines.append(Text(point, style="bold"))
        lines += [Text(_line(row, widths)) for row in rows.to_numpy()]
    return lines


def _line(cells: Sequence[str], widths: Sequence[int]) -> str:
    """A name that is too long gets a line of its own, so that no number is ever cut."""
    name, *numbers = cells
    too_long = cell_len(name) > widths[0]
    start = f"{name}\n{' ' * widths[0]}" if too_long else set_cell_size(name, widths[0])
    return _GAP.join([start, *map(str.rjust, numbers, widths[1:])])
