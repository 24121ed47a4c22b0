"""Which names of keys and variables stand for a credential, and which values can be one."""

import re
from enum import Enum
from functools import lru_cache

from .placeholders import PLACEHOLDER


class Kind(Enum):
    """What a name asks of its value."""

    ANY = "any value is a credential"
    RANDOM = "the name has other uses too, so the value must look random"
    AUTHORIZATION = "a scheme and its parameter"
    COOKIE = "pairs of a name and a value"


_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")
_VARIABLE = re.compile(r"[A-Z][A-Z0-9]*(?:_[A-Z0-9]+)+")
# What may follow the word that decides, as in `SECRET_KEY_BASE` and `password_confirmation`.
SUFFIXES = ("value", "base", "confirmation", "confirm", "prod", "production", "staging", "dev", "test")
_ENDINGS = ("password", "passwd", "passphrase", "secret", "apikey", "secretkey", "accesskey", "privatekey")
_ENDINGS_OF_TOKENS = ("accesstoken", "authtoken", "apitoken", "refreshtoken")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


KEY_QUALIFIERS = _words(
    "api secret access private signing encryption master account subscription auth license admin app"
)
_TOKEN_QUALIFIERS = _words("access refresh auth api bearer session security secret private bot oauth admin")
_PASS_QUALIFIERS = _words("db database smtp mail ftp ssh sql mysql pg redis proxy admin root user auth login")
_ORDINARY_QUALIFIERS = _words(
    """page paging pagination next prev previous continuation continue cursor sync resume delta skip scroll
    start starting end offset marker forward backward change idempotency idempotence request task lock
    cancel cancellation progress bos eos pad unk sep cls mask stop special first last max min per
    public publishable primary foreign sort partition range hash cache routing object row unique gpg
    payment card confirmation booking order tracking device"""
)
_QUESTIONS = _words("is has use needs require requires show hide forgot ask allow enable")

_REFERENCE = re.compile(
    r"""\$\{.*\}|\$\(.*\)|\$[A-Z_]+[0-9]?|\$[a-z_]+|\{\{.*\}\}|\{[\w.\[\]'"()!:]*\}|%(?:\(\w+\))?[sr]|%\w+%|<.*>
    |[\W_]*|[xX]{3,}|.{0,12}(?:\.\.\.|…|\*{3,}|[xX]{8,})|\[?(?i:redacted|filtered|hidden|masked)\]?
    |(?i:your[\W_].*)|(?:Optional|Union)\[.*\]|(?:~|\.{1,2})?(?:/[a-z0-9_.-]+){2,}/?|https?://[^@\s]*""",
    re.VERBOSE,
)
_NO_VALUE = _words(
    """none null nil undefined true false yes no on off str string bytes int bool any text object optional
    required missing invalid incorrect expired empty unset unknown ok set valid changed updated n/a"""
)
_TALK = re.compile(
    r"(?i)\b(?:must|should|cannot|required|invalid|incorrect|missing|expired|too (?:short|long|weak|common)"
    r"|not (?:set|found|match|valid)|at least|enter|successfully)\b"
    r"|\b(?:the|your|an?|new|api|access) (?:\w+ )?(?:password|key|token|secret)\b"
    r"|\b(?:password|key|token) (?:for|to|of|is)\b"
)
_RANDOM = re.compile(
    r"(?=.*[0-9])(?=.*[A-Za-z])[\w.~+/=:|$-]{8,}|(?=.*[a-z])(?=.*[A-Z]{2})[A-Za-z]{20,}", re.A
)
SCHEME = re.compile(r"(?i)(?:bearer|basic|token|apikey|api-key|digest|negotiate|ntlm|bot|key|ssws) +")


def words_of(name: str) -> list[str]:
    return [word.lower() for word in _WORD.findall(name)]


@lru_cache(maxsize=4096)
def kind_of_name(name: str) -> Kind | None:
    """None unless the name's last words stand for a credential: `max_tokens` and `secret_name` do not."""
    words = words_of(name)
    while len(words) > 1 and words[-1] in SUFFIXES:
        words.pop()
    if not words or (len(words) > 1 and words[0] in _QUESTIONS):
        return None
    last, before = words[-1], words[-2] if len(words) > 1 else ""
    is_variable = bool(_VARIABLE.fullmatch(name))
    if last.endswith((*_ENDINGS, *_ENDINGS_OF_TOKENS)):
        return Kind.ANY
    if last in ("pass", "pwd"):
        is_login = before in _PASS_QUALIFIERS or (last == "pwd" and name != "PWD")
        return Kind.ANY if is_login else Kind.RANDOM if is_variable or name == "pass" else None
    if before in _ORDINARY_QUALIFIERS or (before in ("client", "key") and last == "token"):
        return None
    if last == "token":
        return Kind.ANY if is_variable or before in _TOKEN_QUALIFIERS else Kind.RANDOM
    if last == "key":
        if before in ("app", "account", "license"):
            return Kind.RANDOM
        return Kind.ANY if before in KEY_QUALIFIERS else Kind.RANDOM if is_variable else None
    if last in ("credential", "credentials", "auth"):
        return Kind.RANDOM
    return {"authorization": Kind.AUTHORIZATION, "cookie": Kind.COOKIE}.get(last)


def is_credential(name: str, kind: Kind, value: str) -> bool:
    """Whether a value can be the credential itself, and is no reference to one, nor a remark about one."""
    if kind is Kind.COOKIE:
        return "=" in value and not _REFERENCE.fullmatch(value.partition("=")[2])
    if scheme := SCHEME.match(value):
        value = value[scheme.end() :]
    if _REFERENCE.fullmatch(value) or PLACEHOLDER.fullmatch(value) or value.lower().rstrip("?") in _NO_VALUE:
        return False
    if kind is Kind.AUTHORIZATION and scheme:
        return "=" in value or (" " not in value and not (value.isalpha() and value.islower()))
    if kind is not Kind.ANY:
        return bool(_RANDOM.fullmatch(value)) and not _VARIABLE.fullmatch(value)
    if " " in value and _TALK.search(value):
        return False
    # `API_KEY = "api_key"` and `key_variable = "OPENAI_API_KEY"` name a credential.
    is_name = bool(re.fullmatch(r"[A-Za-z_.:-]+", value)) and (
        set(words_of(value)) <= {*words_of(name), "x"} or (_VARIABLE.fullmatch(value) and kind_of_name(value))
    )
    return not is_name
