"""Which queues a complete run joins when it is written. Each reader has a queue of its own."""

import time
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ..model.run import Run, has_failed
from .conditions import is_production
from .records import Build

FINDINGS = "findings"
READERS = ("meta", "queues")  # The document that names the other queues, each with its `Reader`.


class Reader(NamedTuple):
    """A live rule, as far as the writers of runs must know it."""

    since_ns: int  # It takes the runs that are received from then on.
    until_ns: int  # Unless it is renewed, its queue grows no longer.
    reads_scores: bool  # Whether a new score can give it work.


def wanted_by(readers: Mapping[str, Any], builds: Sequence[Build], are_built: bool) -> dict[str, list[str]]:
    """Each queue with the runs that join it. Unless they `are_built`, only their scores have changed."""
    known = {queue: Reader(*stored) for queue, stored in readers.items() if queue != FINDINGS}
    now, wanted = time.time_ns(), defaultdict(list)
    live = {q: one for q, one in known.items() if now < one.until_ns and (are_built or one.reads_scores)}
    for build in builds:
        if not (run := build.run) or not run.complete:
            continue
        if build.findings or _went_wrong(run):
            wanted[FINDINGS].append(build.id)
        for queue, reader in live.items() if is_scored_live(run) else ():
            if build.received_ns >= reader.since_ns and queue not in build.done_for:
                wanted[queue].append(build.id)
    return wanted


def is_another_reader(known: Sequence[Any] | None, reader: Sequence[Any]) -> bool:
    """Whether the queue lacks runs that `reader` wants, because writers did not know it, or gave up."""
    if known is None or not reader:
        return known is None
    before, now = Reader(*known), Reader(*reader)
    return now.since_ns < before.since_ns or before.until_ns < time.time_ns()


def is_scored_live(run: Run) -> bool:
    return is_production(run) and not run.experiment


def _went_wrong(run: Run) -> bool:
    return has_failed(run) or bool(run.signals) or any(step.failed for step in run.steps)
