"""The JSON records of a file as evidence. Each format is known by its keys."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..model.errors import BadInput
from ..model.evidence import Evidence
from ..model.messages import as_message
from ..model.score import ScoreRecord
from . import run_export
from .exports import phoenix, read_exported
from .jaeger import is_jaegers, read_jaeger
from .json_stream import Record
from .otlp import Decoded
from .otlp_json import accept_base64_ids, read_logs, read_traces
from .results import read_results
from .sessions import SESSIONS
from .sessions.session import Session
from .tempo import read_tempo
from .transcripts import read_transcript

FORMATS = (
    "OTLP, a list of spans or of messages, a transcript with `messages`, a line of `runs export`, "
    "or a known tool's export, session log or results (see `spanjudge import --help`)"
)


@dataclass(slots=True)
class Piece:
    """What one line or message of a file held."""

    place: str = ""
    evidence: Evidence = field(default_factory=Evidence)
    scores: list[ScoreRecord] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    size: int = 0  # How much of the file, decompressed, has been read so far.
    is_foreign: bool = False  # Its problem is only that it is in no known format.


class _Foreign(BadInput):
    pass


def read_pieces(records: Iterable[Record], path: Path | None, max_depth: int) -> Iterator[Piece]:
    session: Session | None = None
    opened, spoilt, in_list = "", False, False

    def finished() -> Iterator[Piece]:
        if session and spoilt and session.is_all_or_nothing:
            yield Piece(opened, problems=["these messages make no run, since one of them cannot be read"])
        elif session:
            yield _gathered(opened, session.finish)

    for record in _flattened(records):
        place, value = f"line {record.line}", record.value
        fields = value if isinstance(value, dict) else {}
        kind = next((kind for kind in SESSIONS if kind.knows(fields)), None)
        goes_on = session and (type(session) is kind if kind else not fields or session.takes(fields))
        if record.item == 0 or (in_list and record.item is None) or not goes_on:
            yield from finished()
            session, opened, spoilt = kind() if kind else None, place, False
        in_list = record.item is not None
        if record.problem or (session and not fields):
            spoilt = True
            yield Piece(place, problems=[record.problem or "it is not an object with keys"])
        elif session:
            yield _gathered(place, session.add, fields)
        else:
            yield _read_record(place, value, path, max_depth)
    yield from finished()


def _flattened(records: Iterable[Record]) -> Iterator[Record]:
    """A list may hold lists of messages."""
    for record in records:
        if isinstance(record.value, list) and record.value and as_message(record.value[0]):
            yield from (Record(record.line, item, None, at) for at, item in enumerate(record.value))
        else:
            yield record


def _gathered(place: str, read: Callable[..., Evidence], *record: dict[str, Any]) -> Piece:
    try:
        return Piece(place, read(*record))
    except BadInput as fault:
        return Piece(place, problems=[str(fault)])


def _read_record(place: str, record: Any, path: Path | None, max_depth: int) -> Piece:
    piece = Piece(place)
    try:
        if isinstance(record, dict) and run_export.MARK in record:
            decoded, piece.scores = run_export.read_export(record, max_depth)
            found = [decoded]
        else:
            found = _decode(record if isinstance(record, dict) else {}, path, max_depth)
    except BadInput as fault:
        return Piece(place, problems=[str(fault)], is_foreign=isinstance(fault, _Foreign))
    for decoded in found:
        piece.evidence.extend(decoded.evidence)
        piece.problems += decoded.rejected
    return piece


def _decode(record: dict[str, Any], path: Path | None, max_depth: int) -> list[Decoded]:
    keys = record.keys()
    if results := read_results(record, path):
        return [results]
    if "messages" in keys:
        return [Decoded(Evidence(captures=[read_transcript(record)]))]
    if keys & {"resourceSpans", "resource_spans", "resourceLogs", "resource_logs"}:
        accept_base64_ids(record)
        traces = read_traces(record, max_depth)
        if "resource_spans" in keys:
            phoenix.restore_download(traces.evidence, max_depth)
        return [traces, read_logs(record, max_depth)]
    if keys & {"resourceMetrics", "resource_metrics"}:  # The Collector may write every signal to one file.
        return []
    if exported := read_exported(record, max_depth):
        return [exported]
    if _is_tempos(record) or _is_tempos(record.get("trace")):
        return [read_tempo(record, max_depth)]
    if is_jaegers(record) or _is_tempos(record.get("result")):
        return [read_jaeger(record, max_depth)]
    if key := next((key for key in ("history", "traj") if _is_chat(record.get(key))), None):
        renamed = {"messages" if name == key else name: value for name, value in record.items()}
        return [Decoded(Evidence(captures=[read_transcript(renamed)]))]
    found = f"; its keys are {', '.join(repr(key[:30]) for key in list(keys)[:5])}" if keys else ""
    raise _Foreign(f"this is not {FORMATS}{found}")


def _is_tempos(value: Any) -> bool:
    groups = value.get("batches", value.get("resourceSpans")) if isinstance(value, dict) else None
    known = {"resource", "scopeSpans", "instrumentationLibrarySpans"}
    return groups == [] or (
        isinstance(groups, list) and any(isinstance(one, dict) and known & one.keys() for one in groups)
    )


def _is_chat(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(map(as_message, value))
