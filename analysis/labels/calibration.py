"""How far a score agrees with people's verdicts."""

from collections import Counter
from math import comb

from pydantic import BaseModel

from ...model import statistics
from ...model.errors import BadInput
from ...model.run import Run, labels_of
from ...model.score import Score
from ...model.statistics import PassCount, Prediction
from ...model.validation import choices
from ...project.project import Project
from ...scoring.labels import DEFAULT_NAME, decided


class Confusion(BaseModel):
    """Runs counted by the score's verdict and the reference's.

    A false pass is a run that the score passes and the reference fails.
    """

    true_pass: int
    false_pass: int
    false_fail: int
    true_fail: int


class Disagreement(BaseModel):
    run_id: str
    case_id: str | None
    score: str
    against: str
    explanation: str | None
    note: str | None  # The reference's explanation.


class RateEstimate(BaseModel):
    pass_rate: float
    interval: tuple[float, float]


class PeopleAgreement(BaseModel):
    """Over the runs that at least two people labelled."""

    runs: int
    agreement: float  # The chance that two of a run's labels agree.
    kappa: float | None  # Fleiss's.


class Calibration(BaseModel):
    score: str
    against: str
    runs: int  # In which the score passed or failed.
    labelled: int  # Of those, the ones in which the reference did too.
    left_out: int  # Runs in which the score is an error, skipped or stale.
    confusion: Confusion
    agreement: float
    kappa: float | None
    disagreements: list[Disagreement]
    uncorrected: RateEstimate
    labels_alone: RateEstimate
    corrected: RateEstimate
    between_people: PeopleAgreement | None = None


def calibrate(project: Project, score: str, against: str, *, where: str | None = None) -> Calibration:
    """Compares a score with a reference, such as people's labels, and corrects its pass rate.

    The correction holds if, under each verdict, the labelled runs were picked at random.
    """
    if score == against:
        raise BadInput(f"{score!r} cannot be calibrated against itself")
    predictions, disagreements, left_out = [], [], 0
    names: set[str] = set()
    votes: list[PassCount] = []
    for run in project.store.find_runs(project.store.parse(where)):
        names.update(run.scores)
        if len(cast := [v for v in map(decided, labels_of(run, against)) if v is not None]) > 1:
            votes.append(PassCount(sum(cast), len(cast)))
        predicted, truth = decided(run.scores.get(score)), decided(run.scores.get(against))
        if predicted is None:
            left_out += score in run.scores
            continue
        predictions.append(Prediction(run.case_id or run.conversation_id or run.id, predicted, truth))
        if truth is not None and truth != predicted:
            disagreements.append(_disagreement(run, run.scores[score], run.scores[against]))
    for name in (score, against):
        if name not in names:
            advice = f"; {choices(name, names)}" if names else ""
            if name == DEFAULT_NAME:
                advice = "; label some with `spanjudge label ID pass|fail`"
            raise BadInput(f"no run {'that matches ' if where else ''}has a score {name!r}{advice}")
    labelled = [run for run in predictions if run.truth is not None]
    if not labelled:
        raise BadInput(f"no run has a current pass or fail for both {score!r} and {against!r}")
    cells = Counter((run.predicted, run.truth) for run in labelled)
    confusion = Confusion(
        true_pass=cells[True, True],
        false_pass=cells[True, False],
        false_fail=cells[False, True],
        true_fail=cells[False, False],
    )
    corrected = statistics.corrected_rate(predictions)
    return Calibration(
        score=score,
        against=against,
        runs=len(predictions),
        labelled=len(labelled),
        left_out=left_out,
        confusion=confusion,
        agreement=1 - len(disagreements) / len(labelled),
        kappa=statistics.kappa(**confusion.model_dump()),
        disagreements=sorted(
            disagreements, key=lambda found: (found.score, found.case_id or "", found.run_id)
        ),
        uncorrected=_rate([(run.case, run.predicted) for run in predictions]),
        labels_alone=_rate([(run.case, bool(run.truth)) for run in labelled]),
        corrected=RateEstimate(pass_rate=corrected.value, interval=corrected.interval),
        between_people=_between_people(votes) if votes else None,
    )


def _between_people(votes: list[PassCount]) -> PeopleAgreement:
    alike = sum((comb(yes, 2) + comb(cast - yes, 2)) / comb(cast, 2) for yes, cast in votes) / len(votes)
    passing = sum(run.rate for run in votes) / len(votes)
    by_chance = passing**2 + (1 - passing) ** 2
    kappa = (alike - by_chance) / (1 - by_chance) if by_chance < 1 else None
    return PeopleAgreement(runs=len(votes), agreement=alike, kappa=kappa)


def _disagreement(run: Run, score: Score, against: Score) -> Disagreement:
    return Disagreement(
        run_id=run.id,
        case_id=run.case_id,
        score=score.status,
        against=against.status,
        explanation=score.explanation,
        note=against.explanation,
    )


def _rate(verdicts: list[tuple[object, bool]]) -> RateEstimate:
    passes = Counter(case for case, passed in verdicts if passed)
    trials = Counter(case for case, _ in verdicts)
    estimate = statistics.pass_rate([PassCount(passes[case], count) for case, count in trials.items()])
    return RateEstimate(pass_rate=estimate.value, interval=estimate.interval)
