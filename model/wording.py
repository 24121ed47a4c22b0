"""Values and counts within a sentence."""

from typing import Any

from .values import as_text


def brief(value: Any, width: int = 120) -> str:
    line = " ".join(as_text(value)[: width * 8].split())
    return line if len(line) <= width else line[: width - 1] + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"
