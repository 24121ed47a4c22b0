"""The rules for the values of state variables.

The compiler imports this module, and generated scripts carry a copy of it, so that both judge a value alike.
It may therefore use only the standard library.
"""

import contextlib
import difflib
import json
import math
import re
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

MAX_INPUT_BYTES = 2**24

# A name and its arguments: ("int",), ("list", ("string",)), ("map", ("string",), ("int",)).
Type = tuple[Any, ...]


@dataclass(frozen=True)
class StateRule:
    """What a state variable may hold."""

    type: Type
    required: bool = False
    default: Any = None
    minimum: float | None = None
    maximum: float | None = None
    accumulates: bool = False
    description: str | None = None


def type_name(kind: Type) -> str:
    name, *arguments = kind
    return f"{name}[{', '.join(map(type_name, arguments))}]" if arguments else str(name)


def read_json(text: str | bytes) -> Any:
    """Strict JSON. Bytes may be UTF-8, UTF-16 or UTF-32, with or without a BOM. Raises ValueError."""

    def finite(number: str) -> float:
        if not math.isfinite(float(number)):
            raise ValueError(f"{number[:20]} is not a finite number")
        return float(number)

    try:
        return json.loads(text, parse_float=finite, parse_constant=finite, strict=False)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def read_input(source: str) -> dict[str, Any]:
    """The JSON object in a file, or for "-" on stdin. Raises ValueError, naming the file and the cause."""
    try:
        with contextlib.nullcontext(sys.stdin.buffer) if source == "-" else Path(source).open("rb") as file:
            data = file.read(MAX_INPUT_BYTES + 1)
    except OSError as error:
        raise ValueError(f"cannot read the input {source}: {error.strerror}") from None
    if len(data) > MAX_INPUT_BYTES:
        raise ValueError(f"the input {source} is larger than the limit of {MAX_INPUT_BYTES >> 20} MiB")
    try:
        given = read_json(data)
    except ValueError as error:
        rest = error.doc[error.pos :].split()[:1] if isinstance(error, json.JSONDecodeError) else None
        found = "" if rest is None else f", but found {repr(rest[0][:20]) if rest else 'the end'}"
        raise ValueError(f"the input {source} is not JSON: {error}{found}") from None
    if not isinstance(given, dict):
        raise ValueError(f"the input {source} must be a JSON object of state variables")
    return given


def unfenced(text: str) -> str:
    """The inside of a Markdown code fence, if `text` has one."""
    fence = re.search(r"```(?:[A-Za-z]\w*+\s)?(.*)```", text, re.DOTALL)
    return (fence[1] if fence else text).strip()


def typed(value: Any, kind: Type, path: str, *, convert: bool = False) -> Any:
    """`value` as that type, or ValueError. `convert` also takes what a model writes, such as "3" for 3."""
    name = kind[0]
    if convert:
        value = _converted(value, kind)
    if name == "list" and isinstance(value, list | tuple):
        return [typed(item, kind[1], f"{path}[{place}]", convert=convert) for place, item in enumerate(value)]
    if name == "map" and isinstance(value, dict):
        # JSON has only text keys, so keys are always converted.
        key_kind = ("any",) if kind[1][0] in ("list", "map") else kind[1]
        return {
            typed(key, key_kind, f"key {key!r} of {path}", convert=True): typed(
                item, kind[2], f"{path}[{key!r}]", convert=convert
            )
            for key, item in value.items()
        }
    if name == "int" and (type(value) is int or (type(value) is float and value.is_integer())):
        return int(value)
    if name == "float" and type(value) in (int, float) and abs(value) < 1e308:
        return float(value)
    if (name, type(value)) in (("string", str), ("bool", bool)):
        return value
    if name == "any":
        return _plain(value, path)
    found = {"str": "a string", "list": "a list", "dict": "a map"}.get(type(value).__name__)
    raise ValueError(
        f"{path} must be {type_name(kind)}, but is {found or json.dumps(value, default=repr)[:40]}"
    )


def _plain(value: Any, path: str, depth: int = 0) -> Any:
    if depth > 64:
        raise ValueError(f"{path} is nested more than 64 deep")
    if isinstance(value, list | tuple):
        return [_plain(item, path, depth + 1) for item in value]
    if isinstance(value, dict):
        return {str(key): _plain(item, path, depth + 1) for key, item in value.items()}
    if value is None or type(value) in (str, int, bool) or (type(value) is float and math.isfinite(value)):
        return value
    raise ValueError(f"{path} must be JSON data")


def _converted(value: Any, kind: Type) -> Any:
    name = kind[0]
    if name == "any" or value is None:
        return value
    if name == "string":
        return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    if isinstance(value, str):
        word = value.strip().strip("*`\"'").removesuffix(".").lower()
        if name == "bool" and word in ("true", "yes", "false", "no"):
            return word in ("true", "yes")
        try:
            parsed = read_json(word if name in ("int", "float") and "\n" not in word else unfenced(value))
        except ValueError:
            parsed = value
        # Prose that only quotes some JSON is one item of a list of strings, and must stay whole.
        bare = value.lstrip().startswith("[") or value.rstrip().endswith("```")
        if name != "list" or (isinstance(parsed, list) and bare):
            value = parsed
        elif not value.strip():
            value = []
        elif kind[1][0] != "string":
            value = parsed
    if name == "bool" and value in (0, 1):
        return bool(value)
    return [value] if name == "list" and not isinstance(value, list) else value


def range_problem(name: str, value: Any, rule: StateRule) -> str | None:
    if type(value) in (int, float):
        if rule.minimum is not None and value < rule.minimum:
            return f"{name} is {value}, below its @min of {rule.minimum}"
        if rule.maximum is not None and value > rule.maximum:
            return f"{name} is {value}, above its @max of {rule.maximum}"
    return None


def initial_state(given: Any, rules: dict[str, StateRule]) -> tuple[dict[str, Any], list[str]]:
    """The given values over the defaults, and every problem with them. A null counts as not given."""
    if not isinstance(given, dict):
        return {}, ["the input must be a JSON object of state variables"]
    state: dict[str, Any] = {}
    problems: list[str] = []
    for name in given:
        if name not in rules:
            close = difflib.get_close_matches(str(name), rules, n=1) if len(problems) < 20 else []
            advice = f" (did you mean {close[0]!r}?)" if close else ""
            problems.append(f"unknown key {name!r}: it is not a state variable{advice}")
    for name, rule in rules.items():
        value = rule.default if given.get(name) is None else given[name]
        if rule.required and value in (None, ""):
            problems.append(f"required variable {name} is missing")
        elif value is not None:
            try:
                state[name] = typed(value, rule.type, name)
            except ValueError as error:
                problems.append(str(error))
            if problem := range_problem(name, state.get(name), rule):
                problems.append(problem)
        elif rule.accumulates:
            state[name] = {"string": "", "int": 0, "float": 0.0, "list": [], "map": {}}.get(rule.type[0])
    return state, problems
