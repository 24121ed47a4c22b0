"""Whether a quote is really in a step."""

import re
import unicodedata

from .transcript import Line

_SHORTEST = 4

_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
# A number is one piece with its sign and decimals. Scripts that have no spaces go by the character.
_PIECE = re.compile(
    r"(?:(?<!\w)-)?\d+(?:[.,]\d+)*|[^\W\d_\u0e00-\u0eff\u2e80-\U0003ffff]+|[^\s\\\"'`*_‘’“”„.,:;!?()\[\]{}]"
)


def _pieces(text: str) -> str:
    """The words and numbers of a text.

    Case, spacing, punctuation and JSON's escapes differ between honest copies.
    """
    text = _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", text)
    text = re.sub("[\u2010-\u2015\u2212]", "-", unicodedata.normalize("NFKC", text).casefold())
    return " ".join(_PIECE.findall(text))


def is_in(quote: str, line: Line) -> bool:
    """Whether a quote stands in a step.

    Whole words, in order, with none left out. A scrap counts only if it is all that the step holds.
    """
    wanted = _pieces(quote)
    if wanted and wanted == _pieces(line.text):
        return True
    # Our own label proves nothing, but an honest copy may start with it.
    label = "|".join(re.escape(_pieces(text)) for text in [line.heading] * bool(line.notes) + [line.label])
    wanted = re.sub(rf"^(?:{line.number} )?(?:{label})(?: |$)", "", wanted)
    if len(wanted.replace(" ", "").encode()) < _SHORTEST:
        return bool(wanted) and wanted == _pieces(line.text)
    return f" {wanted} " in f" {_pieces(line.tool or '')} {_pieces(line.text)} "


def quotes_text(quote: str, text: str) -> bool:
    """Whether the quote's words stand in the text, whole and in order."""
    wanted = _pieces(quote)
    return bool(wanted) and f" {wanted} " in f" {_pieces(text)} "
