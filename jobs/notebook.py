"""How results show in a notebook: as HTML tables, and as plain ones where there is no HTML."""

import re
from collections.abc import Callable, Iterator, Sequence
from html import escape
from typing import Any, TypeVar

from ..analysis.tables.blocks import Block, Heading, Table, text_of

Item = TypeVar("Item")

_MOST_ROWS, _LONGEST_CELL, _LONGEST_PLAIN_CELL = 100, 1000, 120
_UNSEEN = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Only our own words are in a notebook's markup. These classes keep "$5 or $6" from becoming a formula.
_OPENING = '<div class="tex2jax_ignore mathjax_ignore">'
_CELL_STYLE = (
    "text-align:left;vertical-align:top;white-space:pre-wrap;overflow-wrap:break-word;max-width:48em"
)


Layout = Callable[[Any], Iterator[Block]]

_LAYOUTS: dict[type, Layout] = {}


class ResultList(list[Item]):
    """A list that shows as one table."""


def shows(kind: type, *, in_lists: bool = False) -> Callable[[Layout], Layout]:
    """Gives a class of results IPython's display methods. With `in_lists`, the layout takes a list of them.

    They are added from here, because the folders that define the results know nothing of notebooks.
    """

    def register(layout: Layout) -> Layout:
        if in_lists:
            _LAYOUTS[kind] = layout
        _add_methods(kind, (lambda result: layout([result])) if in_lists else layout)
        return layout

    return register


def _add_methods(kind: type, layout: Layout) -> None:
    methods = {
        "_repr_html_": lambda result: _OPENING + "".join(map(_html, layout(result))) + "</div>",
        "_repr_pretty_": lambda result, page, cycle: page.text("\n\n".join(map(_plain, layout(result)))),
    }
    for name, method in methods.items():
        setattr(kind, name, method)


def _listed(results: ResultList[Any]) -> Iterator[Block]:
    kinds = {type(result) for result in results}
    if len(kinds) == 1 and (layout := _LAYOUTS.get(kinds.pop())):
        yield from layout(results)
    else:
        yield repr(results)


_add_methods(ResultList, _listed)


def _html(block: Block) -> str:
    if isinstance(block, Heading):
        return f"<p><b>{escape(_text(block.text))}</b></p>"
    if not isinstance(block, Table):
        return f"<p>{escape(_text(block))}</p>"

    def row(tag: str, cells: Sequence[Any]) -> str:
        return (
            "<tr>"
            + "".join(f'<{tag} style="{_CELL_STYLE}">{escape(_text(c))}</{tag}>' for c in cells)
            + "</tr>"
        )

    rows, left_out = _shown_rows(block)
    body = "".join(row("td", cells) for cells in rows)
    table = f"<table><thead>{row('th', block.header)}</thead><tbody>{body}</tbody></table>"
    return table + (_html(left_out) if left_out else "")


def _plain(block: Block) -> str:
    if not isinstance(block, Table):
        return _text(block.text if isinstance(block, Heading) else block)
    rows, left_out = _shown_rows(block)
    rows = [block.header, *rows] if block.header else rows
    longest = _LONGEST_PLAIN_CELL if block.header else _LONGEST_CELL
    cells = [[" ".join(_text(cell, longest).split()) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]
    return "\n".join(filter(None, (*lines, left_out)))


def _shown_rows(table: Table) -> tuple[Sequence[Sequence[Any]], str]:
    more = len(table.rows) - _MOST_ROWS
    return table.rows[:_MOST_ROWS], f"And {more:,} more." if more > 0 else ""


def _text(value: Any, longest: int = _LONGEST_CELL) -> str:
    text = text_of(value)
    text = text if len(text) <= longest else text[: longest - 1] + "…"
    return _UNSEEN.sub(lambda found: ascii(found[0])[1:-1], text)
