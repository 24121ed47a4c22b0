"""Secrets and personal data, replaced by placeholders that are equal where the values were equal."""

import fnmatch
import hmac
import json
import re
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import Any, Literal

from msgspec.structs import replace
from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator

from .capture import Capture
from .case import Case
from .evidence import Evidence
from .score import Score
from .step import Step
from .telemetry import Log, Resource, Scope, Span
from .values import MAX_JSON_DEPTH, as_text, parse_json

Preset = Literal["api_keys", "emails", "card_numbers"]
Finder = Callable[[str], Iterator[tuple[int, int]]]

_PLACEHOLDER = re.compile(r"\[(?:redacted|api_key|email|card):[0-9a-f]{12}\]")
_API_KEY = re.compile(
    r"(?<![\w-])(?:sk-[\w-]{20,}|[sr]k_(?:live|test)_\w{16,}|(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{35}"
    r"|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|xox[abeprs]-[\w-]{10,}|hf_\w{30,}|gsk_\w{30,}"
    r"|lsv2_\w{30,}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*|(?<=[Bb]earer )[\w.~+/-]{20,}=*"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*(?:-----END [A-Z ]*PRIVATE KEY-----)?)",
    re.ASCII,
)
_LOCAL_PART = re.compile(r"\w[\w.%+'-]*$", re.ASCII)
_DOMAIN = re.compile(r"@(?:[A-Za-z0-9-]{1,63}\.){1,8}[A-Za-z]{2,24}(?![A-Za-z0-9])")
_CARD = re.compile(
    r"(?<![0-9A-Za-z_])(?<![0-9][.-])[2-6][0-9]{3}"
    r"(?:[0-9]{9,15}|([ -])[0-9]{4}\1[0-9]{4}\1[0-9]{4}|([ -])[0-9]{6}\2[0-9]{4,5})(?![0-9A-Za-z_])"
)

# Steps pair up, and traces join, by these.
_ID_KEY = re.compile(
    r"(?i)(trace|span|parent|call|tool_use|conversation|session|thread|run|response)[._]?ids?$|^traceparent$"
)
_COUNT_KEY = re.compile(r"(?i)tokens$|token_count")
_CALL_PARTS = ("tool_call", "tool_call_response", "tool_use", "function")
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


def _matches_of(pattern: re.Pattern[str]) -> Finder:
    return lambda text: (found.span() for found in pattern.finditer(text) if found[0])


def _emails(text: str) -> Iterator[tuple[int, int]]:
    """Found from the @, because a search for the part before it would start at every letter."""
    for domain in _DOMAIN.finditer(text):
        if local := _LOCAL_PART.search(text, max(0, domain.start() - 64), domain.start()):
            yield local.start(), domain.end()


