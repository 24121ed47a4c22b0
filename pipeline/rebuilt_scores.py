"""The scores that a run shows once it is built again.

A new version may read the same evidence better. An evaluator's verdict on the old reading is then stale, or a
call that was missed would go on passing. A person judged what happened, so their label stays.
"""

from collections.abc import Callable, Iterable

from ..model.evidence import Evidence
from ..model.run import Run
from ..model.score import Score, ScoreRecord
from ..model.staleness import Basis, Stamps, basis_of, newest_scores, stamp, tied_to, with_stamp_shown


def rebuilt_scores(
    records: Iterable[ScoreRecord],
    run: Run,
    evidence: Evidence,
    before: Run | None,
    reread: Callable[[Run], Run | None],
) -> dict[str, Score]:
    """`reread` gives the run that this version makes of just the evidence which `before` had."""
    now, then = Stamps(run), before and Stamps(before)

    def renewed(score: Score) -> str | None:
        judged, basis = score.judged, basis_of(score)
        if judged is None or (score.kind == "label" and judged == tied_to(judged, evidence)):
            return judged and now.of(basis)
        if not before or not then or not then.hold(judged):
            return judged
        if score.kind == "label" and then.of(basis) != now.of(basis):
            again = reread(before)
            return now.of(basis) if again and now.hold(stamp(again, Basis.CONDUCT)) else then.of(basis)
        return then.of(basis)

    shown = {}
    for name, score in newest_scores(with_stamp_shown(r, before) if before else r for r in records).items():
        judged = renewed(score)
        shown[name] = score.model_copy(update={"judged": judged, "stale": not now.hold(judged)})
    return shown
