"""Secrets and personal data, replaced by placeholders that are equal where the values were equal."""

import hmac
import json
import re
from collections.abc import Callable, Collection, Mapping
from functools import cache, cached_property, lru_cache
from typing import Any, Literal, TypeVar, get_args, get_origin

import msgspec
from msgspec.structs import replace
from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

from ..capture import Capture
from ..evidence import Evidence
from ..telemetry import Attributes, Log, Resource, Scope, Span
from ..values import MAX_JSON_DEPTH, as_text, parse_json
from ..wording import counted
from .credential_names import SCHEME, is_credential, kind_of_name
from .credentials import SIGNS, named_credentials, shaped_credentials
from .finders import PRESETS, Finder, Found, Preset, find_secrets, matches_of
from .histories import Histories
from .keyed_values import SecretKeys, is_count
from .known_secrets import repeats_of, telltales
from .placeholders import CREDENTIAL, MASK, PLACEHOLDER
from .screen import Screen, sign_of

Record = TypeVar("Record", bound=BaseModel)

_NEVER_IDS = ("api_key", "email", CREDENTIAL, MASK)
_CALL_ID = re.compile(r"(?:call|toolu|srvtoolu|tooluse|fc)[_-][\w-]{1,128}")
_TRACE_KEY = re.compile(r"(?i)(?:^|\.)(?:(?:trace|span|parent_span|run)[._]?id|traceparent)$")
_TRACE_ID = re.compile(r"[0-9a-f]{16}|[0-9a-f]{32}|00-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}")
# The fields of records that spanjudge fills in itself.
_OWN_FIELDS = (
    *("trace_id", "span_id", "experiment_id", "connector"),
    *("evaluator", "fingerprint", "judged", "kind", "quoted_runs"),
)
_LONG_NUMBER = 10**8
_SHORTEST_PIN = 1000
_LARGE_RECORD = 2**15
_FLAG = re.compile(r"--[\w-]{1,64}")
_VALUE_KEYS = ("value", "Value", "ParameterValue")
_NAME_KEYS = ("name", "Name", "key", "Key", "ParameterKey")
_encode = msgspec.msgpack.Encoder().encode