def _cards(text: str) -> Iterator[tuple[int, int]]:
    for found in _CARD.finditer(text):
        digits = [int(digit) for digit in reversed(found[0]) if digit.isdigit()]
        if (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0:  # Luhn.
            yield found.span()


_PRESETS: dict[Preset, tuple[str, Finder]] = {
    "api_keys": ("api_key", _matches_of(_API_KEY)),
    "emails": ("email", _emails),
    "card_numbers": ("card", _cards),
}


class Redactor:
    """Redacting twice changes nothing. What is passed in is left as it was."""

    def __init__(self, rules: RedactionSettings, key: bytes) -> None:
        self._active, self._key = rules.has_rules, key
        self._finders = [_PRESETS[preset] for preset in sorted(rules.presets)]
        self._finders += [("redacted", _matches_of(re.compile(pattern))) for pattern in rules.patterns]
        self._secret_key = re.compile("|".join(map(fnmatch.translate, rules.keys)) or "(?!)", re.IGNORECASE)
        self._cached_rule = lru_cache(maxsize=4096)(self._rule)

    def evidence(self, evidence: Evidence) -> Evidence:
        if not self._active:
            return evidence
        origins: dict[int, Any] = {}  # The records of a request share their resource and scope.
        return Evidence(
            [self._span(span, origins) for span in evidence.spans],
            [self._log(log, origins) for log in evidence.logs],
            [self._capture(capture) for capture in evidence.captures],
            evidence.claims,
            evidence.received_ns,
        )

    def value(self, value: Any, depth: int = 0) -> Any:
        """Any data, with the JSON inside its strings."""
        if not self._active:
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
            return dict(self._entry(key, item, value, depth + 1) for key, item in value.items())
        if isinstance(value, list):
            return [self.value(item, depth + 1) for item in value]
        if (
            isinstance(value, int)
            and abs(value) >= _LONG_NUMBER
            and (text := self._text(str(value))) != str(value)
        ):
            return text
        return value

    def score(self, score: Score) -> Score:
        return score.model_copy(update=self._fields(score, "explanation", "details"))

    def case(self, case: Case) -> Case:
        update = self._fields(case, "input", "turns", "history", "tools", "labels")
        update |= self._fields(case, "expected_output", "expected_contains", "expected_outcomes")
        update["context"] = [
            item.model_copy(update=self._fields(item, "description", "value")) for item in case.context
        ]
        update["expected_tools"] = case.expected_tools and [
            tool.model_copy(update=self._fields(tool, "arguments")) for tool in case.expected_tools
        ]
        if workspace := case.workspace:
            update["workspace"] = workspace.model_copy(update=self._fields(workspace, "setup"))
        return case.model_copy(update=update)

    def _capture(self, capture: Capture) -> Capture:
        update = self._fields(capture, "input", "output", "error", "diff", "user_id", "metadata", "tags")
        update["steps"] = capture.steps and [self._step(step) for step in capture.steps]
        update["case"] = capture.case and self.case(capture.case)
        update["scores"] = {name: self.score(score) for name, score in capture.scores.items()}
        return capture.model_copy(update=update)

    def _step(self, step: Step) -> Step:
        update = self._fields(step, "content", "arguments", "result", "error")
        update["documents"] = step.documents and [
            found.model_copy(update=self._fields(found, "id", "content", "source"))
            for found in step.documents
        ]
        update["media"] = step.media and [m.model_copy(update=self._fields(m, "name")) for m in step.media]
        return step.model_copy(update=update)

    def _span(self, span: Span, origins: dict[int, Any]) -> Span:
        return replace(
            span,
            **self._fields(span, "name", "status_message", "attributes", "trace_state"),
            events=[replace(event, **self._fields(event, "name", "attributes")) for event in span.events],
            links=[replace(link, **self._fields(link, "attributes", "trace_state")) for link in span.links],
            resource=self._origin(span.resource, origins),
            scope=self._origin(span.scope, origins),
        )

    def _log(self, log: Log, origins: dict[int, Any]) -> Log:
        return replace(
            log,
            **self._fields(log, "body", "attributes", "event_name"),
            resource=self._origin(log.resource, origins),
            scope=self._origin(log.scope, origins),
        )

    def _origin(self, origin: Resource | Scope, origins: dict[int, Any]) -> Any:
        if id(origin) not in origins:
            origins[id(origin)] = replace(origin, attributes=self.value(origin.attributes))
        return origins[id(origin)]

    def _fields(self, record: object, *names: str) -> dict[str, Any]:
        return {name: self.value(getattr(record, name)) for name in names}

    def _entry(self, key: str, value: Any, mapping: dict[str, Any], depth: int) -> tuple[str, Any]:
        safe_key, rule = self._cached_rule(key) if len(key) < 256 else self._rule(key)
        is_count = type(value) is int and _COUNT_KEY.search(key)
        if rule == "secret" and value is not None and not is_count:
            text = as_text(value)
            return safe_key, text if _PLACEHOLDER.fullmatch(text) else self._placeholder("redacted", text)
        if rule == "id" or (key == "id" and mapping.get("type") in _CALL_PARTS):
            return safe_key, value
        return safe_key, self.value(value, depth)

    def _rule(self, key: str) -> tuple[str, str]:
        if self._secret_key.match(key) or self._secret_key.match(key.rpartition(".")[2]):
            return self._text(key), "secret"
        return self._text(key), "id" if _ID_KEY.search(key) else "scan"

    def _json_text(self, text: str, depth: int) -> str:
        """Escapes would hide a match, or become part of one. Text that needs no change keeps its form."""
        if (data := parse_json(text)) is text:
            return self._text(text)
        safe = self.value(data, depth + 1)
        return text if safe == data else json.dumps(safe, ensure_ascii=False)

    def _text(self, text: str) -> str:
        found = [(start, -end, label) for label, finder in self._finders for start, end in finder(text)]
        if not found:
            return text
        kept = [(match.start(), -match.end(), "") for match in _PLACEHOLDER.finditer(text)]
        pieces: list[str] = []
        done = 0
        for start, negative_end, label in sorted(found + kept):
            start, end = max(start, done), -negative_end
            if start < end:
                pieces += (
                    text[done:start],
                    self._placeholder(label, text[start:end]) if label else text[start:end],
                )
                done = end
        return "".join([*pieces, text[done:]])

    def _placeholder(self, label: str, secret: str) -> str:
        return f"[{label}:{hmac.digest(self._key, secret.encode(), 'sha256').hex()[:12]}]"
