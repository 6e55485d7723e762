"""The comparison that `netsim run` prints."""

from rich.cells import cell_len
from rich.console import Group, RenderableType
from rich.table import Column, Table
from rich.text import Text

from netsim.results.results import Results
from netsim.results.tables import footnote, readable_summary

_WIDTH, _GAP = 80, 2


def comparison(results: Results) -> RenderableType:
    """Scores and costs of each scheme at each sweep point, averaged over seeds."""
    cells = readable_summary(results)
    widths = [max(map(cell_len, [*name.split(), *cells[name]])) for name in cells]
    # Long names fold, so that no number is ever cut.
    widths[0] = min(widths[0], max(8, _WIDTH - sum(widths[1:]) - _GAP * (len(widths) - 1)))
    parts: list[RenderableType] = []
    for point, rows in cells.groupby(level=0, sort=False):
        columns = [
            Column(name, width=width, justify="right" if i else "left", overflow="fold")
            for i, (name, width) in enumerate(zip(cells, widths, strict=True))
        ]
        table = Table(*columns, box=None, pad_edge=False, header_style="dim")
        for row in rows.itertuples(index=False):
            table.add_row(*map(Text, row))
        parts += [Text(point, style="bold")] * bool(point) + [table, Text()]
    return Group(*parts, Text(footnote(results), style="dim"), *map(Text, results.answer()))