class RedactionSettings(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    credentials: bool = True  # The rules below add to this.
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

    def summary(self) -> str:
        """What is redacted, in words."""
        parts = ["credentials"] * self.credentials + [preset.replace("_", " ") for preset in self.presets]
        parts += [
            counted(len(own), noun) for noun, own in (("key", self.keys), ("pattern", self.patterns)) if own
        ]
        said = ", ".join(parts) or "nothing"
        return said if self.credentials else f"{said} (`redaction.credentials` is off)"


class Redactor:
    """Replaces what the rules find. Redacting twice changes nothing, and what is passed in stays as it was.

    `id_keys` are the attributes that hold a conversation's or a run's id, each with the keys of such ids
    within it if it is a mapping. Traces join by these, so only an address or a key in them is replaced.
    A function as `key` is called when the first placeholder is made. With an empty one, no credential is
    sought: its placeholder would let anyone test guesses.
    """

    def __init__(
        self,
        rules: RedactionSettings,
        key: bytes | Callable[[], bytes],
        id_keys: Mapping[str, Collection[str]] | None = None,
    ) -> None:
        self._has_rules, self._key, self._id_keys = rules.has_rules, key, id_keys or {}
        self._secret_keys = SecretKeys(rules.keys)
        self._finders = [PRESETS[preset] for preset in sorted(rules.presets)]
        self._finders += [("redacted", matches_of(re.compile(pattern))) for pattern in rules.patterns]
        if rules.keys:
            self._finders.append(("redacted", self._secret_keys.values_in))
        self._finds_credentials = rules.credentials and bool(key)
        if self._finds_credentials:
            self._finders += [(CREDENTIAL, shaped_credentials), (CREDENTIAL, named_credentials)]
        self.known: frozenset[str] = frozenset()
        self._cached_key = lru_cache(maxsize=4096)(self._read_key)
        self._histories = Histories(self._is_clean, self.value)

    @property
    def is_active(self) -> bool:
        return bool(self._finders)

    def mask(self, secrets: Collection[str]) -> None:
        """From now on, replace these secrets too, wherever they stand."""
        if not self.known.issuperset(secrets):
            self.known = self.known.union(secrets)
            others = [finder for finder in self._finders if finder[0] != MASK]
            self._finders = [*others, (MASK, repeats_of(self.known))]
            vars(self).pop("_screen", None)
            self._cached_key.cache_clear()
            self._histories = Histories(self._is_clean, self.value)

    @cached_property
    def key_mark(self) -> str:
        """Equal for redactors that give equal placeholders. It reveals nothing of the key."""
        return self._placeholder("key", "")

    def evidence(self, evidence: Evidence) -> Evidence:
        if not self.is_active:
            return evidence
        origins: dict[int, Any] = {}  # The records of a request share their resource and scope.
        spans = [span if self._is_clean(span) else self._span(span, origins) for span in evidence.spans]
        logs = [log if self._is_clean(log) else self._log(log, origins) for log in evidence.logs]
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
            if not (depth > 1 or self._has_rules) and (safe := self._histories.redacted(value)):
                return safe
            if self._is_clean(value):
                return value
            return (
                self._json_text(value, depth) if value.lstrip()[:1] in ("{", "[", '"') else self._text(value)
            )
        if isinstance(value, bytes):
            return self._text(value.decode("latin-1")).encode("latin-1")
        if isinstance(value, dict | list) and depth > 3 * MAX_JSON_DEPTH:
            return self._placeholder("redacted", as_text(value))
        if isinstance(value, dict | list) and depth and self._is_clean(value):
            return value
        if isinstance(value, dict):
            return dict(self._entry(key, item, depth + 1) for key, item in self._paired(value).items())
        if isinstance(value, list):
            return [self.value(item, depth + 1) for item in self._flagged(value)]
        if isinstance(value, BaseModel):
            return self.record(value)
        if (
            isinstance(value, int)
            and abs(value) >= _LONG_NUMBER
            and (text := self._text(str(value))) != str(value)
        ):
            return text
        return value

    @cached_property
    def _screen(self) -> Screen:
        known = sorted({sign_of(part) for secret in self.known for part in telltales(secret)})
        return Screen([*(SIGNS if self._finds_credentials else ()), *known])

    def _is_clean(self, data: Any) -> bool:
        """A look at the encoded bytes, which spares most records and texts the walk and the search."""
        if self._has_rules:  # A user's pattern may match anything.
            return False
        try:
            encoded = _encode(data)
        except (TypeError, ValueError, OverflowError, RecursionError):
            return False
        may_repeat_history = len(encoded) > _LARGE_RECORD and isinstance(data, Span | Log)
        return not (may_repeat_history or self._screen.catches(encoded))

    def _paired(self, data: dict[str, Any]) -> dict[str, Any]:
        """With the value of a pair such as `{"name": "password", "value": …}` replaced."""
        for value_key in _VALUE_KEYS:
            for name in map(data.get, _NAME_KEYS) if data.get(value_key) is not None else ():
                if isinstance(name, str) and len(name) < 256 and " " not in name:
                    data = data | {value_key: self._named(name, data[value_key])}
        return data

    def _flagged(self, words: list[Any]) -> list[Any]:
        """With the word after a flag such as `--password` replaced."""
        return [
            self._named(flag[2:], word) if type(flag) is str and _FLAG.fullmatch(flag) else word
            for flag, word in zip(["", *words], words, strict=False)
        ]

    def _named(self, name: str, value: Any) -> Any:
        """A placeholder if the name makes the value a secret, and else the value."""
        if value is not None and self._key_is_secret(name) and not (type(value) is int and is_count(name)):
            text = as_text(value)
            return text if PLACEHOLDER.fullmatch(text) else self._placeholder("redacted", text)
        if not self._finds_credentials or len(name) > 256 or not (kind := kind_of_name(name)):
            return value
        # A list is a header's values. A mapping is left to its own keys: it may be a schema.
        if isinstance(value, list):
            return [item if isinstance(item, list) else self._named(name, item) for item in value]
        is_literal = isinstance(value, str) or (type(value) is int and value >= _SHORTEST_PIN)
        if not is_literal or not is_credential(name, kind, text := str(value)):
            return value
        scheme = match[0] if (match := SCHEME.match(text)) else ""
        text = text.removeprefix(scheme)
        found = self._text(text, [finder for finder in self._finders if finder[0] != CREDENTIAL])
        is_whole = found == MASK or PLACEHOLDER.fullmatch(found)  # A rule of the user's names it first.
        return scheme + (found if is_whole else self._placeholder(CREDENTIAL, text))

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
        value = self._named(key, value)
        if is_secret and type(value) is str:
            return safe_key, value
        if is_id or (type(value) is str and key[-2:].lower() == "id" and _CALL_ID.fullmatch(value)):
            return safe_key, self._id(value)
        return safe_key, self.value(value, depth)

    def _id(self, value: Any) -> Any:
        if isinstance(value, str) and not value.startswith(("{", "[")):
            return self._text(value, [finder for finder in self._finders if finder[0] in _NEVER_IDS])
        return value if isinstance(value, int) else self.value(value)

    def _key_is_secret(self, key: str) -> bool:
        return (self._cached_key(key) if len(key) < 256 else self._read_key(key))[1]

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
        kept = [Found(*match.span(), "", "") for match in PLACEHOLDER.finditer(text)]
        pieces: list[str] = []
        done = 0
        for start, end, label, secret in sorted(found + kept, key=_precedence):
            if done < end:
                if start < done:
                    start, secret = done, text[done:end]
                pieces += text[done:start], self._placeholder(label, secret) if label else text[start:end]
                done = end
        return "".join([*pieces, text[done:]])

    def _placeholder(self, label: str, secret: str) -> str:
        if label == MASK:
            return MASK
        if callable(self._key):
            self._key = self._key()
        return f"[{label}:{hmac.digest(self._key, secret.encode(errors='replace'), 'sha256').hex()[:12]}]"


def _precedence(found: Found) -> tuple[int, int, bool, str]:
    """The first and longest. A user's rule goes before the default, so that its placeholders never change."""
    return found.start, -found.end, found.label == CREDENTIAL, found.label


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
