"""A parsed query. Each store compiles these to its own language."""

from dataclasses import dataclass
from enum import Enum

from .fields import RUN_FIELDS, Field
from .records import FORMAT_VERSION


class Wildcard(Enum):
    ANY = "*"
    ONE = "?"


@dataclass(frozen=True, slots=True)
class Equals:
    field: Field
    value: str | float | bool


@dataclass(frozen=True, slots=True)
class Pattern:
    field: Field
    parts: tuple[str | Wildcard, ...]


@dataclass(frozen=True, slots=True)
class Range:
    """`bounds` pairs gt, gte, lt or lte with a value."""

    field: Field
    bounds: tuple[tuple[str, str | float], ...]


@dataclass(frozen=True, slots=True)
class Exists:
    field: Field


@dataclass(frozen=True, slots=True)
class Phrase:
    """Words that follow each other in one of the columns. With `prefix`, the start of one word."""

    columns: tuple[str, ...]
    words: tuple[str, ...]
    prefix: bool = False


@dataclass(frozen=True, slots=True)
class Not:
    part: "Condition"


@dataclass(frozen=True, slots=True)
class AllOf:
    parts: tuple["Condition", ...]


@dataclass(frozen=True, slots=True)
class AnyOf:
    parts: tuple["Condition", ...]


FieldCondition = Equals | Pattern | Range | Exists
Condition = FieldCondition | Phrase | Not | AllOf | AnyOf

EVERYTHING = AllOf(())
OF_EARLIER_FORMAT = Not(Equals(RUN_FIELDS["format"], FORMAT_VERSION))
