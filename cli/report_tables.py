"""Blocks in the terminal."""

from collections.abc import Iterable
from typing import Any

from rich import table as rich_table
from rich.text import Text

from ..analysis.tables.blocks import Block, Heading, Table, Words, text_of
from .output import console, one_line

_STYLES = {"plain": "", "good": "green", "bad": "bold red", "warn": "yellow"}


def table(*header: str) -> rich_table.Table:
    made = rich_table.Table(box=None, pad_edge=False, header_style="bold", show_header=bool(header))
    for name in header:
        made.add_column(one_line(name), overflow="fold")
    return made


def show(blocks: Iterable[Block], *, continuing: bool = False) -> None:
    """A heading, or a table without one, gets an empty line above it. So does the first, if `continuing`."""
    out, is_set_off = console(), not continuing
    for block in blocks:
        if isinstance(block, Heading | Table) and not is_set_off:
            out.print()
        is_set_off = isinstance(block, Heading)
        if isinstance(block, Heading):
            out.print(_text(block.text), style="bold")
        else:
            out.print(_drawn(block) if isinstance(block, Table) else _text(block))


def _drawn(block: Table) -> rich_table.Table:
    made = table(*block.header)
    for row in block.rows:
        made.add_row(*map(_text, row))
    for column in made.columns:
        column.overflow = "fold"
    return made


def _text(cell: Any) -> Text:
    if isinstance(cell, list):
        return Text("\n").join(map(_text, cell))
    return Text(one_line(text_of(cell)), _STYLES[cell.tone] if isinstance(cell, Words) else "")
