"""Runs derived anew from their evidence, as after an upgrade or a change of prices."""

import time
from collections.abc import Callable

from ..model.batches import batches
from ..pipeline.assembly import Assembled
from ..store.conditions import EVERYTHING, Condition
from .project import Project

_BATCH = 1000


def rebuild_runs(
    project: Project, where: Condition, on_progress: Callable[[int, int], None] = lambda done, total: None
) -> Assembled:
    """Without a condition, traces that made no run are read again too: a new dialect may know them."""
    store = project.store
    project.stored_settings.publish("rebuild")
    # Listed first, because rebuilding can change which runs match.
    ids = set(store.run_ids(where))
    if where == EVERYTHING:
        ids.update(store.old_traces(time.time_ns()))
    rebuilt, done = Assembled(), 0
    for batch in batches(sorted(ids), _BATCH):
        store.mark(batch)
        assembled = project.assemble(batch)
        rebuilt.runs |= assembled.runs
        rebuilt.kept |= assembled.kept
        done += len(batch)
        on_progress(done, len(ids))
    return rebuilt
