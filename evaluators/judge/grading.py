"""From the model's opinion to a score. The model never gives the number."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from ...model.score import Score
from ...model.wording import brief
from ..verdicts import quoted
from .quotes import is_in
from .reply import MAX_IMPROVEMENTS, Opinion, Quote, criterion_keys
from .transcript import Line


class GradingScheme(NamedTuple):
    threshold: float
    partial_credit: float
    fail_on_critical: bool


def graded(opinion: Opinion, criteria: Sequence[str], scored: Sequence[Line], scheme: GradingScheme) -> Score:
    lines = {line.number: line for line in scored}

    def checked(quotes: list[Quote]) -> list[dict[str, Any]]:
        return [
            {
                "run_id": line.run_id if line else None,
                "step": line.step if line else None,
                "quote": quote.quote,
                "verified": bool(line and is_in(quote.quote, line)),
            }
            for quote in quotes
            for line in [lines.get(quote.step)]
        ]

    ratings, faults, credit = [], [], 0.0
    for criterion, key in zip(criteria, criterion_keys(len(criteria)), strict=True):
        given = opinion.ratings[key]
        evidence = checked(given.evidence)
        cited = [
            lines[quote.step]
            for quote, found in zip(given.evidence, evidence, strict=True)
            if found["verified"]
        ]
        counts_as = given.rating if any(line.is_evidence for line in cited) else "not_met"
        credit += {"met": 1, "partly_met": scheme.partial_credit, "not_met": 0}[counts_as]
        ratings.append(
            {"criterion": criterion, "rating": counts_as, "claimed": given.rating}
            | {"reason": given.reason, "evidence": evidence}
        )
        named = quoted(criterion, 70)  # Short, so that a table's cell still has room for the reason.
        if counts_as != given.rating:
            faults.append(f"{named} was rated {_words(given.rating)} without real evidence")
        elif counts_as != "met":
            where = f" ({cited[0].name})" if cited else ""
            faults.append(f"{named} is {_words(counts_as)}{where}: {brief(given.reason, 400)}")

    value = round(credit / len(criteria), 9)
    critical = opinion.critical_failures
    passes = value >= scheme.threshold and not (critical and scheme.fail_on_critical)
    details: dict[str, Any] = {
        "ratings": ratings,
        "critical_failures": [
            {"kind": failure.kind, "reason": failure.reason, "evidence": checked(failure.evidence)}
            for failure in critical
        ],
        "improvements": opinion.improvements[:MAX_IMPROVEMENTS],
    }
    met = sum(rating["rating"] == "met" for rating in ratings)
    parts = [f"{met} of {len(criteria)} met"]
    parts += [
        f"critical failure, {_words(failure.kind)}: {brief(failure.reason, 400)}" for failure in critical
    ]
    parts += faults
    if wrong := lines.get(opinion.first_wrong_step):
        parts.append(f"it first goes wrong at {wrong.name}")
        details["first_wrong_step"] = {"run_id": wrong.run_id, "step": wrong.step}
        if wrong.run_id == scored[-1].run_id and wrong.step is not None:
            details["step"] = wrong.step
    explanation = "; ".join(part.rstrip(".") for part in dict.fromkeys(parts))
    return Score(status="pass" if passes else "fail", value=value, explanation=explanation, details=details)


def majority(scores: Sequence[Score]) -> Score:
    """The score that the samples vote for.

    A pass needs more than half of all samples. The winners' median speaks for them.
    """
    if len(scores) == 1:
        return scores[0]
    votes = {
        status: [score for score in scores if score.status == status] for status in ("pass", "fail", "error")
    }
    passes, fails = len(votes["pass"]), len(votes["fail"])
    status = "pass" if 2 * passes > len(scores) else "fail" if 2 * fails >= len(scores) else "error"
    winners = sorted(votes[status], key=lambda score: score.value or 0)
    chosen = winners[(len(winners) - 1) // 2]
    chosen.details["votes"] = {name: len(voters) for name, voters in votes.items()}
    chosen.explanation = f"{chosen.explanation} ({passes} of {len(scores)} samples pass, {fails} fail)"
    return chosen


def _words(name: str) -> str:
    return brief(name.replace("_", " "), 40)
