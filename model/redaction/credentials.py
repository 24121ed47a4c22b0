"""Where in a text the credentials are that need no rule: those of a known shape, and those with a name."""

import re
import string
from collections.abc import Iterator

from .credential_names import KEY_QUALIFIERS, SCHEME, SUFFIXES, Kind, is_credential, kind_of_name, words_of
from .keyed_values import SEPARATOR, indented_block, string_end

Place = tuple[int, int]

# How each begins, and how it goes on.
_SHAPES = {
    r"sk-": r"[\w-]{20,}",
    r"[sr]k_(?:live|test)_|whsec_": r"\w{16,}",
    r"AKIA|ASIA": r"[0-9A-Z]{16}(?![0-9A-Za-z])",
    r"AIza": r"[\w-]{35}",
    r"ya29\.|GOCSPX-|glpat-|pypi-AgE|hvs\.|nvapi-|tvly-": r"[\w-]{20,}",
    r"gh[pousr]_|hf_|gsk_|npm_|r8_|xai-|pplx-|dop_v1_|shp(?:at|ss|ca)_": r"[A-Za-z0-9]{30,}\w*",
    r"github_pat_|lsv2_": r"\w{30,}",
    r"xox[abeprs]-|xapp-": r"[\w-]{10,}",
    r"SG\.": r"[\w-]{20,}\.[\w-]{20,}",
    r"eyJ": r"[\w-]{8,}\.eyJ[\w-]{8,}\.[\w-]*",
}
_SHAPE = re.compile(
    "(?<![\\w-])(?:" + "|".join(f"(?:{start}){rest}" for start, rest in _SHAPES.items()) + ")", re.ASCII
)
_NOT_WORDS = re.compile(r"[0-9A-Z]|[a-z]{20}")  # `sk-toggleable__label-arrow` is a style's name.
# Each has the credential as its group, and is searched for only in a text that has the word.
_IN_CONTEXT = (
    ("PRIVATE KEY", r"(-----BEGIN [A-Z ]*PRIVATE KEY(?: BLOCK)?-----\s*+(?:[\w-]+: .*\s+){0,3}"
     r"[A-Za-z0-9+/]{16}[A-Za-z0-9+/=\s]*+(?:-----END [A-Z ]*-----)?)"),
    ("earer ", r"[Bb]earer ((?=[\w.~+/-]*[0-9A-Z])[\w.~+/-]{20,}=*)"),
    ("hooks.slack.com", r"hooks\.slack\.com/services/(\w+/\w+/\w+)"),
    ("/api/webhooks/", r"/api/webhooks/[0-9]+/([\w-]{30,})"),
    ("@", r"""://[^/\s:@"'\\]{0,256}:([^/\s"'\\?]{1,256})@[\w\[]"""),
    ("curl ", r"""curl [^\n]{0,500}?(?<= )(?:-u|--user)[ =]["']?[^\s:"']*:([^\s"'\\]+)"""),
    ("ig", r"[?&](?:sig|X-Amz-Signature|X-Goog-Signature)=([\w%+/=-]{20,})"),
)  # fmt: skip
_CONTEXTS = [(word, re.compile(pattern, re.ASCII)) for word, pattern in _IN_CONTEXT]

