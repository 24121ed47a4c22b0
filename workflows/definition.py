"""A workflow as the compiler holds it, whether it came from source or from an IR."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .diagnostics import Position
from .state_values import Type

START, END = "start", "end"
NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_-]*")
NOWHERE = Position()

# How often one agent may run where `max_iterations` does not say.
DEFAULT_MAX_ITERATIONS = 100

Scalar = str | int | float | bool


@dataclass(frozen=True)
class Name:
    name: str
    at: Position = field(default=NOWHERE, compare=False)


@dataclass(frozen=True)
class Constant:
    value: Scalar


@dataclass(frozen=True)
class Operation:
    """`not` has one operand, and the other operators two."""

    operator: str
    operands: tuple["Condition", ...]
    depth: int = field(default=0, compare=False)


Condition = Name | Constant | Operation

# From loosest to tightest.
PRECEDENCE = {"or": 1, "and": 2, "==": 3, "!=": 3, "<": 4, "<=": 4, ">": 4, ">=": 4, "not": 5}


def names_in(condition: Condition | None) -> Iterator[Name]:
    if isinstance(condition, Name):
        yield condition
    elif isinstance(condition, Operation):
        for operand in condition.operands:
            yield from names_in(operand)


@dataclass
class Option:
    name: str
    arguments: list[Scalar]
    at: Position = NOWHERE


@dataclass
class Variable:
    name: str
    type: Type
    options: list[Option]
    at: Position = NOWHERE
    unknown_type: str | None = None  # As an IR wrote it, if `type` has "any" in place of some of it.

    def has(self, option: str) -> bool:
        return any(found.name == option for found in self.options)

    def argument(self, option: str) -> Scalar | None:
        return next((found.arguments[0] for found in self.options if found.name == option), None)

    @property
    def accumulates(self) -> bool:
        return self.argument("reducer") in ("add", "append")


@dataclass
class Agent:
    name: str
    instructions: str | None = None
    model: str | None = None
    provider: str | None = None
    temperature: int | float | None = None
    tools: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)
    at: Position = NOWHERE


@dataclass
class Edge:
    source: str
    target: str
    condition: Condition | None = None
    at: Position = NOWHERE


@dataclass
class Setting:
    key: str
    value: Scalar
    at: Position = NOWHERE


@dataclass
class Workflow:
    """Its lists keep the file's order, which for edges decides the route."""

    name: str
    variables: list[Variable] = field(default_factory=list)
    agents: list[Agent] = field(default_factory=list)
    edges: list[Edge] = field(default_factory=list)
    settings: list[Setting] = field(default_factory=list)
    at: Position = NOWHERE
    flow_at: Position | None = None

    @property
    def config(self) -> dict[str, Scalar]:
        return {setting.key: setting.value for setting in self.settings}


def whole_if_possible(value: Scalar) -> Scalar:
    """The IR has one kind of number, so 1.0 is 1."""
    return int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 2**53 else value
