"""Secrets and personal data, replaced by placeholders that are equal where the values were equal."""

import hmac
import json
import re
from collections.abc import Collection, Mapping
from functools import cache, lru_cache
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec
from msgspec.structs import replace
from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

from ..capture import Capture
from ..evidence import Evidence
from ..telemetry import Attributes, Log, Resource, Scope, Span
from ..values import MAX_JSON_DEPTH, as_text, parse_json
from .finders import PRESETS, Finder, Found, Preset, find_secrets, matches_of
from .keyed_values import SecretKeys, is_count
from .known_secrets import MASK, repeats_of, telltale

Record = TypeVar("Record", bound=BaseModel)

_PLACEHOLDER = re.compile(r"\[(?:redacted|api_key|email|card):[0-9a-f]{12}\]")
_NEVER_IDS = ("api_key", "email", MASK)
_CALL_ID = re.compile(r"(?:call|toolu|srvtoolu|tooluse|fc)[_-][\w-]{1,128}")
_TRACE_KEY = re.compile(r"(?i)(?:^|\.)(?:(?:trace|span|parent_span|run)[._]?id|traceparent)$")
_TRACE_ID = re.compile(r"[0-9a-f]{16}|[0-9a-f]{32}|00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
# The fields of records that spanjudge fills in itself.
_OWN_FIELDS = ("trace_id", "span_id", "experiment_id", "connector", "evaluator", "fingerprint", "judged")
_LONG_NUMBER = 10**8


class RedactionSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    presets: list[Preset] = Field(default_factory=list)
    keys: list[str] = Field(default_factory=list)  # Globs, for a whole key or its last dotted part.
    patterns: list[str] = Field(default_factory=list)
    key: SecretStr | None = None

    @field_validator("patterns")
    @classmethod
    def _compile(cls, patterns: list[str]) -> list[str]:
        for pattern in patterns:
            try:
                re.compile(pattern)
            except re.error as error:
                raise ValueError(f"{pattern!r} is not a regular expression: {error}") from None
        return patterns

    @property
    def has_rules(self) -> bool:
        return bool(self.presets or self.keys or self.patterns)


class Redactor:
    """Replaces what the rules find. Redacting twice changes nothing, and what is passed in stays as it was.

    `id_keys` are the attributes that hold a conversation's or a run's id, each with the keys of such ids
    within it if it is a mapping. Traces join by these, so only an address or a key in them is replaced.
    """

    def __init__(
        self, rules: RedactionSettings, key: bytes, id_keys: Mapping[str, Collection[str]] | None = None
    ) -> None:
        self._has_rules, self._key, self._id_keys = rules.has_rules, key, id_keys or {}
        self._secret_keys = SecretKeys(rules.keys)
        self._finders = [PRESETS[preset] for preset in sorted(rules.presets)]
        self._finders += [("redacted", matches_of(re.compile(pattern))) for pattern in rules.patterns]
        if rules.keys:
            self._finders.append(("redacted", self._secret_keys.values_in))
        self._known: frozenset[str] = frozenset()
        self._cached_key = lru_cache(maxsize=4096)(self._read_key)

    @property
    def is_active(self) -> bool:
        return bool(self._finders)

    def mask(self, secrets: Collection[str]) -> None:
        """From now on, replace these secrets too, wherever they stand."""
        if not self._known.issuperset(secrets):
            self._known = self._known.union(secrets)
            others = [finder for finder in self._finders if finder[0] != MASK]
            self._finders = [*others, (MASK, repeats_of(self._known))]
            self._cached_key.cache_clear()

    def evidence(self, evidence: Evidence) -> Evidence:
        if not self.is_active:
            return evidence
        spans, logs = evidence.spans, evidence.logs
        if self._has_rules or self._may_repeat_known_secret([spans, logs]):
            origins: dict[int, Any] = {}  # The records of a request share their resource and scope.
            spans = [self._span(span, origins) for span in spans]
            logs = [self._log(log, origins) for log in logs]
        captures = [self._capture(capture) for capture in evidence.captures]
        return Evidence(spans, logs, captures, evidence.claims, evidence.received_ns)

    def record(self, record: Record) -> Record:
        """A case, a score, a step or any other record, with every field that can hold text redacted."""
        if not self.is_active:
            return record
        return record.model_copy(
            update={name: self._field(record, name) for name in _text_fields(type(record))}
        )

    def value(self, value: Any, depth: int = 0) -> Any:
        """Any data, with the JSON inside its strings."""
        if not self.is_active:
            return value
        if isinstance(value, str):
            return (
                self._json_text(value, depth) if value.lstrip()[:1] in ("{", "[", '"') else self._text(value)
            )
        if isinstance(value, bytes):
            return self._text(value.decode("latin-1")).encode("latin-1")
        if isinstance(value, dict | list) and depth > 3 * MAX_JSON_DEPTH:
            return self._placeholder("redacted", as_text(value))
        if isinstance(value, dict):
            return dict(self._entry(key, item, depth + 1) for key, item in value.items())
        if isinstance(value, list):
            return [self.value(item, depth + 1) for item in value]
        if isinstance(value, BaseModel):
            return self.record(value)
        if (
            isinstance(value, int)
            and abs(value) >= _LONG_NUMBER
            and (text := self._text(str(value))) != str(value)
        ):
            return text
        return value

    def _may_repeat_known_secret(self, records: Any) -> bool:
        """A look at the encoded bytes, which spares a collector with no rules the walk through each span."""
        encoded = msgspec.msgpack.encode(records)
        return any(telltale(secret) in encoded for secret in self._known)

    def _capture(self, capture: Capture) -> Capture:
        redacted = self.record(capture)
        if capture.origin == "connector":  # The user's suite gave these names, and finds its runs by them.
            redacted.agent, redacted.experiment = capture.agent, capture.experiment
        return redacted

    def _field(self, record: BaseModel, name: str) -> Any:
        value = getattr(record, name)
        if name == "conversation_id":
            return self._id(value)
        if name == "tool_call_id" and value and _CALL_ID.fullmatch(value):
            return self._id(value)
        if name in ("metadata", "details") and isinstance(value, dict):
            return self._attributes(value)
        if name == "scores":  # Their names are no keys: `keys: [password]` must not replace a score.
            return {self._text(key): self.value(score) for key, score in value.items()}
        return self.value(value)

    def _span(self, span: Span, origins: dict[int, Any]) -> Span:
        return replace(
            span,
            **self._fields(span, "name", "status_message", "trace_state"),
            events=[replace(event, **self._fields(event, "name")) for event in span.events],
            links=[replace(link, **self._fields(link, "trace_state")) for link in span.links],
            resource=self._origin(span.resource, origins, "schema_url"),
            scope=self._origin(span.scope, origins, "name", "version", "schema_url"),
        )

    def _log(self, log: Log, origins: dict[int, Any]) -> Log:
        return replace(
            log,
            **self._fields(log, "body", "event_name", "severity_text"),
            resource=self._origin(log.resource, origins, "schema_url"),
            scope=self._origin(log.scope, origins, "name", "version", "schema_url"),
        )

    def _origin(self, origin: Resource | Scope, origins: dict[int, Any], *names: str) -> Any:
        if id(origin) not in origins:
            origins[id(origin)] = replace(origin, **self._fields(origin, *names))
        return origins[id(origin)]

    def _fields(self, record: Any, *names: str) -> dict[str, Any]:
        """The named fields of a telemetry record, and its attributes."""
        fields = {name: self.value(getattr(record, name)) for name in names}
        return fields | {"attributes": self._attributes(record.attributes)}

    def _attributes(self, attributes: Attributes) -> Attributes:
        return dict(self._attribute(key, value) for key, value in attributes.items())

    def _attribute(self, key: str, value: Any) -> tuple[str, Any]:
        inner_keys = self._id_keys.get(key)
        if inner_keys and isinstance(data := parse_json(value), dict) and not self._key_is_secret(key):
            safe = dict(self._entry(name, item, 1, is_id=name in inner_keys) for name, item in data.items())
            return key, safe if data is value else self._rewritten(value, data, safe)
        is_trace_id = (
            type(value) is str and len(value) < 56 and _TRACE_ID.fullmatch(value) and _TRACE_KEY.search(key)
        )
        return self._entry(
            key, value, 1, is_id=bool(is_trace_id) or (inner_keys is not None and not inner_keys)
        )

    def _entry(self, key: str, value: Any, depth: int, *, is_id: bool = False) -> tuple[str, Any]:
        safe_key, is_secret = self._cached_key(key) if len(key) < 256 else self._read_key(key)
        if is_secret and value is not None and not (type(value) is int and is_count(key)):
            text = as_text(value)
            return safe_key, text if _PLACEHOLDER.fullmatch(text) else self._placeholder("redacted", text)
        if is_id or (type(value) is str and key[-2:].lower() == "id" and _CALL_ID.fullmatch(value)):
            return safe_key, self._id(value)
        return safe_key, self.value(value, depth)

    def _id(self, value: Any) -> Any:
        if isinstance(value, str) and not value.startswith(("{", "[")):
            return self._text(value, [finder for finder in self._finders if finder[0] in _NEVER_IDS])
        return value if isinstance(value, int) else self.value(value)

    def _key_is_secret(self, key: str) -> bool:
        return self._cached_key(key)[1]

    def _read_key(self, key: str) -> tuple[str, bool]:
        return self._text(key), self._secret_keys.names_secret(key)

    def _json_text(self, text: str, depth: int) -> str:
        if (data := parse_json(text)) is text:
            return self._text(text)
        return self._rewritten(text, data, self.value(data, depth + 1))

    def _rewritten(self, text: str, data: Any, safe: Any) -> str:
        """JSON that needs no change keeps its form, unless it hides a secret under a key that it repeats."""
        if safe == data and not (_repeats_a_key(text) and self._text(text) != text):
            return text
        return json.dumps(safe, ensure_ascii=False)

    def _text(self, text: str, finders: list[tuple[str, Finder]] | None = None) -> str:
        if not (found := find_secrets(text, self._finders if finders is None else finders)):
            return text
        kept = [Found(*match.span(), "", "") for match in _PLACEHOLDER.finditer(text)]
        pieces: list[str] = []
        done = 0
        for start, end, label, secret in sorted(found + kept, key=lambda f: (f.start, -f.end, f.label)):
            if done < end:
                if start < done:
                    start, secret = done, text[done:end]
                pieces += text[done:start], self._placeholder(label, secret) if label else text[start:end]
                done = end
        return "".join([*pieces, text[done:]])

    def _placeholder(self, label: str, secret: str) -> str:
        if label == MASK:
            return MASK
        return f"[{label}:{hmac.digest(self._key, secret.encode(), 'sha256').hex()[:12]}]"


@cache
def _text_fields(record: type[BaseModel]) -> list[str]:
    return [
        name
        for name, field in record.model_fields.items()
        if name not in _OWN_FIELDS and not field.exclude and _holds_text(field.annotation)
    ]


def _holds_text(annotation: Any) -> bool:
    if get_origin(annotation) is Literal:
        return False
    is_record = isinstance(annotation, type) and issubclass(annotation, BaseModel)
    return is_record or annotation is str or annotation is Any or any(map(_holds_text, get_args(annotation)))


def _repeats_a_key(text: str) -> bool:
    repeats: list[bool] = []
    try:
        json.loads(
            text, strict=False, object_pairs_hook=lambda pairs: repeats.append(len(dict(pairs)) < len(pairs))
        )
    except (ValueError, RecursionError):
        return True
    return any(repeats)
