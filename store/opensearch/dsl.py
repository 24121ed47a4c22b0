"""Conditions as the bool DSL. A user's text is only ever a value in it."""

import re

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
from ..fields import Field
from .cluster import Json


def visible_runs(condition: Condition) -> Json:
    """A hidden build has no time."""
    return {"bool": {"filter": [{"exists": {"field": "time"}}, to_dsl(condition)]}}


def to_dsl(condition: Condition) -> Json:
    if isinstance(condition, AllOf):
        return {"bool": {"filter": [to_dsl(part) for part in condition.parts] or [{"match_all": {}}]}}
    if isinstance(condition, AnyOf):
        return _any([to_dsl(part) for part in condition.parts])
    if isinstance(condition, Not):
        return {"bool": {"must_not": to_dsl(condition.part)}}
    if isinstance(condition, Phrase):
        text = " ".join(condition.words)
        kind, asked = (
            ("prefix", text) if condition.prefix else ("match_phrase", {"query": text, "analyzer": "words"})
        )
        return _any([{kind: {f"words.{column}": asked}} for column in condition.columns])
    return _on_field(condition)


def field_path(field: Field) -> str:
    return f"attributes.{field.name}" if field.attribute else field.name


def _any(queries: list[Json]) -> Json:
    if len(queries) == 1:
        return queries[0]
    return {"bool": {"should": queries or [{"match_none": {}}], "minimum_should_match": 1}}


def _on_field(condition: FieldCondition) -> Json:
    field = condition.field
    if field.score is None:
        return _test(field_path(field), condition)
    both = [{"term": {"more_scores.name": field.score}}, _test(f"more_scores.{field.name}", condition)]
    places = [{"nested": {"path": "more_scores", "query": {"bool": {"filter": both}}}}]
    if re.fullmatch(SCORE_NAME, field.score):
        places.append(_test(f"scores.{field.score}.{field.name}", condition))
    return _any(places)


def _test(path: str, condition: FieldCondition) -> Json:
    if isinstance(condition, Equals):
        return {"term": {path: condition.value}}
    if isinstance(condition, Pattern):
        return {"wildcard": {path: "".join(map(_wildcard, condition.parts))}}
    if isinstance(condition, Range):
        unit = {"format": "epoch_millis"} if condition.field.kind == "time" else {}
        return {"range": {path: {**dict(condition.bounds), **unit}}}
    if condition.field.kind == "text":
        return {"term": {"has": path}}
    return {"exists": {"field": path}}


def _wildcard(part: str | Wildcard) -> str:
    return part.value if isinstance(part, Wildcard) else re.sub(r"[*?\\]", r"\\\g<0>", part)
