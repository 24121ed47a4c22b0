"""From the model's opinion to a score. The model never gives the number."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from ...model.score import Score
from ...model.wording import brief
from ..verdicts import quoted
from .prompt import Material
from .quotes import is_in
from .reply import MAX_IMPROVEMENTS, PARTIES, Opinion, Quote, criterion_keys
from .rubrics import Rubric
from .transcript import Line


class GradingScheme(NamedTuple):
    threshold: float | None  # None: every criterion must be met.
    partial_credit: float
    fail_on_critical: bool
    allows_unmet: bool  # Whether other criteria can outweigh one that is not met.


def _checked(quotes: Sequence[Quote], lines: Mapping[int | None, Line]) -> list[dict[str, Any]]:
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


def _listed(
    opinion: Opinion, rubric: Rubric, material: Material, lines: Mapping[int | None, Line]
) -> tuple[list[dict[str, Any]], list[str]]:
    """The claims or rules that the judge listed, and in words those of them that are real and are faults."""
    if rubric.lists == "unsupported_claims":
        claims = [_checked([one], lines)[0] | {"reason": one.reason} for one in opinion.unsupported_claims]
        return claims, [f"unsupported: {quoted(claim['quote'])}" for claim in claims if claim["verified"]]
    sources = [line for line in material.background if line.label != "example"]
    rules = [
        one.model_dump()
        | {
            "verified": any(is_in(one.rule, line) for line in sources),
            "evidence": _checked(one.evidence, lines),
        }
        for one in (opinion.rules if rubric.lists else ())
    ]
    return rules, [
        f"broken: {quoted(rule['rule'])}" for rule in rules if rule["verified"] and not rule["kept"]
    ]


def graded(opinion: Opinion, rubric: Rubric, material: Material, scheme: GradingScheme) -> Score:
    criteria, scored = rubric.criteria, material.scored
    lines = {line.number: line for line in scored}
    listed, listed_faults = _listed(opinion, rubric, material, lines)
    ratings: list[dict[str, Any]] = []
    faults, credit = [], 0.0
    for criterion, key in zip(criteria, criterion_keys(len(criteria)), strict=True):
        given = opinion.ratings[key]
        evidence = _checked(given.evidence, lines)
        cited = [
            lines[quote.step]
            for quote, found in zip(given.evidence, evidence, strict=True)
            if found["verified"]
        ]
        is_shown = any(line.is_evidence or (line.is_users and rubric.about == "user") for line in cited)
        counts_as = given.rating if is_shown else "not_met"
        if counts_as == "met" and listed_faults and not ratings:  # The first criterion is about the list.
            counts_as = "not_met"
        credit += {"met": 1, "partly_met": scheme.partial_credit, "not_met": 0}[counts_as]
        ratings.append(
            {"criterion": criterion, "rating": counts_as, "claimed": given.rating}
            | {"reason": given.reason, "evidence": evidence}
        )
        named = quoted(criterion, 70)  # Short, so that a table's cell still has room for the reason.
        if counts_as != given.rating and not is_shown:
            faults.append(f"{named} was rated {_words(given.rating)} without real evidence")
        elif counts_as != "met":
            where = f" ({cited[0].name})" if cited else ""
            faults.append(f"{named} is {_words(counts_as)}{where}: {brief(given.reason, 400)}")

    value = round(credit / len(criteria), 9)
    critical = opinion.critical_failures
    met = sum(rating["rating"] == "met" for rating in ratings)
    is_enough = met == len(criteria) if scheme.threshold is None else value >= scheme.threshold
    is_enough &= scheme.allows_unmet or all(rating["rating"] != "not_met" for rating in ratings)
    passes = is_enough and not (critical and scheme.fail_on_critical)
    details: dict[str, Any] = {
        "ratings": ratings,
        "critical_failures": [
            {"kind": failure.kind, "reason": failure.reason, "evidence": _checked(failure.evidence, lines)}
            for failure in critical
        ],
        "improvements": opinion.improvements[:MAX_IMPROVEMENTS],
    }
    if rubric.lists:
        details[rubric.lists] = listed
    parts = [f"{met} of {len(criteria)} met"]
    parts += [
        f"critical failure, {_words(failure.kind)}: {brief(failure.reason, 400)}" for failure in critical
    ]
    parts += listed_faults + faults
    if opinion.at_fault in PARTIES and (faults or critical):
        details["at_fault"] = opinion.at_fault
        parts += [f"the fault is the {opinion.at_fault}'s"] * (opinion.at_fault != "agent")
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
