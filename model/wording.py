"""Values and counts within a sentence."""

from collections.abc import Sequence
from typing import Any

from .values import as_text

UNKNOWN = "-"


def brief(value: Any, width: int = 120) -> str:
    line = " ".join(as_text(value)[: width * 8].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def first_few(names: Sequence[str], most: int = 5) -> str:
    """Such as "a, b, c", or "a, b, …" if there are more than `most`."""
    return ", ".join(names[:most]) + ", …" * (len(names) > most)


def duration(milliseconds: float | None) -> str:
    if milliseconds is None:
        return UNKNOWN
    if milliseconds < 999.5:
        return f"{milliseconds:.1f} ms" if milliseconds < 9.95 else f"{milliseconds:.0f} ms"
    seconds = milliseconds / 1000
    return f"{seconds:.1f} s" if seconds < 120 else f"{seconds / 60:,.1f} min"


def cost(dollars: float | None) -> str:
    if dollars is None:
        return UNKNOWN
    return f"${dollars:,.2f}" if dollars >= 1 else f"${dollars:.4f}" if dollars >= 1e-4 else f"${dollars:.6f}"
