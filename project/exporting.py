"""Runs out of the store: whole, to be imported elsewhere, or as a table."""

from collections import defaultdict
from typing import IO, TextIO

from ..formats.run_csv import write_csv
from ..formats.run_export import export_line
from ..model.batches import batches
from ..model.evidence import Evidence
from ..model.score import ScoreRecord
from ..model.staleness import with_stamp_shown
from ..store.base import Store
from ..store.conditions import Condition

_BATCH = 50


def export_json_lines(store: Store, where: Condition, out: IO[bytes]) -> int:
    """In order of id, so that the same runs give the same file. Returns how many."""
    written = 0
    for run_ids in batches(store.run_ids(where), _BATCH):
        runs = store.read_runs(run_ids)
        traces = store.read_evidence({trace_id for run in runs for trace_id in run.trace_ids})
        scores: defaultdict[str, list[ScoreRecord]] = defaultdict(list)
        for record in store.read_scores(run_ids):
            scores[record.run_id].append(record)
        for run in runs:
            evidence = Evidence()
            for trace_id in run.trace_ids:
                evidence.extend(traces.get(trace_id, Evidence()))
            out.write(export_line(run, evidence, [with_stamp_shown(r, run) for r in scores[run.id]]))
        written += len(runs)
    return written


def export_csv(store: Store, where: Condition, out: TextIO) -> int:
    """Newest first. The runs are read twice, because the header must name every score."""
    score_names = sorted({name for run in store.find_runs(where) for name in run.scores})
    return write_csv(store.find_runs(where, steps=True), score_names, out)
