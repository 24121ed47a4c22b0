"""However a file was saved, it gives the text that was typed, or a message that names the cause."""

import pytest

from spanjudge.formats.text_file import read_text
from spanjudge.model.errors import BadInput

TEXTS = [
    "a: é\n",
    "input\nNÃO É\n",
    "input\n€5 – “x” ½ ±±±§§ ¶\n",
    "input\n\x1b[31mred é\n",
    "# coding: cp1252\né: 1\n",
    "id,input\n" + "1,Wie ist das Wetter in Köln?\n" * 30,
]


def saved(tmp_path, raw):
    (tmp_path / "file").write_bytes(raw)
    return read_text(tmp_path / "file", 2**20)


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_text_comes_back_as_it_was_typed(tmp_path, encoding):
    texts = (
        TEXTS if encoding == "cp1252" else [*TEXTS, '{"a": "🙂🙂☃✓→"}', "input\n東京\n", "input\nÃ¶\n", ""]
    )
    assert [saved(tmp_path, text.encode(encoding)) for text in texts] == texts


@pytest.mark.parametrize("stray", [b"\xe9", b"\x81"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_utf_8_with_one_stray_byte_is_refused_at_its_line(tmp_path, stray, encoding):
    with pytest.raises(BadInput, match=f"file:3: the byte 0x{stray.hex()} is not UTF-8"):
        saved(tmp_path, "input\nKöln\ncaf".encode(encoding) + stray + b"\n" + b"plain text\n" * 300)


def test_a_picture_is_not_text(tmp_path):
    with pytest.raises(BadInput, match="not a text file"):
        saved(tmp_path, b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")


@pytest.mark.parametrize("padding", [b"", b" "])
def test_a_nul_character_is_named_and_not_taken_for_utf_16(tmp_path, padding):
    with pytest.raises(BadInput, match=r"file:2: .*NUL"):
        saved(tmp_path, b"input\nHello\0\n" + padding)
