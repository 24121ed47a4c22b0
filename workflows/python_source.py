"""Python types, literals, names and conditions, for every target that writes Python.

A workflow's text enters a script only through `literal`, or as a name that `Names` made.
"""

import dataclasses
import keyword
import re
from collections.abc import Iterable, Mapping
from typing import Any

from .definition import Condition, Constant, Name
from .state_values import Type

_TYPES = {"string": "str", "int": "int", "float": "float", "bool": "bool", "list": "list", "map": "dict"}
_PRECEDENCE = {"or": 1, "and": 2, "not": 3}


def annotation(kind: Type) -> str:
    name, *arguments = kind
    if name not in _TYPES:
        return "Any"
    return f"{_TYPES[name]}[{', '.join(map(annotation, arguments))}]" if arguments else _TYPES[name]


def literal(value: Any) -> str:
    """One line of Python for JSON data, a tuple, or a dataclass that the script defines too."""
    if isinstance(value, str):
        return '"' + "".join('\\"' if char == '"' else repr(char)[1:-1] for char in value) + '"'
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))}{',' if len(value) == 1 else ''})"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{literal(key)}: {literal(item)}" for key, item in value.items()) + "}"
    if value is None or type(value) in (bool, int, float):
        return repr(value)
    if dataclasses.is_dataclass(value):
        given = [
            field.name
            for field in dataclasses.fields(value)
            if getattr(value, field.name) is not field.default
        ]
        arguments = ", ".join(f"{name}={literal(getattr(value, name))}" for name in given)
        return f"{type(value).__name__}({arguments})"
    raise TypeError(f"a {type(value).__name__} has no literal")


def text_lines(text: str) -> str:
    """A string as adjacent literals, one for each of its lines. It needs brackets around it."""
    return "\n".join(map(literal, re.findall(r"[^\n]*\n|[^\n]+", text) or [""]))


def dict_entries(entries: Mapping[str, Any]) -> str:
    return "\n".join(f"{literal(key)}: {literal(value)}," for key, value in entries.items())


class Names:
    """Gives each name of a workflow its own identifier, such as `first_pass` and `first_pass_2`."""

    def __init__(self, names: Iterable[str]) -> None:
        self._identifiers: dict[str, str] = {}
        taken: set[str] = set()
        for name in names:
            stem = re.sub(r"\W+", "_", re.sub(r"(?<=[a-z0-9])(?=[A-Z])", "_", name), flags=re.ASCII).lower()
            stem = stem if stem.isidentifier() and not keyword.iskeyword(stem) else f"_{stem}"
            identifier, count = stem, 1
            while identifier in taken:
                count += 1
                identifier = f"{stem}_{count}"
            taken.add(identifier)
            self._identifiers[name] = identifier

    def __getitem__(self, name: str) -> str:
        return self._identifiers[name]


def condition(node: Condition, types: Mapping[str, Type], outer: int = 0) -> str:
    """An expression over the dict `state`, for a script that defines `compare` and `is_true`."""
    if isinstance(node, Constant):
        return literal(node.value)
    if isinstance(node, Name):
        # A reply that was not JSON can leave text in a bool, and that text must not count as true.
        return f"is_true({_operand(node, types)})" if types[node.name] == ("bool",) else _operand(node, types)
    if node.operator not in _PRECEDENCE:
        left, right = (_operand(operand, types) for operand in node.operands)
        return f"compare({left}, {literal(node.operator)}, {right})"
    rank = _PRECEDENCE[node.operator]
    operands = [condition(operand, types, rank) for operand in node.operands]
    text = f"not {operands[0]}" if node.operator == "not" else f" {node.operator} ".join(operands)
    return f"({text})" if rank < outer else text


def _operand(node: Condition, types: Mapping[str, Type]) -> str:
    if isinstance(node, Name):
        return f"state.get({literal(node.name)})"
    text = condition(node, types)
    return f"bool({text})" if not isinstance(node, Constant) and node.operator in ("and", "or") else text
