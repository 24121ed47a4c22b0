"""What stands where a secret was."""

import re
from typing import Any

import msgspec

from ..values import digest

MASK = "***"
CREDENTIAL = "credential"  # The label of what is redacted with no settings.
PLACEHOLDER = re.compile(r"\[(?:redacted|credential|api_key|email|card):[0-9a-f]{12}\]")

_CREDENTIAL_HASH = re.compile(rb"(?<=\[credential:)[0-9a-f]{12}")


def hides_credential(text: str) -> bool:
    """Whether a part of the text was replaced unasked, so that a search of it may miss what was said."""
    return bool(_CREDENTIAL_HASH.search(text.encode(errors="replace")))


def digest_for_any_key(value: Any) -> str:
    """As `digest`, and equal for data that was redacted with different keys."""
    return digest(msgspec.Raw(without_hashes(msgspec.json.encode(value, order="sorted"))))


def without_hashes(encoded: bytes) -> bytes:
    """For ids that come from content: a record keeps its id at a collector with another key."""
    return _CREDENTIAL_HASH.sub(b"", encoded) if b"[credential:" in encoded else encoded
