"""Hands out runs to label, so that people who work at the same time get different ones."""

import random
import threading
from collections.abc import Callable
from dataclasses import dataclass

from pydantic import BaseModel, Field

from ..analysis.review import VERDICTS, has_score, lacks_label, newest_first, random_ids
from ..model.errors import BadInput
from ..model.run import Run, labels_of
from ..project.project import Project
from ..scoring.labels import DEFAULT_NAME, own_label
from ..store.query import both

_HOLD_SECONDS = 600
_DRAWN = 500  # Under each verdict. Drawing reads every matching id, so one draw serves many requests.
_KEPT_DRAWS = 32


class Queue(BaseModel):
    where: str = ""
    name: str = DEFAULT_NAME
    by: str = Field(max_length=100, pattern=r"\S")
    calibrate: str | None = None  # The score within whose verdicts runs are drawn.
    second_opinion: bool = False
    passed_over: set[str] = Field(default_factory=set)

    @property
    def owed(self) -> str:
        """The query for its runs. For a second opinion, it also finds those that this person has labelled."""
        return both(self.where, has_score(self.name) if self.second_opinion else lacks_label(self.name))


@dataclass
class _Hold:
    by: str
    until: float


class ReviewQueues:
    """Holds are one server's. People on two servers may label the same run, and both labels count."""

    def __init__(self, project: Project) -> None:
        self._project, self._lock = project, threading.Lock()
        self._holds: dict[tuple[str, str], _Hold] = {}  # By label and run.
        self._draws: dict[str, list[str]] = {}

    def take(self, queue: Queue) -> Run | None:
        """The next run, which nobody else is given until this person takes another."""
        if queue.calibrate == queue.name:
            raise BadInput(f"{queue.name!r} cannot be calibrated against itself")
        by, now = " ".join(queue.by.casefold().split()), self._project.clock.monotonic()
        with self._lock:
            self._holds = {
                key: hold for key, hold in self._holds.items() if hold.until > now and hold.by != by
            }
            taken = queue.passed_over | {run_id for name, run_id in self._holds if name == queue.name}

            def is_free(run: Run) -> bool:
                return run.id not in taken and self._is_owed(queue, run)

            if queue.calibrate:
                run = self._drawn(queue, queue.calibrate, taken, is_free)
            else:
                run = next(filter(is_free, newest_first(self._project.store, queue.owed)), None)
            if run:
                self._holds[queue.name, run.id] = _Hold(by, now + _HOLD_SECONDS)
            return run

    def _is_owed(self, queue: Queue, run: Run) -> bool:
        if not queue.second_opinion:
            return queue.name not in run.scores or run.scores[queue.name].stale
        own = own_label(self._project, run, name=queue.name, by=queue.by)
        return bool(labels_of(run, queue.name)) and not (own and not own.stale)

    def _drawn(self, queue: Queue, score: str, taken: set[str], is_free: Callable[[Run], bool]) -> Run | None:
        """The verdict is chosen by chance too, so that the order does not give it away."""
        store = self._project.store
        for verdict in random.sample(VERDICTS, len(VERDICTS)):
            where = both(queue.owed, has_score(score, verdict))
            for is_new in (False, True):
                if is_new:
                    most = _DRAWN + len(taken) + queue.second_opinion * store.count_runs(store.parse(where))
                    self._draws = dict(list(self._draws.items())[-_KEPT_DRAWS:])
                    self._draws[where] = random_ids(store, where, most)
                drawn = self._draws.get(where, [])
                while drawn:
                    runs = [] if (run_id := drawn.pop()) in taken else store.read_runs([run_id])
                    judged = runs[0].scores.get(score) if runs else None
                    if judged and judged.status == verdict and not judged.stale and is_free(runs[0]):
                        return runs[0]
        return None
