"""The evidence of one run: that of its traces, less what belongs to other runs of them."""

from collections.abc import Mapping

from ..collector.settings import Limits
from ..model.evidence import Evidence
from ..model.run import Run
from ..store.base import Store
from ..store.split import Split
from .evidence_seen import only
from .large_traces import read_bounded

_DEFAULT_LIMIT = Limits().trace_bytes


def run_evidence(store: Store, run: Run, limit: int = _DEFAULT_LIMIT) -> Evidence:
    """As the run was built from it, so a large trace lacks the history that it repeats."""
    build = store.read_builds([run.id]).get(run.id)
    traces = read_bounded(store, store.evidence_sizes({run.id, *run.trace_ids}), limit)
    return evidence_among(traces, run, build.split if build else None)


def evidence_among(traces: Mapping[str, Evidence], run: Run, split: Split | None) -> Evidence:
    evidence = Evidence()
    for trace_id in sorted(traces.keys() & {run.id, *run.trace_ids}):
        own = traces[trace_id]
        evidence.extend(
            only(own, set(split.records).__contains__) if split and trace_id == split.trace_id else own
        )
    return evidence
