"""Lucene syntax as conditions."""

import logging
import re
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, get_args

from lark import Lark, Token, Tree, UnexpectedInput

from ..model.annotation import SIGNAL
from ..model.errors import BadInput
from ..model.run import RunStatus, StopReason
from ..model.score import ScoreStatus
from ..model.validation import choices
from ..model.values import clean_text
from .conditions import (
    EVERYTHING,
    LACKING,
    PRODUCTION,
    AllOf,
    AnyOf,
    Condition,
    Equals,
    Exists,
    Not,
    Pattern,
    Phrase,
    Range,
    Wildcard,
    asks_for_launches,
)
from .fields import (
    KEYWORD_LENGTH,
    RUN_FIELDS,
    SCORE_PARTS,
    SIGNAL_FIELD,
    TEXT_FIELDS,
    WORD_COLUMNS,
    Field,
    annotation_field,
    attribute_field,
    category_field,
    metadata_field,
)
from .layout.attribute_layout import AttributeType
from .metadata import NOT_INDEXED
from .query_values import boolean, number, period
from .words import words

MAX_LENGTH = 10_000
MAX_CLAUSES = 200
MAX_DEPTH = 16
MAX_WILDCARDS = 8

# The names that a reader of `runs show --json` would try.
_ALIASES = {
    "trace_id": "trace_ids",
    "tool": "tools",
    "tag": "tags",
    "findings": "finding",
    "tool_calls.name": "tools",
    "steps.tool_name": "tools",
    "case.id": "case_id",
    "case.labels": "labels",
    **{name.removeprefix("usage."): name for name in RUN_FIELDS if name.startswith("usage.")},
}
_OPERATORS = {">": "gt", ">=": "gte", "<": "lt", "<=": "lte", "[": "gte", "{": "gt", "]": "lte", "}": "lt"}
_EXISTS = Field("_exists_", "keyword")
_PRODUCTION = Field("production", "boolean")  # Not stored: it follows from other fields.
_OTHER_FIELDS = {**TEXT_FIELDS, _EXISTS.name: _EXISTS, _PRODUCTION.name: _PRODUCTION, SIGNAL: SIGNAL_FIELD}

_log = logging.getLogger("spanjudge.query")

Attributes = Callable[[], Mapping[str, AttributeType]]


@cache
def _parser() -> Lark:
    return Lark(Path(__file__).with_suffix(".lark").read_text(encoding="utf-8"), parser="lalr")


def parse_query(
    query: str, attributes: Attributes = dict, on_new_field: Callable[[str], None] = lambda name: None
) -> Condition:
    """The query's condition. Raises BadInput for one that is not understood.

    `attributes` gives the charted attributes, and is called only if the query names one. `on_new_field` is
    told of a field that runs of an earlier format lack.
    """
    if len(query) > MAX_LENGTH:
        raise BadInput(f"bad query: it is longer than {MAX_LENGTH:,} characters")
    query = re.sub("[“”]", '"', clean_text(query)).replace("\0", " ").strip()
    if query == "*:*":
        return EVERYTHING
    try:
        return _Reader(attributes, on_new_field).read(_parser().parse(query), TEXT_FIELDS["text"], 0)
    except UnexpectedInput as error:
        raise BadInput(f"bad query: {_syntax_problem(query, error)}") from None
    except BadInput as error:
        raise BadInput(f"bad query: {error}") from None


def named_field(
    name: str, attributes: Attributes = dict, on_new_field: Callable[[str], None] = lambda name: None
) -> Field:
    """The field that a query knows by this name. Raises BadInput, with advice, for any other name."""
    field = _Reader(attributes, on_new_field).field(name)
    if field in (_EXISTS, _PRODUCTION):
        raise BadInput(
            f"{name} works only in a query; `connector` tells launches and quick runs from the rest"
        )
    if field.name in LACKING and not field.attribute:
        on_new_field(field.name)
    return field


def of_production(query: str | None, attributes: Attributes = dict) -> str:
    """The query without launches and quick runs, unless it asks for them."""
    condition = parse_query(query, attributes) if query and query.strip() else EVERYTHING
    parts = condition.parts if isinstance(condition, AllOf) else (condition,)
    is_settled = asks_for_launches(condition) or PRODUCTION in parts
    return both(query) if is_settled else both(query, "production:true")


def clause(name: str, value: object) -> str:
    """The query for runs whose field has exactly this value, or none if that is None."""
    field = re.sub(r"[^\w.]", r"\\\g<0>", name)
    if value is None:
        return f"NOT {field}:*"
    text = str(value).lower() if isinstance(value, bool) else str(value)
    escaped = re.sub(r'["\\]', r"\\\g<0>", text)
    return f"{field}:{text}" if re.fullmatch(r"[a-z0-9][a-z0-9_.]*", text) else f'{field}:"{escaped}"'


