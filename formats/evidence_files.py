"""Files of traces, logs, transcripts or exported runs, told apart by their content and read as streams."""

import gzip
import io
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import IO, Any

from ..model.encodings import encoding_of
from ..model.errors import BadInput
from ..model.evidence import Evidence
from ..model.score import ScoreRecord
from . import otlp_file, run_export
from .exports import phoenix, read_exported
from .jaeger import read_jaeger
from .json_stream import Record, read_records
from .otlp import DEFAULT_MAX_DEPTH, Decoded
from .otlp_json import accept_base64_ids, read_logs, read_traces
from .tempo import read_tempo
from .transcripts import read_transcript

MAX_RECORD_BYTES = 256 * 2**20

_HEAD = 512
_BAD_LINES_TO_GIVE_UP = 10_000
_GZIP = b"\x1f\x8b"
_GZIP_LAYERS = 2  # A browser may compress a compressed download again.
_LONG_LISTS = frozenset(
    {"resourceSpans", "resourceLogs", "resource_spans", "resource_logs", "batches", "data", "traces", "runs"}
)
_FORMATS = (
    "OTLP, a list of spans, a transcript with `messages`, a line of `runs export`, or an export of Jaeger, "
    "Tempo, Langfuse, LangSmith, Phoenix or MLflow"
)


@dataclass(slots=True)
class Piece:
    """What one line or message of a file held."""

    place: str = ""
    evidence: Evidence = field(default_factory=Evidence)
    scores: list[ScoreRecord] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    size: int = 0  # How much of the file, decompressed, has been read so far.


class _Peeked(io.RawIOBase):
    """A stream whose first bytes can be looked at, even if it is a pipe."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream, self.bytes_read = stream, 0
        self.damage: str | None = None
        self.head = b""
        while len(self.head) < _HEAD and (more := self._read(_HEAD - len(self.head))):
            self.head += more
        self._unread = self.head

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data, self._unread = self._unread[: len(buffer)], self._unread[len(buffer) :]
        data = data or self._read(len(buffer))
        buffer[: len(data)] = data
        self.bytes_read += len(data)
        return len(data)

    def _read(self, size: int) -> bytes:
        """Damage ends the stream quietly, so that everything before it is still used."""
        try:
            return b"" if self.damage else getattr(self._stream, "read1", self._stream.read)(size)
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            self.damage = (
                "the gzip data is cut short" if isinstance(error, EOFError) else f"bad gzip data: {error}"
            )
            return b""


def read_evidence_file(
    stream: IO[bytes], max_depth: int = DEFAULT_MAX_DEPTH, limit: int = MAX_RECORD_BYTES
) -> Iterator[Piece]:
    """Never raises for what the file holds: each fault is a problem of a piece."""
    layers = [_Peeked(stream)]
    while layers[-1].head.startswith(_GZIP) and len(layers) <= _GZIP_LAYERS:
        layers.append(_Peeked(gzip.GzipFile(fileobj=io.BufferedReader(layers[-1]))))  # type: ignore[arg-type]
    source = layers[-1]
    for piece in _pieces(source, max_depth, limit):
        piece.size = source.bytes_read
        yield piece
    if damage := next((layer.damage for layer in layers if layer.damage), None):
        yield Piece(problems=[damage], size=source.bytes_read)


def _pieces(source: _Peeked, max_depth: int, limit: int) -> Iterator[Piece]:
    head, buffered = source.head, io.BufferedReader(source, 1 << 16)
    encoding = _wide_encoding(head)
    if not encoding and otlp_file.is_protobuf(head):
        for number, read in enumerate(otlp_file.read_messages(buffered, head, limit, max_depth), 1):
            decoded = Decoded(rejected=[read]) if isinstance(read, str) else read
            yield Piece(f"message {number}", decoded.evidence, problems=decoded.rejected)
    elif not encoding and otlp_file.is_binary(head) and not head.lstrip(b"\0").startswith((b"{", b"[")):
        yield Piece(problems=[f"this is not {_FORMATS}. If it is a tar, zstd or zip file, unpack it first"])
    else:
        text = io.TextIOWrapper(buffered, encoding or "utf-8", "replace" if encoding else "surrogateescape")
        for record in _unless_foreign(read_records(text, _LONG_LISTS, limit)):
            piece = Piece(f"line {record.line}", problems=[record.problem] if record.problem else [])
            if not record.problem:
                _read_record(record.value, piece, max_depth)
            yield piece


def _wide_encoding(head: bytes) -> str | None:
    """UTF-16 or UTF-32, if the file opens as JSON in it. Protobuf has zero bytes too."""
    encoding = encoding_of(head[:16]) if b"\0" in head[:16] else None
    opening = head.decode(encoding, "replace").lstrip("\ufeff \t\r\n") if encoding else ""
    return encoding if opening.startswith(("{", "[")) else None


def _unless_foreign(records: Iterator[Record]) -> Iterator[Record]:
    """Text in which no line is JSON is one problem, however many lines it has."""
    bad: list[Record] = []
    for record in islice(records, _BAD_LINES_TO_GIVE_UP):
        if not record.problem:
            yield from chain(bad, [record], records)
            return
        bad.append(record)
    if len(bad) > 1:
        problem = f"{bad[0].problem}; the {len(bad) - 1:,} after it are unreadable too. Expected {_FORMATS}"
        bad = [Record(bad[0].line, problem=problem)]
    yield from bad


def _read_record(record: Any, piece: Piece, max_depth: int) -> None:
    try:
        if isinstance(record, dict) and run_export.MARK in record:
            decoded, piece.scores = run_export.read_export(record, max_depth)
            found = [decoded]
        else:
            found = _decode(record, max_depth)
    except BadInput as fault:
        piece.problems.append(str(fault))
        return
    for decoded in found:
        piece.evidence.extend(decoded.evidence)
        piece.problems += decoded.rejected


def _decode(record: Any, max_depth: int) -> list[Decoded]:
    keys = record.keys() if isinstance(record, dict) else set()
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
    if keys and (exported := read_exported(record, max_depth)):
        return [exported]
    if "batches" in keys or ("trace" in keys and isinstance(record["trace"], dict)):
        return [read_tempo(record, max_depth)]
    if keys & {"data", "spans"} or ("result" in keys and isinstance(record["result"], dict)):
        return [read_jaeger(record, max_depth)]
    found = f"; its keys are {', '.join(repr(key[:30]) for key in list(keys)[:5])}" if keys else ""
    raise BadInput(f"this is not {_FORMATS}{found}")
