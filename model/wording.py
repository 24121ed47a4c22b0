"""Values and counts within a sentence."""

from collections.abc import Sequence
from typing import Any

from .values import as_text


def brief(value: Any, width: int = 120) -> str:
    line = " ".join(as_text(value)[: width * 8].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def first_few(names: Sequence[str], most: int = 5) -> str:
    """Such as "a, b, c", or "a, b, …" if there are more than `most`."""
    return ", ".join(names[:most]) + ", …" * (len(names) > most)
