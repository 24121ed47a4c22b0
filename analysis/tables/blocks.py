"""What a layout is made of. A plain `str` in it may be a user's text, and no renderer reads it as markup."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ...model.wording import UNKNOWN

Tone = Literal["plain", "good", "bad", "warn"]


@dataclass(frozen=True)
class Bar:
    """A value within its interval, on a scale from `least` to 1, for a renderer that can draw."""

    value: float
    interval: tuple[float, float]
    words: str
    least: int = 0


@dataclass(frozen=True)
class Words:
    """Our own words and figures, never a user's."""

    text: str
    tone: Tone = "plain"
    bar: Bar | None = None

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Heading:
    text: str | Words


@dataclass(frozen=True)
class Table:
    """A cell is a `str`, `Words`, a number, None for unknown, or a list of lines. The header may be empty."""

    header: Sequence[str]
    rows: Sequence[Sequence[Any]]


Block = Heading | Table | Words | str


def text_of(cell: Any) -> str:
    if cell is None:
        return UNKNOWN
    if isinstance(cell, list):
        return "\n".join(map(text_of, cell))
    if isinstance(cell, int | float) and not isinstance(cell, bool):
        return f"{cell:,.0f}" if isinstance(cell, int) or abs(cell) >= 1000 else f"{cell:.4g}"
    return str(cell)
