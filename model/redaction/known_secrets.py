"""The secrets in an agent's settings, and where a text repeats them."""

import re
from collections.abc import Collection, Iterator
from itertools import pairwise
from typing import Any
from urllib.parse import unquote

from pydantic import SecretStr

from .finders import Finder

MASK = "***"

# Masking a shorter value would change ordinary words and numbers in what the agent said.
_SHORTEST = 6
_SECRET_NAME = re.compile(
    r"(?i)(?:key|token|secret|pass(?:word|wd|phrase)?|pwd|auth(?:orization)?|credentials?|cookie|signature)"
    r"(?:[_-]?(?:id|value|[0-9]+))?$"
)
_RANDOM_RUN = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*[0-9])(?=[0-9]*[A-Za-z])[A-Za-z0-9]{16}")
_SCHEME = re.compile(r"(?i)^(?:bearer|basic|token|apikey) +")
_URL_PASSWORD = re.compile(r"://[^/\s:@]*:([^/\s]+)@")
_NAMED_VALUE = re.compile(r"([\w-]+)(?:=|: *)([^&;]+)")
_ONLY_SECRETS = ("headers", "env")
_CUT_MARKS = ("…", "...")


def secrets_in(settings: Any) -> set[str]:
    """The passwords, keys and tokens among an agent's settings, whose variables are filled in.

    A value counts by its name, as in `API_TOKEN` or `--password`, or if it is a header or variable that
    looks random. `LOG_LEVEL: warning` does not, or each such word would be masked in the agent's answers.
    """
    whole = set(_secret_values(settings, "", ""))
    parts = {_SCHEME.sub("", value).strip() for value in whole}
    return {value for value in parts | set(map(unquote, parts)) if len(value) >= _SHORTEST}


def _secret_values(value: Any, name: str, parent: str) -> Iterator[str]:
    if isinstance(value, dict):
        for key, item in value.items():
            yield from _secret_values(item, str(key), name)
    elif isinstance(value, list):
        for flag, word in pairwise(["", *value]):
            if flag in ("-u", "--user") and isinstance(word, str):
                yield word.partition(":")[2]
            yield from _secret_values(word, flag if str(flag).startswith("-") else "", name)
    elif isinstance(value, str | SecretStr):
        text = value if isinstance(value, str) else value.get_secret_value()
        is_path = text.startswith(("/", "./", "~"))
        if not is_path and (
            _SECRET_NAME.search(name) or (parent in _ONLY_SECRETS and _RANDOM_RUN.search(text))
        ):
            yield text
        yield from _URL_PASSWORD.findall(text)
        if name == "url" or parent in ("command", *_ONLY_SECRETS):
            is_cookie = name.lower() == "cookie"
            yield from (
                said
                for key, said in _NAMED_VALUE.findall(text.rpartition("?")[2])
                if is_cookie or _SECRET_NAME.search(key)
            )


def repeats_of(secrets: Collection[str]) -> Finder:
    """Finds each secret, and its beginning where a message was cut off within it."""

    def find(text: str) -> Iterator[tuple[int, int]]:
        for secret in secrets:
            start = text.find(head := secret[:8])
            while start >= 0:
                end = start + max(n for n in range(len(secret) + 1) if text.startswith(secret[:n], start))
                if end - start == len(secret) or text.startswith(_CUT_MARKS, end):
                    yield start, end
                start = text.find(head, end)

    return find


def unfinished_secret(text: str, secrets: Collection[str]) -> int:
    """How many characters at the end of a stream's text may be the beginning of a secret."""
    sizes = (size for secret in secrets for size in range(1, len(secret)) if text.endswith(secret[:size]))
    return max(sizes, default=0)


def telltale(secret: str) -> bytes:
    """A part of the secret's beginning that no kind of escaping changes, so its absence is quick to prove."""
    return max(re.split(r"[^A-Za-z0-9_.-]", secret[:8]), key=len).encode()
