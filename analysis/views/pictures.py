"""The pictures in a run's evidence, and the steps that they belong to.

A step keeps only a mark for each, such as "[image/png, 12 kB]".
"""

import base64
import binascii
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from ...model.evidence import Evidence
from ...model.media import media_mark
from ...model.run import Run
from ...model.step import Media, Step
from ...store.words import texts_in

# Only formats that hold no script and name no other site, told by their first bytes.
_FORMATS = {
    "image/png": re.compile(rb"\x89PNG\r\n\x1a\n"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8[79]a"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}
_BASE64 = re.compile(r"(?:iVBORw0KGgo|[/_]9j[/_]|R0lGOD|UklGR)[A-Za-z0-9+/_-]{20,}")
_MARK = re.compile(r"\[(?:image|file)\b[^\]\n]{0,300}?, ([\d.]+ [kM]?B)\]")
_MOST_BYTES = 64 * 2**20
_MOST_PICTURES = 200


@dataclass
class Picture:
    mime_type: str
    data: bytes
    span_ids: set[str] = field(default_factory=set)
    steps: list[int] = field(default_factory=list)  # Only where no other picture could be meant.


def picture_marks(step: Step) -> list[str]:
    """The size that each of the step's marks states."""
    return [
        size for text in texts_in([step.content, step.arguments, step.result]) for size in _MARK.findall(text)
    ]


def pictures_of(run: Run, evidence: Evidence) -> list[Picture]:
    """The pictures in the evidence, each once, in the order in which they were first sent."""
    found: dict[bytes, Picture] = {}
    kept_bytes = 0
    for span_id, values in _records(evidence):
        for data in _files(values):
            mime_type = next((name for name, start in _FORMATS.items() if start.match(data)), None)
            has_room = len(found) < _MOST_PICTURES and kept_bytes + len(data) <= _MOST_BYTES
            if mime_type and data not in found and has_room:
                found[data], kept_bytes = Picture(mime_type, data), kept_bytes + len(data)
            if data in found:
                found[data].span_ids.add(span_id)
    pictures = list(found.values())
    for place, step in enumerate(run.steps if pictures else ()):
        _give_to_step(pictures, step, place)
    return pictures


def _give_to_step(pictures: list[Picture], step: Step, place: int) -> None:
    exact = {media.size_bytes for media in step.media or () if media.size_bytes}
    for size, marks in Counter(picture_marks(step)).items():
        fitting = [one for one in pictures if _size(one) == size and (not exact or len(one.data) in exact)]
        in_span = [one for one in fitting if step.span_id in one.span_ids]
        fitting = in_span if step.span_id else fitting
        # A model call repeats the pictures of earlier steps.
        unused = [one for one in fitting if not one.steps]
        for picture in next((ones for ones in (fitting, unused) if 0 < len(ones) <= marks), []):
            picture.steps.append(place)


def _size(picture: Picture) -> str:
    return media_mark(Media(kind="image", size_bytes=len(picture.data))).removeprefix("[image, ")[:-1]


def _records(evidence: Evidence) -> Iterator[tuple[str, Any]]:
    for span in sorted(evidence.spans, key=lambda span: span.start_ns):
        yield span.span_id, [span.attributes, *(event.attributes for event in span.events)]
    for log in sorted(evidence.logs, key=lambda log: log.timestamp_ns):
        yield log.span_id, [log.attributes, log.body]
    for capture in evidence.captures:
        yield "", capture.model_dump(include={"input", "output", "steps", "case"})


def _files(value: Any) -> Iterator[bytes]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _files(inner)
    elif isinstance(value, bytes):
        yield value
    elif isinstance(value, str):
        for text in _BASE64.findall(value.replace("\\/", "/")):
            try:
                yield base64.urlsafe_b64decode(text + "==")
            except binascii.Error:  # It was cut off.
                continue
