"""OTel attributes laid out so that OpenSearch takes any of them, and gives them back unchanged.

Keys stay flat in `attributes`. Beside it stand, when needed:

- `movedAttributes`: the keys that an index or PPL would choke on, with their values.
- `encodedAttributes`: the keys whose values have no plain JSON form, and are kept as text.
"""

import base64
import json
import math
import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, Literal

import msgspec

from ...model.errors import BadInput
from ...model.telemetry import Attributes

AttributeType = Literal["keyword", "long", "double", "boolean", "text"]

_LONGEST_KEY = 1024
_MOST_LEVELS = 15
_SIMPLE = frozenset({str, int, bool, type(None)})
_INTEGER = re.compile(r"-?[0-9]{1,18}")
_DECIMAL = re.compile(r"-?[0-9]{1,18}(\.[0-9]{1,18})?")


def check_keys(mapped: Mapping[str, AttributeType]) -> None:
    """Raises BadInput unless all of these can be fields of one index."""
    for key in mapped:
        if _is_odd(key) or key.count(".") >= _MOST_LEVELS:
            raise BadInput(f"attributes: {key!r} cannot be a field name")
        if parent := next((parent for parent in _parents(key) if parent in mapped), None):
            raise BadInput(f"attributes: {key!r} and {parent!r} cannot both be fields: one extends the other")


class AttributeLayout:
    """`mapped` has the type of each attribute that the index maps."""

    def __init__(self, mapped: Mapping[str, AttributeType]) -> None:
        self._mapped = mapped
        self._objects = {parent for key in mapped for parent in _parents(key)}
        # Spans of one kind have the same keys.
        self._cached_plan = lru_cache(maxsize=1024)(self._plan)

    def write(self, attributes: Attributes, into: dict[str, Any]) -> dict[str, Any]:
        keys = tuple(attributes)
        clashing, typed = self._cached_plan(keys) if len(keys) <= 64 else self._plan(keys)
        encoded = []
        for key, value in attributes.items():
            if type(value) not in _SIMPLE and not _is_plain(value):
                encoded.append(key)
        if encoded:
            attributes, into["encodedAttributes"] = dict(attributes), []
            for key in encoded:
                encoding, attributes[key] = encode_value(attributes[key])
                into["encodedAttributes"].append({"key": key, "encoding": encoding})
        if moved := clashing + [key for key, kind in typed if not _fits(attributes[key], kind)]:
            attributes = dict(attributes)
            into["movedAttributes"] = [{"key": key, "value": attributes.pop(key)} for key in moved]
        into["attributes"] = attributes
        return into

    def _plan(self, keys: tuple[str, ...]) -> tuple[list[str], list[tuple[str, AttributeType]]]:
        """The keys that must move, and those whose values must fit a type. Of a and a.b, a moves."""
        clashing = {
            key
            for key in keys
            if _is_odd(key) or key in self._objects or any(parent in self._mapped for parent in _parents(key))
        }
        parents = {parent for key in keys if key not in clashing for parent in _parents(key)}
        typed: list[tuple[str, AttributeType]] = [
            (key, kind) for key in keys if (kind := self._mapped.get(key, "text")) not in ("keyword", "text")
        ]
        return [key for key in keys if key in clashing or key in parents], typed


def read_attributes(source: Mapping[str, Any]) -> Attributes:
    attributes: Attributes = source.get("attributes") or {}
    for moved in source.get("movedAttributes", ()):
        attributes[moved["key"]] = moved["value"]
    for entry in source.get("encodedAttributes", ()):
        attributes[entry["key"]] = decode_value(entry["encoding"], attributes[entry["key"]])
    return attributes


def encode_value(value: Any) -> tuple[str, str]:
    """The name of an encoding that loses nothing, and the value in it."""
    if isinstance(value, bytes):
        return "base64", base64.b64encode(value).decode()
    try:
        return "json", json.dumps(value, ensure_ascii=False)  # With NaN and Infinity.
    except TypeError:  # It holds bytes.
        return "msgpack", base64.b64encode(msgspec.msgpack.encode(value)).decode()


def decode_value(encoding: str, text: str) -> Any:
    if encoding == "json":
        return json.loads(text)
    raw = base64.b64decode(text)
    return raw if encoding == "base64" else msgspec.msgpack.decode(raw)


def _is_plain(value: Any) -> bool:
    if type(value) is list:
        return all(type(item) in _SIMPLE or (type(item) is float and math.isfinite(item)) for item in value)
    return type(value) is float and math.isfinite(value)


def _fits(value: Any, kind: AttributeType) -> bool:
    """OpenSearch indexes "12" as 12 and leaves the source as it was, so nothing is lost."""
    if kind == "boolean":
        return type(value) is bool
    if type(value) is str:
        return bool((_INTEGER if kind == "long" else _DECIMAL).fullmatch(value))
    if type(value) is float:
        return kind == "double" or (value.is_integer() and abs(value) < 2**53)
    return type(value) is int


def _is_odd(key: str) -> bool:
    return len(key) > _LONGEST_KEY or not all(part.strip() for part in key.split("."))


def _parents(key: str) -> Iterator[str]:
    while "." in key:
        key = key.rpartition(".")[0]
        yield key