_LAST_WORD = (
    r"(?:pass(?:word|wd|phrase)?|pwd|secret|token|key|credentials?|auth(?:orization)?|cookie)"
    rf"(?:[_.-]?(?:{'|'.join(SUFFIXES)}|[0-9]{{1,4}})){{0,2}}"
)
_NAME_END = re.compile(_LAST_WORD + r"(?![\w-])", re.ASCII)  # For text in lower case, which is quicker.
_LOWER = {capital: capital + 32 for capital in range(ord("A"), ord("Z") + 1)}
_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_MAY_HAVE_VALUE = re.compile(r"""[\s"'`\\*:=>]|, *[Vv]alue""")
_LINE_START = re.compile(
    r"""(?:\A["']?|\n)(?:[ \t]*[0-9]+[\t→:|])?(?P<indent>[ \t]*)(?:[-+*<>] ?|\*\*|export )*\Z"""
)
_PAIRED_VALUE = re.compile(r"""\\*["']?,?\s*+\\*["']?(?:Parameter)?[Vv]alue(?=\\*["']?\s*[:=])""")
_PAIRED_NAME = re.compile(r"""(?i)(?:name|key)\\*["']?\s*[:=]\s*\\*["']?\Z""")
_ANNOTATION = re.compile(r"""[\w.\[\] |]{1,40}? = (?=\\*["'])""")
_OPENING_QUOTE = re.compile(r"""(?:SecretStr\()?[bru]?(\\*+)("{3}|'{3}|["'`])""")
# The quote ended a string, as in `input("Password: ")` and `"token=" + token`.
_AFTER_STRING = re.compile(r"""[\s),;\]}]|\+\w+[+)\s]|%\(|\.\w+\(|\\*["']""")
_BARE = re.compile(r"""(?:[^\s"'`\\;]|;(?![A-Z][\w ]{1,30}=)){1,4096}""")
_BARE_IN_LIST = re.compile(r"""[^\s"'`\\&;<]{1,4096}""")
_REST_OF_LINE = re.compile(r"""[^\r\n"'\\]{0,8192}[^\s"'\\]""")
_ELEMENT_TEXT = re.compile(r"[^<\n]{1,4096}+(?=</)")
_EXPRESSION = re.compile(
    r"[(\[{*&!@|>~:=-]*(?:[A-Za-z_][\w.]*(?:[(\[]|::|->|\?\.|<[A-Za-z]).*|[A-Za-z_]+(?:\.[A-Za-z_]\w*)+|[a-z_]\w*(?:\.[A-Za-z_]+)+)|[(\[{].*"
)
_IDENTIFIER = re.compile(r"[A-Za-z_]+|[a-z]+[0-9]{1,3}(?:_[a-z]+)+|[A-Z][A-Za-z]*[0-9]{1,5}(?:[A-Z][a-z]+)+")
_TYPE_OR_VARIABLE = re.compile(
    r"_.*|[A-Za-z]+_[A-Za-z_0-9]*|[A-Z]?[a-z]+(?:[A-Z][a-z]+)+|[A-Z]{2,}[a-z]\w*|.*[0-9].*"
)
_AFTER_FLAG_IN_HELP = re.compile(
    r"[-\[(<$].*|(?:[A-Z_]+|[A-Za-z]{1,5}|(?:option|argument|parameter|require|flag)[sd]?|instead|cannot)\W*"
)
_CALL_OR_SETTING = re.compile(r".*[(\[]\w*[)\]]*,?|(?:os|self|settings|config|process|args)\..*")
_TYPE = re.compile(
    r"_\w*|[a-z]+(?:[A-Z][a-z]+)+|[A-Z]\w*(?:Str|String|Bytes|Types?|Field|Key|Token|Credentials?|Like|Provider)"
)
_USUAL_VARIABLE = re.compile(r"pwd?|key|value|data|result|response|hashed|args|config|input")
_PHRASE = re.compile(r"[a-z0-9]+(?: [a-z0-9]+){2,7}")
_GRAMMAR = re.compile(
    r"\b(?:an?|the|to|of|for|if|or|and|is|in|with|from|use[ds]?|not|when|that|as|by|be|on)\b"
)

