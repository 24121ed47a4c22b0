"""Configuration as it may be stored or shown: `${VAR}` references stay, and what could be a secret goes."""

import re
from typing import Any

from ..model.redaction.redactor import RedactionSettings, Redactor
from ..model.values import plain_json

HIDDEN = "***"

_SECRET_NAME = re.compile(r"(?i)key$|token$|secret|passw|authorization|credential|cookie|^env$|^headers$")
_REFERENCE = re.compile(r"(?:[Bb]earer )?\$\{\w+\}")
_IN_TEXT = (
    re.compile(r"(?<=://)[^/\s@]+(?=@)"),  # A URL's user and password.
    re.compile(r"(?<=[?&])([\w.-]+=)(?!\$?\{\w+\}(?![^&\s#]))[^&\s#]+"),  # Its query's own values.
    re.compile(r"(?i)([\w-]*(?:key|token|secret|password)(?:=|(?<=\w): ))[^\s&]+"),
    re.compile(r"(?i)((?<!\S)--[\w-]*(?:key|token|secret|password) +)\S+"),
)
_KNOWN_KEYS = Redactor(RedactionSettings(presets=["api_keys"]), b"")


def without_secrets(written: Any) -> Any:
    return _KNOWN_KEYS.value(_hidden(plain_json(written), secret=False))


def _hidden(value: Any, *, secret: bool) -> Any:
    if isinstance(value, dict):
        return {k: _hidden(v, secret=secret or bool(_SECRET_NAME.search(k))) for k, v in value.items()}
    if isinstance(value, list):
        flags = [
            isinstance(word, str) and word[:1] == "-" and bool(_SECRET_NAME.search(word)) for word in value
        ]
        return [_hidden(v, secret=secret or flag) for v, flag in zip(value, [False, *flags], strict=False)]
    if value is None or (isinstance(value, str) and _REFERENCE.fullmatch(value)):
        return value
    if secret:
        return HIDDEN
    if isinstance(value, str):
        for pattern in _IN_TEXT:
            value = pattern.sub(lambda found: (found[1] if found.re.groups else "") + HIDDEN, value)
    return value
