"""People's verdicts."""

import re
from datetime import UTC, datetime

from ..model.errors import BadInput
from ..model.run import Run, score_record
from ..model.score import LABEL, SCORE_NAME, Score
from ..model.staleness import Basis, stamp
from ..project.project import Project

DEFAULT_NAME = "human"


def label_run(
    project: Project,
    run_id: str,
    passed: bool,
    *,
    name: str = DEFAULT_NAME,
    note: str | None = None,
    by: str | None = None,
) -> Run:
    """A later label of the same name replaces this one. Gives the run as it now is."""
    if not re.fullmatch(SCORE_NAME, name):
        raise BadInput(f"a label's name must be 1 to 64 of the characters a-z, 0-9, _ and -, not {name!r}")
    run = project.store.get_run(run_id)
    if name in run.scores and run.scores[name].evaluator != LABEL:
        raise BadInput(f"the run has a score {name!r} that is no label; give the label another name")
    score = Score(
        status="pass" if passed else "fail",
        value=float(passed),
        explanation=note or None,
        details={"by": by} if by else {},
        evaluator=LABEL,
        judged=stamp(run, Basis.CONDUCT),
        scored_at=datetime.now(UTC),
    )
    project.add_scores([score_record(run, name, score)])
    return project.store.get_run(run.id)
