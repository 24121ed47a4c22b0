"""Scores taken off their runs, as after an evaluator was renamed or dropped. Their records stay."""

from datetime import UTC, datetime

from ..model.batches import batches
from ..model.errors import BadInput
from ..model.run import Run, score_record
from ..model.score import Score, ScoreRecord
from ..project.project import Project
from ..store.conditions import AllOf, Exists
from ..store.fields import Field

_BATCH = 200
_RETIRED = "@retired"


def retirement(run: Run, name: str) -> ScoreRecord:
    now = datetime.now(UTC)
    # A score that came with the evidence has its sender's time, and the newest record wins.
    at = max(now, run.scores[name].scored_at or now)
    return score_record(
        run,
        name,
        Score(
            status="skipped",
            kind="retirement",
            evaluator=_RETIRED,
            fingerprint=_RETIRED,
            scored_at=at,
            quoted_runs=[],
        ),
    )


def retire_score(project: Project, name: str, where: str | None = None) -> int:
    """Takes the score of this name off the matching runs, and gives how many had it.

    It then decides no verdict, rate or finding. `reevaluate` with the same evaluator shows it again.
    """
    store, retired, labels = project.store, 0, 0
    having = AllOf((store.parse(where), Exists(Field("status", "keyword", score=name))))
    for ids in batches(store.run_ids(having), _BATCH):
        builds = store.read_builds(ids, content=True).values()
        scored = [(build, run) for build in builds if (run := build.run) and name in run.scores]
        own = [(build, run) for build, run in scored if run.scores[name].kind != "label"]
        if own:
            project.add_scores([retirement(run, name) for _, run in own], [build for build, _ in own])
        retired, labels = retired + len(own), labels + len(scored) - len(own)
    store.refresh_runs()
    if labels and not retired:
        raise BadInput(f"{name!r} is a label of people's; `spanjudge label ID --remove` removes one")
    if not retired:
        raise BadInput(f"no matching run has a score {name!r}")
    return retired
