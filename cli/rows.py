"""Rows of short cells and one text that wraps. A table of Rich measures each cell, which is far slower."""

from dataclasses import dataclass

from rich.console import Console, ConsoleOptions, RenderResult
from rich.segment import Segment
from rich.text import Text

_GAP = 2
_NARROWEST = 10


@dataclass
class Rows:
    """Each cell is ASCII text, with its style."""

    rows: list[tuple[list[tuple[str, str]], Text]]

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        columns = zip(*(cells for cells, _ in self.rows), strict=True)
        widths = [max(len(text) for text, _ in column) + _GAP for column in columns]
        indent, room = Segment(" " * sum(widths)), max(_NARROWEST, options.max_width - sum(widths))
        for cells, body in self.rows:
            for (text, style), width in zip(cells, widths, strict=True):
                yield Segment(text.ljust(width), console.get_style(style) if style else None)
            fits = body.plain.isprintable() and body.cell_len <= room
            for place, line in enumerate([body] if fits else body.wrap(console, room, overflow="fold")):
                yield from [indent] * bool(place)
                yield from line.render(console)
                yield Segment.line()
