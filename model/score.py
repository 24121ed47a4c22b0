"""A verdict on a run."""

import re
from collections.abc import Iterable
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from .values import Json, Text, Time, digest

ScoreStatus = Literal["pass", "fail", "error", "skipped"]

# A skipped score is last, or each run of a mixed suite would have the verdict of a check that is not for it.
WORST_FIRST = ("fail", "error", "stale", "pass", "skipped")

# The names that can be a field of the run's document.
SCORE_NAME = r"[a-z0-9_-]{1,64}"

# The `evaluator` of a person's verdict. Retention spares runs that have one.
LABEL = "label"

# No evaluator may have these names, or its verdict would take the place of a person's.
PEOPLES_NAMES = {"human": "people's labels", "feedback": "users' feedback"}

# The `evaluator` of the record that takes a score off its run. It is the newest version, and is not shown.
RETIRED = "@retired"

# A number passes from here, unless a threshold is stated.
PASS_MARK = 0.5

_UNSTATED = re.compile("(the case has|the run has no case, so) no expected_")


class Score(BaseModel):
    """A verdict on a run, with its value and reason.

    `error` means that the evaluator broke, and `skipped` that evidence is missing.

    An evaluator sets the first five fields. spanjudge sets the rest.
    """

    status: ScoreStatus
    value: Annotated[float, Field(allow_inf_nan=False)] | None = None
    explanation: Text | None = None
    details: dict[Text, Json] = Field(default_factory=dict)
    category: Text | None = None  # What kind of answer or fault it is, in a word or two.

    evaluator: Text | None = None
    fingerprint: Text = ""
    judged: str | None = None  # A stamp of the run as it was. None for a score that came with the evidence.
    scored_at: Time | None = None
    stale: bool = False


class ScoreRecord(BaseModel):
    """A stored score. These are the truth, and `Run.scores` is a projection of them.

    It repeats what people filter runs by, because Dashboards cannot join.
    """

    run_id: str
    name: Text
    score: Score
    agent: str | None = None
    version: str | None = None
    conversation_id: str | None = None
    experiment: str | None = None
    experiment_id: str | None = None
    case_id: str | None = None
    trial: int | None = None

    @property
    def id(self) -> str:
        return score_id(self.run_id, self.name, self.score.fingerprint)


def is_evaluators(score: Score) -> bool:
    """Whether an evaluator of spanjudge's made it. Others come from people, or with the evidence."""
    return score.judged is not None and score.evaluator != LABEL


def is_unstated(score: Score) -> bool:
    """Whether it is skipped only because the case states no such expectation."""
    is_skipped = score.status == "skipped" and is_evaluators(score)
    return is_skipped and bool(_UNSTATED.match(score.explanation or ""))


def standing(score: Score) -> str:
    """Its status, unless that is out of date."""
    return "stale" if score.stale else score.status


def verdict_rank(verdict: str | None) -> int:
    """The key that sorts verdicts worst first. What is no verdict comes last."""
    return WORST_FIRST.index(verdict) if verdict in WORST_FIRST else len(WORST_FIRST)


def worst_verdict(verdicts: Iterable[str]) -> str | None:
    return min(verdicts, key=verdict_rank, default=None)


def conversation_verdict(turns: Iterable[str]) -> str:
    """One score's verdict on a conversation: that of its worst turn that did not pass, or else `pass`."""
    return worst_verdict(verdict for verdict in turns if verdict != "pass") or "pass"


def score_id(run_id: str, name: str, fingerprint: str) -> str:
    return f"{run_id}/{digest([name, fingerprint])}"