def both(*queries: str | None) -> str:
    """The query for runs that match all of these."""
    given = [query.strip() for query in queries if query and query.strip() not in ("", "*:*")]
    is_loose = re.compile(r"\bor\b|\|\|", re.IGNORECASE).search
    return " AND ".join(f"({query})" if len(given) > 1 and is_loose(query) else query for query in given)


def _syntax_problem(query: str, error: UnexpectedInput) -> str:
    if getattr(getattr(error, "token", None), "type", None) == "$END":
        return f"it ends too early, after {query[-30:]!r}"
    rest = query[error.pos_in_stream or 0 :]
    if rest.startswith('"') and rest.count('"') == 1:
        return f"the quote before {rest[1:30]!r} is not closed"
    return f"did not expect {rest[:30]!r} at character {len(query) - len(rest) + 1}"


class _Reader:
    def __init__(self, attributes: Attributes, on_new_field: Callable[[str], None]) -> None:
        self._attributes, self._on_new_field = attributes, on_new_field
        self._clauses = 0

    def read(self, node: Tree[Token], field: Field, depth: int) -> Condition:
        parts: list[Any] = node.children
        if depth > MAX_DEPTH:
            raise BadInput(f"it is nested more than {MAX_DEPTH} levels deep")
        if node.data == "fielded":
            return self.read(parts[1], self.field(_unescaped(parts[0][:-1])), depth + 1)
        if node.data == "negation":
            return Not(self.read(parts[0], field, depth + 1))
        if node.data in ("any_of", "all_of"):
            group = AnyOf if node.data == "any_of" else AllOf
            return group(tuple(self.read(part, field, depth + 1) for part in parts))
        self._clauses += 1
        if self._clauses > MAX_CLAUSES:
            raise BadInput(f"it has more than {MAX_CLAUSES} clauses")
        if field is _EXISTS:
            field, node = self.field(_literal(parts[0])), Tree("word", [Token("WORD", "*")])
        if field is _PRODUCTION:
            return _production(_clause(node, field))
        if field.name in LACKING and not field.attribute:
            self._on_new_field(field.name)
        if field is RUN_FIELDS["agents"]:  # A run's own agent took part in it, even if no step is its own.
            return AnyOf((_clause(node, field), _clause(node, RUN_FIELDS["agent"])))
        return _with_prefix(_clause(node, field), field) if field.prefix else _clause(node, field)

    def field(self, name: str) -> Field:
        if known := RUN_FIELDS.get(_ALIASES.get(name, name)) or _OTHER_FIELDS.get(name):
            return known
        group, _, key = name.partition(".")
        if group == "scores" and key:
            score, _, part = key.rpartition(".")
            if not score:
                return Field("status", "keyword", score=key)
            if part == "category":
                return category_field(score)
            if part not in SCORE_PARTS:
                raise BadInput(f"a score has no {part!r}; {choices(part, [*SCORE_PARTS, 'category'])}")
            return Field(part, SCORE_PARTS[part], score=score)
        if group == "metadata" and key.partition(".")[0] == NOT_INDEXED:
            raise BadInput(f"metadata.{NOT_INDEXED} is too long to be indexed; `runs show` has it")
        if group == "metadata" and key:
            return metadata_field(key)
        if group == "annotations" and key:
            return annotation_field(key)
        if group == "attributes" and key:
            if kind := self._attributes().get(key):
                return attribute_field(key, kind)
            raise BadInput(f"{key!r} is not listed under `attributes` in the settings")
        others = (
            _PRODUCTION.name,
            SIGNAL,
            "scores.NAME.status",
            "scores.NAME.value",
            "metadata.KEY",
            "annotations.KIND",
        )
        raise BadInput(f"unknown field {name!r}; {choices(name, [*RUN_FIELDS, *TEXT_FIELDS, *others])}")


def _production(asked: Condition) -> Condition:
    if isinstance(asked, Equals):
        return PRODUCTION if asked.value else Not(PRODUCTION)
    return AnyOf((PRODUCTION, Not(PRODUCTION)))  # All runs, in a form that asks for launches.


def _clause(node: Tree[Token], field: Field) -> Condition:
    parts: list[Any] = node.children
    if node.data == "word":
        return _match(field, parts[0])
    if node.data == "comparison":
        return _range(field, [(parts[0], parts[1])])
    return _range(field, [(parts[0], parts[1]), (parts[3], parts[2])])


