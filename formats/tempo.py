"""Traces from Grafana Tempo: OTLP/JSON with older key names, and with ids in base64 or cut short."""

import re
from typing import Any

from ..model.errors import BadInput
from .otlp import DEFAULT_MAX_DEPTH, Decoded
from .otlp_json import from_base64, read_traces

_HEX = re.compile(r"[0-9a-fA-F]+")
_ID_DIGITS = {"traceId": 32, "spanId": 16, "parentSpanId": 16}


def read_tempo(data: Any, max_depth: int = DEFAULT_MAX_DEPTH) -> Decoded:
    """Takes a parsed reply of `/api/traces/ID` or `/api/v2/traces/ID`, or Grafana's download of a trace."""
    trace = data.get("trace", data) if isinstance(data, dict) else None
    groups = trace.get("batches", trace.get("resourceSpans", [])) if isinstance(trace, dict) else None
    if not isinstance(groups, list):
        raise BadInput("the JSON is not a Tempo trace: expected an object with batches")
    return read_traces({"resourceSpans": [_group(group) for group in groups]}, max_depth)


def _group(group: Any) -> Any:
    if not isinstance(group, dict):
        return group
    scopes = group.get("scopeSpans") or group.get("instrumentationLibrarySpans")
    return group | {"scopeSpans": [_scope(scope) for scope in scopes]} if isinstance(scopes, list) else group


def _scope(scoped: Any) -> Any:
    if not isinstance(scoped, dict) or not isinstance(scoped.get("spans"), list):
        return scoped
    scope = scoped.get("scope") or scoped.get("instrumentationLibrary")
    return scoped | {"scope": scope, "spans": [_with_hex_ids(span) for span in scoped["spans"]]}


def _with_hex_ids(record: Any, *, is_link: bool = False) -> Any:
    if not isinstance(record, dict):
        return record
    changed = {key: hex_id(record[key], digits) for key, digits in _ID_DIGITS.items() if key in record}
    if not is_link and isinstance(record.get("links"), list):
        changed["links"] = [_with_hex_ids(link, is_link=True) for link in record["links"]]
    return record | changed


def hex_id(value: Any, digits: int) -> Any:
    """An id at its full length. One that cannot be read is left for the OTLP reader to report."""
    if not isinstance(value, str):
        return value
    if _HEX.fullmatch(value):
        return value.lstrip("0").rjust(digits, "0")
    return from_base64(value)
