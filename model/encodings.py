"""The one place where the encoding of a user's file is worked out."""

import math

from charset_normalizer import from_bytes

# Unmarked UTF-16 needs a zero among the first bytes: almost any short file is valid Chinese in it.
_WITH_ZEROS = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
_WITHOUT_ZEROS = ["utf_8", "utf_16", "cp1252"]


class NotText(ValueError):
    """`line` and `column` are those of the first byte that cannot be read."""

    def __init__(self, cause: str, before: bytes = b"") -> None:
        super().__init__(f"{cause}; save the file as UTF-8")
        self.line = before.count(b"\n") + 1
        self.column = len(before.rpartition(b"\n")[2].decode(errors="replace")) + 1


def encoding_of(raw: bytes) -> str | None:
    """UTF-8, UTF-16, UTF-32 or Windows-1252. None if `raw` is none of them."""
    candidates = _WITH_ZEROS if b"\0" in raw[:4] else _WITHOUT_ZEROS
    # With no threshold, text is not refused for looking odd, as code and emoji do.
    found = from_bytes(raw, cp_isolation=candidates, threshold=math.inf, preemptive_behaviour=False)
    possible = [match.encoding for match in found]
    return "utf_8" if "utf_8" in possible else next(iter(possible), None)


def decode_text(raw: bytes) -> str:
    """The text, without its byte order mark. Raises NotText."""
    encoding = encoding_of(raw)
    # Windows-1252 takes nearly any bytes, and would turn the rest of a damaged UTF-8 file into "KÃ¶ln".
    if encoding in (None, "cp1252") and not raw.decode(errors="ignore").isascii():
        encoding = None
    try:
        text = raw.decode(encoding or "utf_8")
    except UnicodeDecodeError as error:
        if b"\0" in raw:
            raise NotText("this is not a text file") from None
        stray = f"the byte 0x{raw[error.start]:02x} is not UTF-8, though other text in the file is"
        raise NotText(stray, raw[: error.start]) from None
    if "\0" in text:
        raise NotText("this is not a text file: it has a NUL character", text[: text.index("\0")].encode())
    return text.removeprefix("\ufeff")