def _with_prefix(condition: Condition, field: Field) -> Condition:
    """A condition on a key of the metadata, a category or an annotation, as one on `key=value` texts."""
    pairs, prefix = replace(field, prefix=""), field.prefix
    if isinstance(condition, Equals):
        return Equals(pairs, f"{prefix}{condition.value}"[:KEYWORD_LENGTH])
    if isinstance(condition, Range) and field.name != "metadata":
        raise BadInput("a category or an annotation has no order")
    if isinstance(condition, Range):
        raise BadInput("metadata is compared as text; for a range, list a number under `attributes`")
    return Pattern(pairs, (prefix, *(condition.parts if isinstance(condition, Pattern) else [Wildcard.ANY])))


def _exists(field: Field) -> Condition:
    return EVERYTHING if field is TEXT_FIELDS["text"] else Exists(field)


def _match(field: Field, token: Token) -> Condition:
    parts = _parts(token)
    if parts == (Wildcard.ANY,):
        return _exists(field)
    if field.kind == "text":
        return _phrase(field, parts, token)
    if field.kind == "time":
        first, last = period(_literal(token), field.name)
        return Range(field, (("gte", first), ("lte", last)))
    if field.kind != "keyword":
        return Equals(field, (number if field.kind == "number" else boolean)(_literal(token), field.name))
    wildcards = sum(isinstance(part, Wildcard) for part in parts)
    if not wildcards:
        _warn_if_impossible(field, _literal(token))
        return Equals(field, _literal(token)[:KEYWORD_LENGTH])
    if wildcards > MAX_WILDCARDS or len(token) > KEYWORD_LENGTH:
        raise BadInput(f"a pattern has at most {MAX_WILDCARDS} wildcards and {KEYWORD_LENGTH} characters")
    return Pattern(field, parts)


def _warn_if_impossible(field: Field, value: str) -> None:
    """`status:failed` would otherwise look like good news."""
    of_runs = {
        "status": get_args(RunStatus),
        "stop_reason": get_args(StopReason),
        "verdict": (*get_args(ScoreStatus), "stale"),
    }
    known = get_args(ScoreStatus) if field.score else None if field.attribute else of_runs.get(field.name)
    if known and value not in known:
        _log.warning("%s is never %r, but one of %s", field.name, value, ", ".join(known))


def _phrase(field: Field, parts: tuple[str | Wildcard, ...], token: Token) -> Condition:
    """A question mark is punctuation here, because people paste questions."""
    if Wildcard.ANY in parts[:-1]:
        raise BadInput(f"in text, * can only end a word, but found {str(token)!r}")
    found = tuple(words(" ".join(part for part in parts if isinstance(part, str))))
    if not found:
        raise BadInput(f"{str(token)!r} has no letter or digit to search for")
    columns = WORD_COLUMNS if field.name == "text" else (field.name,)
    if parts[-1] is not Wildcard.ANY:
        return Phrase(columns, found)
    start = Phrase(columns, found[-1:], prefix=True)
    return AllOf((Phrase(columns, found[:-1]), start)) if len(found) > 1 else start


def _range(field: Field, limits: list[tuple[Token, Token]]) -> Condition:
    if field.kind in ("text", "boolean"):
        raise BadInput(f"{field.name} has no order; a range needs a field such as duration_ms or started_at")
    bounds: list[tuple[str, str | float]] = []
    for sign, token in limits:
        operator, text = _OPERATORS[sign], _literal(token)
        if token == "*":
            continue
        if field.kind == "time":
            first, last = period(text, field.name)
            bounds.append((operator, first if operator in ("gte", "lt") else last))
        else:
            bounds.append((operator, number(text, field.name) if field.kind == "number" else text))
    return Range(field, tuple(bounds)) if bounds else Exists(field)


def _parts(token: Token) -> tuple[str | Wildcard, ...]:
    if token.type == "QUOTED":
        return (_literal(token),)
    if re.search(r"(?<!\\)[~^][\d.]*$|^/.+/$", token):
        raise BadInput(f"{str(token)!r}: fuzzy terms, boosts and regular expressions are not supported")
    pieces = re.findall(r"[*?]|(?:\\.|[^*?])+", token)
    return tuple(Wildcard(piece) if piece in ("*", "?") else _unescaped(piece) for piece in pieces)


def _literal(token: Token) -> str:
    return _unescaped(token[1:-1] if token.type == "QUOTED" else token)


def _unescaped(text: str) -> str:
    return re.sub(r"(?s)\\(.)", r"\1", text)
