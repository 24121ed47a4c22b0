"""Conditions as SQL over the `runs` table."""

import re
from typing import Any

from ...model.score import SCORE_NAME
from ..conditions import (
    AllOf,
    AnyOf,
    Condition,
    Equals,
    FieldCondition,
    Not,
    Pattern,
    Phrase,
    Range,
    Wildcard,
)
from .run_rows import json_text
from .schema import column

_SIGNS = {"gt": ">", "gte": ">=", "lt": "<", "lte": "<="}


def to_sql(condition: Condition) -> tuple[str, list[Any]]:
    parameters: list[Any] = []
    return _sql(condition, parameters), parameters


def _sql(condition: Condition, parameters: list[Any]) -> str:
    if isinstance(condition, AllOf):
        return "(" + (" AND ".join(_sql(part, parameters) for part in condition.parts) or "1") + ")"
    if isinstance(condition, AnyOf):
        return "(" + (" OR ".join(_sql(part, parameters) for part in condition.parts) or "0") + ")"
    if isinstance(condition, Not):  # A comparison with NULL is NULL, and so is its plain negation.
        return f"({_sql(condition.part, parameters)}) IS NOT 1"
    if isinstance(condition, Phrase):
        phrase = f'"{" ".join(condition.words)}"{"*" if condition.prefix else ""}'
        parameters.append(f"{{{' '.join(condition.columns)}}}: {phrase}")
        return "runs.number IN (SELECT rowid FROM run_words(?))"
    return _on_field(condition, parameters)


def _on_field(condition: FieldCondition, parameters: list[Any]) -> str:
    field = condition.field
    if field.kind == "text":
        return f"has_{field.name}"
    if field.score is not None and not isinstance(condition, Range) and re.fullmatch(SCORE_NAME, field.score):
        # Faster than the general way below, and runs that lack the score are passed over unparsed.
        parameters += (json_text(field.score), f'$."{field.score}".{field.name}')
        test = _test("json_extract(score_values, ?)", condition, parameters)
        return f"(instr(score_values, ?) AND {test})"
    if field.score is not None:
        parameters.append(field.score)
        test = _test(f"json_extract(value, '$.{field.name}')", condition, parameters)
        return f"EXISTS (SELECT 1 FROM json_each(score_values) WHERE key = ? AND {test})"
    if field.attribute:
        parameters.append(field.name)
        test = _test("value", condition, parameters)
        return f"EXISTS (SELECT 1 FROM json_each(attributes) WHERE key = ? AND {test})"
    if field.many:
        # Most lists can be passed over without being parsed.
        parameters.append(json_text(condition.value) if isinstance(condition, Equals) else '"')
        name, test = f"runs.{column(field.name)}", _test("value", condition, parameters)
        return f"(instr({name}, ?) AND EXISTS (SELECT 1 FROM json_each({name}) WHERE {test}))"
    return _test(f"runs.{column(field.name)}", condition, parameters)


def _test(value: str, condition: FieldCondition, parameters: list[Any]) -> str:
    if isinstance(condition, Equals):
        parameters.append(condition.value)
        return f"{value} = ?"
    if isinstance(condition, Pattern):
        parameters.append("".join(map(_glob, condition.parts)))
        return f"{value} GLOB ?"
    if isinstance(condition, Range):
        parameters += (bound for _, bound in condition.bounds)
        return " AND ".join(f"{value} {_SIGNS[operator]} ?" for operator, _ in condition.bounds)
    return f"{value} IS NOT NULL"


def _glob(part: str | Wildcard) -> str:
    return part.value if isinstance(part, Wildcard) else re.sub(r"[*?\[]", r"[\g<0>]", part)
