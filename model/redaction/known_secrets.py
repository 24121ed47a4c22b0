"""The secrets in settings and in the environment, and where a text repeats them."""

import re
from collections.abc import Collection, Iterator, Mapping
from itertools import pairwise
from typing import Any
from urllib.parse import unquote

from pydantic import SecretStr

from .credential_names import Kind, kind_of_name, words_of
from .credentials import shaped_credentials
from .finders import Finder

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
_EDGE = 8  # A secret is sought by so many characters of its beginning, and of its end.
_SHORTEST_END = 12
# Both cases and digits, so that a commit's hash or a host's name is none.
_RANDOM_VALUE = re.compile(r"(?=.*[a-z])(?=.*[A-Z])(?=.*[0-9])(?=.*[A-Za-z0-9]{16})[\w+/=.-]{20,}")
_BASE64_KEY = re.compile(r"(?=.*[A-Z])(?=.*[0-9])[A-Za-z0-9+/]{40,}=*")
_SETTING_WORDS = re.compile(r"[a-z]+(?:[_.-][a-z]+)*")
# Defaults and stand-ins protect nothing, and are words that an answer may need.
_STAND_INS = re.compile(
    r"(?i)password|secret|changeme|example|default|postgres(?:ql)?|ollama|unused|ignored|(?:en|dis)abled"
    r"|required|optional|testing|placeholder|anything"
)
# These hold no secret, but lead a program to one.
_WAYS_TO_CREDENTIALS = re.compile(
    r"SSH_AUTH_SOCK|\w+_ASKPASS|KUBECONFIG|NETRC|AWS_PROFILE|\w*(?:CREDENTIALS|TOKEN|PASSWORD|SECRET|KEY)_\w*"
    r"(?:FILE|PATH|URI|URL)|AWS_ACCESS_KEY_ID"
)


def secrets_in(settings: Any) -> set[str]:
    """The passwords, keys and tokens among an agent's settings, whose variables are filled in.

    A value counts by its name, as in `API_TOKEN` or `--password`, or if it is a header or variable that
    looks random. `LOG_LEVEL: warning` does not, or each such word would be masked in the agent's answers.
    """
    return _as_repeated(set(_secret_values(settings, "", "")))


def inherited_secrets(environment: Mapping[str, str]) -> set[str]:
    """The credentials among these variables, whatever their shape."""
    found: set[str] = set()
    for name, value in environment.items():
        found |= _secrets_of_variable(name, value)
    return {secret for secret in found if not _STAND_INS.fullmatch(secret)}


def without_credentials(
    environment: Mapping[str, str], known: Collection[str] = (), keep: Collection[str] = ()
) -> dict[str, str]:
    """The variables for a program that nobody has read. `known` are secrets under any name."""

    def is_harmless(name: str, value: str) -> bool:
        is_named = kind_of_name(name) or _WAYS_TO_CREDENTIALS.fullmatch(name)
        return not (is_named or _secrets_of_variable(name, value) or value.strip() in known)

    return {name: value for name, value in environment.items() if name in keep or is_harmless(name, value)}


def _secrets_of_variable(name: str, value: str) -> set[str]:
    kind, found = kind_of_name(name), {value[start:end] for start, end in shaped_credentials(value)}
    # `ORDER_KEY=created_at` is a setting, but `API_KEY=created_at` is a key.
    is_named = kind is Kind.ANY or (kind and not _SETTING_WORDS.fullmatch(value))
    is_hinted = {"password", "secret", "apikey"} & set(words_of(name)) and _RANDOM_RUN.search(value)
    if (is_named or is_hinted or _RANDOM_VALUE.fullmatch(value)) and not _is_path(value):
        found.add(value)
    found |= {said for key, said in _NAMED_VALUE.findall(value.replace(",", ";")) if kind_of_name(key)}
    return _as_repeated(found)


def _is_path(text: str) -> bool:
    return text.startswith(("/", "./", "~")) and not _BASE64_KEY.fullmatch(text)


def _as_repeated(secrets: Collection[str]) -> set[str]:
    parts = {_SCHEME.sub("", form).strip() for value in secrets for form in (value, unquote(value))}
    return {value for value in parts if len(value) >= _SHORTEST}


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
        if not _is_path(text) and (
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
    """Finds each secret, and what is left of it where a message was cut off within it."""

    def find(text: str) -> Iterator[tuple[int, int]]:
        for secret in secrets:
            start = text.find(head := secret[:_EDGE])
            while start >= 0:
                end = start + max(n for n in range(len(secret) + 1) if text.startswith(secret[:n], start))
                if end - start == len(secret) or text.startswith(_CUT_MARKS, end):
                    yield start, end
                start = text.find(head, end)
            if len(secret) > _SHORTEST_END:
                yield from _ends_of(secret, text)

    return find


def _ends_of(secret: str, text: str) -> Iterator[tuple[int, int]]:
    """Of a long output only the end is kept, which may begin within a secret."""
    place = text.find(tail := secret[-_SHORTEST_END:])
    while place >= 0:
        end = place + len(tail)
        size = max(n for n in range(len(tail), len(secret) + 1) if text.endswith(secret[-n:], 0, end))
        if size == end or not _SETTING_WORDS.fullmatch(tail.strip("_.-")):
            yield end - size, end
        place = text.find(tail, end)


def unfinished_secret(text: str, secrets: Collection[str]) -> int:
    """How many characters at the end of a stream's text may be the beginning of a secret."""
    sizes = (size for secret in secrets for size in range(1, len(secret)) if text.endswith(secret[:size]))
    return max(sizes, default=0)


def telltales(secret: str) -> list[bytes]:
    """Parts of its beginning and end that no kind of escaping changes, so its absence is quick to prove."""
    edges = secret[:_EDGE], secret[-_SHORTEST_END:]
    return [max(re.split(r"[^A-Za-z0-9_.-]", edge), key=len).encode() for edge in edges]
