"""Pictures, recordings and files in messages, told by their kind and size."""

import re
from typing import Any

from .lookup import first, label
from .step import Media, MediaKind

_KINDS: dict[str | None, MediaKind] = {"image": "image", "audio": "audio", "video": "video"}
_TYPES = {
    *("image", "image_url", "input_image", "image-url", "image-data", "audio", "audio_url", "audio-url"),
    *("input_audio", "output_audio", "video", "video_url", "video-url", "file", "input_file", "file-data"),
    *("file-url", "document", "document-url", "blob", "uri", "binary", "media", "data", "container_upload"),
}
# Bedrock and Gemini name a part's type by its key.
_KEYS = ("image", "audio", "video", "document", "inline_data", "inlineData", "file_data", "fileData")
_HOLDERS = (*_KEYS, "image_url", "input_audio", "audio_url", "video_url", "file", "source")
_BYTES = ("data", "bytes", "base64", "content", "value", "file_data", "url", "uri", *_HOLDERS)
_MIME_TYPES = ("mime_type", "mimeType", "media_type", "mediaType")
_BASE64 = re.compile(r"[A-Za-z0-9+/_-]{16,}={0,2}")
_DATA_URL = r"data:(?P<mime>[\w.+-]+/[\w.+-]+)(?:;[\w.+=-]+){0,3};base64,(?P<data>[A-Za-z0-9+/]+={0,2})"
# How the common formats begin in base64. Other long runs of letters may be text.
_SIGNATURES = {
    "iVBORw0KGgo": "image/png",
    "/9j/": "image/jpeg",
    "R0lGOD": "image/gif",
    "JVBERi0": "application/pdf",
    "SUQz": "audio/mpeg",
    "T2dnUw": "audio/ogg",
    "UklGR": None,  # WebP, WAV or AVI.
}
_WHOLE_DATA_URL = re.compile(_DATA_URL)
_EMBEDDED = re.compile(
    rf"{_DATA_URL}|(?P<bare>(?P<start>{'|'.join(_SIGNATURES)})[A-Za-z0-9+/]{{200,}}={{0,2}})"
)
_SHORTEST_BARE = 1000  # Searching every short text for signatures would cost more than all else here.


def read_media(part: dict[str, Any]) -> Media | None:
    """None if this part of a message is something else."""
    kind = label(part, "type", "block_type", "kind")
    if kind is None:
        kind = next((key for key in _KEYS if part.get(key)), None)
    elif kind not in _TYPES:
        return None
    if kind is None:
        return None
    fields = part
    for _ in range(3):
        inner: dict[str, Any] = next(
            (fields[key] for key in _HOLDERS if isinstance(fields.get(key), dict)), {}
        )
        fields = {key: value for key, value in fields.items() if not isinstance(value, dict)} | inner
    mime_type, size = label(fields, *_MIME_TYPES), None
    data = first(fields, *_BYTES)
    if isinstance(data, str) and (inline := _WHOLE_DATA_URL.fullmatch(data)):
        mime_type, size = inline["mime"], _decoded_size(inline["data"])
    elif isinstance(data, str) and _BASE64.fullmatch(data):
        size = _decoded_size(data)
    hints = ((mime_type or "").partition("/")[0], label(fields, "modality"), *re.split("[_-]", kind))
    return Media(
        kind=next((_KINDS[hint] for hint in hints if hint in _KINDS), "file"),
        mime_type=mime_type and mime_type[:100],
        size_bytes=size,
        name=(label(fields, "filename", "file_name", "name", "display_name", "title") or "")[:200] or None,
    )


def media_mark(media: Media) -> str:
    """What stands for it in a message's text, such as "[image/png, 12 kB]"."""
    kind = media.mime_type if media.mime_type and media.kind in media.mime_type else media.kind
    mime_type = media.mime_type if media.mime_type != kind else None
    size = None if media.size_bytes is None else _readable_size(media.size_bytes)
    return f"[{', '.join(filter(None, (kind, media.name or mime_type, size)))}]"


def without_bytes(text: str) -> str:
    """The text, with a mark for each file that is embedded in it as base64."""
    if ";base64," in text or (len(text) > _SHORTEST_BARE and any(start in text for start in _SIGNATURES)):
        return _EMBEDDED.sub(_mark_of_embedded, text)
    return text


def _mark_of_embedded(found: re.Match[str]) -> str:
    mime_type = found["mime"] or _SIGNATURES[found["start"]]
    kind = _KINDS.get((mime_type or "").partition("/")[0], "file")
    size = _decoded_size(found["data"] or found["bare"])
    return media_mark(Media(kind=kind, mime_type=mime_type, size_bytes=size))


def _decoded_size(data: str) -> int:
    return len(data.rstrip("=")) * 3 // 4


def _readable_size(size: int) -> str:
    if size < 1000:
        return f"{size} B"
    return f"{size / 1000:.0f} kB" if size < 999_500 else f"{size / 1e6:.1f} MB"
