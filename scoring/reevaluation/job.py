"""The job of one re-evaluation, or of one day of a live rule."""

from ...model.diagnosis import DIAGNOSIS
from ...model.values import Text
from ...project.jobs import Job, Kind, Progress
from .tally import Tally

SCORING_KINDS: tuple[Kind, ...] = ("reevaluation", "live")


class ScoringJob(Tally, Job):
    kind: Kind = "reevaluation"
    rule: str | None = None
    evaluators: dict[str, str]  # Each name, with its fingerprint.
    where: Text | None = None
    sample: float = 1.0
    shard: str | None = None
    max_cost_usd: float | None = None
    matched: int = 0

    @property
    def is_diagnosis(self) -> bool:
        return list(self.evaluators) == [DIAGNOSIS]

    def note_progress(self) -> None:
        self.progress = Progress(done=self.done, total=self.matched)
