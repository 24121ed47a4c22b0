"""How well a judge agrees with people, and what tuning did for that."""

from collections.abc import Iterator

from ...model.wording import brief, cost
from ...scoring.tuning import Tuning
from ..experiments.phrases import interval_text, percent, points_text
from ..labels.calibration import Calibration
from .blocks import Block, Heading, Table

_DISAGREEMENTS_SHOWN = 30


def calibration_blocks(found: Calibration) -> Iterator[Block]:
    score, against, cells = brief(found.score, 40), brief(found.against, 40), found.confusion
    matrix = [
        [f"{score} pass", f"{cells.true_pass:,} true passes", f"{cells.false_pass:,} false passes"],
        [f"{score} fail", f"{cells.false_fail:,} false fails", f"{cells.true_fail:,} true fails"],
    ]
    yield Table(["", f"{against} pass", f"{against} fail"], matrix)
    agreement = f"{percent(found.agreement)} of {found.labelled:,} runs"
    yield f"They agree on {agreement}. Kappa is {_kappa(found.kappa)}."
    if found.left_out:
        yield f"Left out: {found.left_out:,} runs in which {score} is an error, skipped or stale."
    if people := found.between_people:
        yield (
            f"People agree with each other on {percent(people.agreement)} of the {people.runs:,} runs that "
            f"several of them labelled. Their kappa is {_kappa(people.kappa)}."
        )
    rates = [
        [name, runs, percent(rate.pass_rate), interval_text(rate.interval)]
        for name, runs, rate in (
            (f"by {score}", found.runs, found.uncorrected),
            (f"by {against}", found.labelled, found.labels_alone),
            ("corrected", found.runs, found.corrected),
        )
    ]
    yield Table(["pass rate", "runs", "", "95% interval"], rates)
    if count := len(found.disagreements):
        more = f", the first {_DISAGREEMENTS_SHOWN}; --json lists them all" * (count > _DISAGREEMENTS_SHOWN)
        yield Heading(f"Disagreements ({count:,}{more})")
        rows = [
            [one.run_id[:12], brief(one.case_id or "-", 40), one.score, one.against, why]
            for one in found.disagreements[:_DISAGREEMENTS_SHOWN]
            for why in [[brief(text, 240) for text in (one.explanation, one.note) if text]]
        ]
        yield Table(["run", "case", score, against, "why"], rows)


def _kappa(kappa: float | None) -> str:
    return "undefined" if kappa is None else f"{kappa:.2f}"


def tuning_blocks(found: Tuning) -> Iterator[Block]:
    if found.before and found.after:
        yield f"Learnt from {found.learnt_from:,} runs, and measured on {found.held_back:,} of other cases."
        rows = [
            [
                name,
                percent(s.agreement),
                interval_text(s.interval),
                s.false_passes,
                s.false_fails,
                s.undecided,
            ]
            for name, s in (("before", found.before), ("after", found.after))
        ]
        yield Table(["", "agreement", "95% interval", "false passes", "false fails", "undecided"], rows)
        change = points_text(found.difference, found.interval)
        yield f"The change is {change}. It cost {cost(found.usage.cost_usd)}."
    yield brief(found.message, 1000)
