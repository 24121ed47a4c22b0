"""Files become evidence, through the same way in as everything else, and then runs."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import chain, islice
from pathlib import Path
from typing import IO

from ..enrich.decide.scores import carried_scores
from ..enrich.dialects import DIALECTS
from ..formats.evidence_files import read_evidence_file
from ..model.batches import batches
from ..model.capture import Capture
from ..model.errors import Unreachable
from ..model.evidence import Evidence
from ..model.score import ScoreRecord
from ..model.telemetry import Log
from ..model.wording import brief
from ..pipeline.evidence_seen import ids_seen
from ..pipeline.large_traces import read_bounded
from .project import Project

_BATCH_RECORDS = 2000
_BATCH_BYTES = 4 * 2**20
_BATCH_TRACES = 1000
_FOREIGN_TO_SKIP = 1000


@dataclass(slots=True)
class Imported:
    """What the files held, whether or not the store had it already."""

    spans: int = 0
    logs: int = 0
    captures: int = 0
    runs: int = 0
    problems: int = 0


@dataclass(slots=True)
class Unused:
    """Traces that are stored but make no run, all for one reason."""

    example: str
    traces: int = 0
    spans: int = 0


class Importer:
    """`read` each file, then `build_runs`: one trace may be spread over several files."""

    def __init__(self, project: Project, on_problem: Callable[[str], None]) -> None:
        self.imported = Imported()
        self.trace_ids: set[str] = set()
        self.unused: dict[str, Unused] = {}  # By the reason.
        self.skipped: list[str] = []
        self._project, self._on_problem = project, on_problem

    def read(
        self,
        name: str,
        stream: IO[bytes],
        on_progress: Callable[[], None] = lambda: None,
        path: Path | None = None,
        *,
        may_skip: bool = False,
    ) -> None:
        """With `may_skip`, a file in no known format is listed in `skipped`, and is no problem."""
        batch, stored_size, empty = Evidence(), 0, True
        scores: list[ScoreRecord] = []
        pieces = read_evidence_file(stream, self._project.settings.limits.max_depth, path=path)
        opening = list(islice(pieces, 1)) if may_skip else []
        while opening and opening[-1].is_foreign and len(opening) < _FOREIGN_TO_SKIP:
            if (piece := next(pieces, None)) is None:
                break
            opening.append(piece)
        if may_skip and all(piece.is_foreign for piece in opening):
            self.skipped.append(name)
            return
        for piece in chain(opening, pieces):
            for problem in piece.problems:
                self.report(f"{name}, {piece.place}: {problem}" if piece.place else f"{name}: {problem}")
            empty = empty and not piece.evidence and not piece.problems
            batch.extend(piece.evidence)
            scores += piece.scores
            if len(batch) >= _BATCH_RECORDS or piece.size - stored_size >= _BATCH_BYTES:
                self._store(name, batch, scores)
                batch, scores, stored_size = Evidence(), [], piece.size
                on_progress()
        self._store(name, batch, scores)
        on_progress()
        if empty and may_skip:
            self.skipped.append(name)
        elif empty:
            self.report(f"{name}: it holds no spans, logs or runs")

    def build_runs(self, on_progress: Callable[[int], None] = lambda traces_done: None) -> None:
        done, runs = 0, set[str]()
        for trace_ids in batches(sorted(self.trace_ids), _BATCH_TRACES):
            assembled = self._project.assemble(trace_ids, have_ended=True)
            made = {one: [one] for one in assembled.runs.intersection(trace_ids)}
            # The others make no run, belong to another, or were built first by a collector on this store.
            for build in self._project.store.read_builds(set(trace_ids) - made.keys(), content=True).values():
                own = [build.ownership.owner or build.id] if build.run or build.ownership.owner else []
                made[build.id] = own + (build.split.later_runs if build.split else [])
            runs.update(*made.values(), *(assembled.later_runs.get(one, ()) for one in made))
            self._note_unused({one for one in trace_ids if not made.get(one)})
            on_progress(done := done + len(trace_ids))
        self.imported.runs = len(runs)

    def _note_unused(self, trace_ids: set[str]) -> None:
        store, limit = self._project.store, self._project.settings.limits.trace_bytes
        for trace_id, evidence in sorted(read_bounded(store, store.evidence_sizes(trace_ids), limit).items()):
            first = min(evidence.spans, key=lambda span: span.start_ns, default=None)
            example = f"{trace_id} ({brief(first.name)})" if first else trace_id
            unused = self.unused.setdefault(_why_no_run(evidence), Unused(example))
            unused.traces += 1
            unused.spans += len(evidence.spans)

    def _store(self, name: str, batch: Evidence, scores: list[ScoreRecord]) -> None:
        for refusal in self._project.ingest(self._without_stored_unredacted(batch)):
            self.report(f"{name}: the store refused {refusal.item.id}: {refusal.reason}")
        if scores:
            self._project.add_scores(scores, before_runs=True)
        self.trace_ids |= batch.trace_ids()
        self.imported.spans += len(batch.spans)
        self.imported.logs += len(batch.logs)
        self.imported.captures += len(batch.captures)

    def _without_stored_unredacted(self, batch: Evidence) -> Evidence:
        """A log's or capture's id comes from its content, so under a new rule it would be stored twice."""
        records: list[Log | Capture] = [*batch.logs, *batch.captures]
        with suppress(Unreachable):  # The batch goes to the spool.
            builds = self._project.store.read_builds({one.trace_id for one in records if one.trace_id})
            had = {trace_id: ids_seen(build.evidence_seen) for trace_id, build in builds.items()}

            def is_new(record: Log | Capture) -> bool:
                if record.trace_id not in had or not had[record.trace_id](record.id):
                    return True
                (alone := Evidence()).add(record)
                return self._project.redactor.evidence(alone) == alone  # The store tells by the whole id.

            logs, captures = [*filter(is_new, batch.logs)], [*filter(is_new, batch.captures)]
            return replace(batch, logs=logs, captures=captures)
        return batch

    def report(self, problem: str) -> None:
        self.imported.problems += 1
        self._on_problem(problem)


def _why_no_run(evidence: Evidence) -> str:
    if carried_scores(evidence.spans, evidence.logs, [], {}):
        return "there are scores, but not the spans that they judge"
    if not evidence.spans:
        return "there are only logs, and none holds a model's messages"
    keys = {key for span in evidence.spans for key in span.attributes}
    if any(dialect.marks & keys for dialect in DIALECTS):
        return "the spans only set an agent up or evaluate one"
    if not keys:
        return "the spans have no attributes"
    return "no attribute shows an agent, a model or a tool in a dialect that spanjudge reads"
