"""Whether two witnesses saw the same value, though each wrote it down in its own way."""

import re
from typing import Any

import msgspec

from ...model.values import as_text, plain_json
from ..attributes import structure

# Words, numbers and symbols, without the punctuation in which JSON and Python's repr differ.
_WORDS = re.compile(r"""-?\w+(?:\.\d+)?|[^\w\s'"\\,:.=(){}\[\]]""")
# Coding agents number the lines of a file for the model.
_LINE_NUMBERS = re.compile(r"^ {0,8}\d+[\t→]", re.MULTILINE)
_SPELLINGS = {"None": "null", "True": "true", "False": "false"}
# Text at least this long that begins the other is taken to have been cut off.
_SHORTEST_CUT = 120
_encode_sorted = msgspec.json.Encoder(order="sorted").encode


def fingerprint(value: Any) -> bytes:
    """Equal for equal data, whatever the order of keys, and whether or not it is JSON text."""
    data = structure(value)
    try:
        if b".0" not in (encoded := _encode_sorted(data)):  # Else 1.0 may have to become 1.
            return encoded
    except (TypeError, ValueError, RecursionError):
        pass
    return _encode_sorted(_canonical(plain_json(data)))


def _canonical(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _canonical(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_canonical(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def same_arguments(one: Any, other: Any) -> bool:
    """A framework may fill in defaults, convert types, or pass a lone argument without its name."""
    if one is None or other is None or one == other or fingerprint(one) == fingerprint(other):
        return True
    if isinstance(one, dict) and isinstance(other, dict):
        fewer, more = sorted((one, other), key=len)
        return all(key in more and _text(fewer[key]) == _text(more[key]) for key in fewer)
    named, bare = (one, other) if isinstance(one, dict) else (other, one)
    return isinstance(named, dict) and len(named) == 1 and _text(*named.values()) == _text(bare)


def same_content(one: Any, other: Any) -> bool:
    if one is None or other is None or one == other or fingerprint(one) == fingerprint(other):
        return True
    shorter, longer = sorted((_words(one), _words(other)), key=len)
    cut = shorter.rpartition(" ")[0]
    return shorter == longer or (len(cut) >= _SHORTEST_CUT and longer.startswith(cut))


def _text(value: Any) -> str:
    return (
        as_text(_canonical(structure(value))) if not isinstance(value, dict) else fingerprint(value).decode()
    )


def _words(value: Any) -> str:
    data = structure(value)
    if isinstance(data, dict) and [*data] in (["result"], ["output"]):
        (data,) = data.values()
    text = _LINE_NUMBERS.sub("", as_text(data))
    return " ".join(_SPELLINGS.get(word, word) for word in _WORDS.findall(text)) or text.strip()