# For a `Screen`: no text without one of these holds a credential. A name is followed by a sign, by the
# value of a pair, by an escape, or in an encoded record by the first byte of its value.
_AFTER_NAME = r"""(?:[ \t]*[:=]|, *[Vv]alue|["'`\\%&*>\x00-\x1f\x7f-\xff]|$)"""
_SCREENED_NAME = (
    rf"(?i:pass(?:word|wd|phrase)?|pwd|secret|token|(?:{'|'.join(KEY_QUALIFIERS)})[_.-]?key"
    r"|credentials?|auth(?:orization)?|cookie)|[A-Z0-9]_KEY"
)
SIGNS = [
    *(rf"(?:{start})[\w-]{{8}}" for start in _SHAPES),
    rf"(?:{_SCREENED_NAME})(?i:[_.-]?(?:{'|'.join(SUFFIXES)}|[0-9]))*{_AFTER_NAME}",
    rf"--[\w-]*(?i:{_LAST_WORD}) ",
    r"PRIVATE.{1,3}KEY|[Bb]earer(?: |%20)[\w.~+/-]{8}",
    r"hooks\.slack\.com|webhooks|curl |(?:sig|Signature)(?:=|%3D)",
    r"(?:/|%2[Ff])[^/\s:@]*(?::|%3[Aa])[^/\s\"]+(?:@|%40)",
]


def shaped_credentials(text: str) -> Iterator[Place]:
    for found in _SHAPE.finditer(text):
        if _NOT_WORDS.search(found[0]):
            yield found.span()
    for word, pattern in _CONTEXTS:
        for found in pattern.finditer(text) if word in text else ():
            if word == "PRIVATE KEY" or is_credential("password pass pwd secret", Kind.ANY, found[1]):
                yield found.span(1)


def named_credentials(text: str) -> Iterator[Place]:
    """The values of names such as `DB_PASSWORD`. In source code, only those that are literals."""
    lower, place = text.lower(), 0
    if len(lower) != len(text):
        lower = text.translate(_LOWER)
    while found := _NAME_END.search(lower, place):
        place = found.end()
        if not _MAY_HAVE_VALUE.match(text, place):
            continue
        head = text[max(0, found.start() - 100) : found.start()]
        start = found.start() - len(head) + len(head.rstrip(_NAME_CHARACTERS))
        name = text[start:place].lstrip("-")
        if (kind := kind_of_name(name)) and (value := _value_after(text, start, place, kind)):
            place = max(place, value[1])
            if is_credential(name, kind, text[value[0] : value[1]]):
                scheme = SCHEME.match(text, *value)
                yield scheme.end() if scheme else value[0], value[1]


def _value_after(text: str, name_start: int, name_end: int, kind: Kind) -> Place | None:
    name, before = text[name_start:name_end], text[max(0, name_start - 60) : name_start]
    if name.startswith("--") and text.startswith(" ", name_end):
        bare = _BARE.match(text, name_end + 1)
        is_talk = bare and _AFTER_FLAG_IN_HELP.fullmatch(bare[0])
        return _literal(text, name_end + 1) or (bare.span() if bare and not is_talk else None)
    is_paired = bool((pair := _PAIRED_VALUE.match(text, name_end)) and _PAIRED_NAME.search(before))
    if not (separator := SEPARATOR.match(text, pair.end() if pair and is_paired else name_end)):
        return None
    sign, start, is_quoted = separator["sign"], separator.end(), bool(separator["quoted"])
    if sign == ">":
        element = before.endswith("<") and _ELEMENT_TEXT.match(text, start)
        return element.span() if element else None
    if sign == ",":  # Of a list of headers. Any other pair may be a call's arguments.
        return (
            _literal(text, start) if is_quoted and before.rstrip("\\\"'b").endswith(("[(", ", (")) else None
        )
    if sign == "==" or text.startswith(":", start) or (is_quoted and before.rstrip("\\\"'").endswith("? ")):
        return None
    if sign == ":" and not is_quoted and (annotation := _ANNOTATION.match(text, start)):
        start = annotation.end()
    if _OPENING_QUOTE.match(text, start):
        return (
            None if before.endswith("`") and not is_quoted and text[start] == "`" else _literal(text, start)
        )
    if name.lower() == "pass":  # As in "boarding pass: AB123456".
        return None
    if is_quoted:
        number = re.compile(r"[0-9]{4,}\b").match(text, start)
        return number.span() if number else None
    line = _LINE_START.search(before if name_start <= 60 else f"x{before}")
    if line and sign == ":" and text.startswith(("|", ">"), start):
        return indented_block(text, start, line["indent"])
    if kind is Kind.COOKIE:
        rest = sign == ":" and re.compile(r"[\w.-]+=").match(text, start) and _REST_OF_LINE.match(text, start)
        return rest.span() if rest else None
    if scheme := SCHEME.match(text, start):
        bare = _BARE_IN_LIST.match(text, scheme.end())
        if bare and (kind is Kind.AUTHORIZATION or not _IDENTIFIER.fullmatch(bare[0].rstrip(".,"))):
            return start, bare.start() + len(bare[0].rstrip(".,)]}"))
    return _bare_value(text, start, name, separator[0], before, "" if is_paired else line and line["indent"])


