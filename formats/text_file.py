"""The text of a small file, however an editor or a spreadsheet saved it."""

from pathlib import Path

from ..model.encodings import NotText, decode_text
from ..model.errors import BadInput


def read_text(path: Path, max_bytes: int) -> str:
    """Lines end in \\n."""
    try:
        with path.open("rb") as file:
            raw = file.read(max_bytes + 1)
    except OSError as error:
        raise BadInput(f"cannot read {path}: {error.strerror}") from None
    if len(raw) > max_bytes:
        raise BadInput(f"{path} is larger than {max_bytes / 2**20:g} MiB")
    try:
        text = decode_text(raw)
    except NotText as fault:
        raise BadInput(f"{path}:{fault.line}: {fault}") from None
    return text.replace("\r\n", "\n").replace("\r", "\n").removesuffix("\x1a")