def _literal(text: str, start: int) -> Place | None:
    """What is between the quotes. One that was cut off ends with its line."""
    if not (quote := _OPENING_QUOTE.match(text, start)) or _AFTER_STRING.match(text, quote.end()):
        return None
    end = string_end(text, quote.end(), quote[1], quote[2])
    line_end = text.find("\n", quote.end(), end)
    return quote.end(), end if line_end < 0 else line_end


def _bare_value(text: str, start: int, name: str, sign: str, before: str, indent: str | None) -> Place | None:
    """A value with no quotes, unless it reads as code or prose. `indent` is None within a line."""
    is_setting = sign == "=" and (name.isupper() or name[0] == "-" or before.endswith(("?", "&", ";")))
    has_own_line = indent is not None and not before.endswith(("?", "&", ";"))
    if not (bare := (_BARE if has_own_line else _BARE_IN_LIST).match(text, start)):
        return None
    value = bare[0].rstrip(",;:.)]}")
    closing, end = bare[0][len(value) :], start + len(value)
    if is_setting and has_own_line and not _CALL_OR_SETTING.fullmatch(bare[0]) and closing != ",":
        words = _PHRASE.match(text, start)  # A line of an env file.
        is_phrase = words and text[words.end() : words.end() + 1] in "\r\n\\'\"" and value.isalpha()
        return (
            None
            if value.startswith(("$(", "<", "{"))
            else words.span()
            if words and is_phrase
            else bare.span()
        )
    if _EXPRESSION.fullmatch(bare[0]) or _EXPRESSION.fullmatch(value) or bare[0].startswith(("$", "<")):
        return None
    if not _IDENTIFIER.fullmatch(value):
        is_word = re.fullmatch(
            r"[A-Za-z][a-z]*(?:[,/)\]|]+[a-z_]*+)+|[0-9]{1,3}|[^\x00-\x7f]+|![a-z]+", value
        )
        is_prose = sign != "=" and not has_own_line and re.fullmatch(r"[A-Za-z-]+", value)
        is_type = sign.startswith(":") and closing and _TYPE.fullmatch(value.rpartition(".")[2])
        return None if is_word or is_prose or is_type else (start, end)
    if is_setting:
        return None if closing.startswith((",", ")")) and "_" in value else (start, end)
    is_named_alike = value.lower() in words_of(name) or _USUAL_VARIABLE.fullmatch(value)
    # On a line of its own, `password: my_secret` is YAML and `password=my_secret` is a file of settings.
    is_entry = has_own_line and (sign.startswith(":") or (sign == "=" and not indent))
    is_code = (_TYPE if is_entry else _TYPE_OR_VARIABLE).fullmatch(value)
    if closing or is_named_alike or is_code or name.startswith(("self.", "this.")):
        return None
    if sign == "=":
        return start, end
    rest = _REST_OF_LINE.match(text, start)
    if not has_own_line or not rest or (indent and "=" in sign):
        return None
    said = rest[0].partition(" #")[0].rstrip()
    is_whole = said == value or (_PHRASE.fullmatch(said) and not _GRAMMAR.search(said))
    return (start, start + len(said)) if is_whole else None
