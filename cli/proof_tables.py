"""A proof, and a search for a fix, in the terminal."""

import shlex
from collections.abc import Iterator

from ..analysis.tables.blocks import Block, Heading, Table, Tone, Words
from ..experiments.proving.proof import Counts, Fix, Proof, Verdict
from ..model.wording import cost, counted, duration
from .output import printable
from .report_tables import show

_TONES: dict[Verdict, Tone] = {
    "fixed": "good",
    "not fixed": "bad",
    "broke others": "bad",
    "cannot tell": "warn",
}


def show_outcome(outcome: Proof | Fix, agent: str) -> None:
    verdict = Words(outcome.verdict.capitalize(), _TONES[outcome.verdict])
    show([f"Finding {outcome.finding}: {outcome.title}", Heading(verdict), outcome.reason])
    if isinstance(outcome, Proof):
        show(_details(outcome, agent), continuing=True)
    for number, attempt in enumerate(outcome.attempts if isinstance(outcome, Fix) else (), 1):
        proof = attempt.proof
        result = attempt.problem if proof is None else f"{proof.verdict}: {proof.reason}"
        show([Heading(f"Proposal {number}"), attempt.why], continuing=True)
        print(printable(attempt.diff))
        show([result or "", *(() if proof is None else _details(proof, agent))])
    if outcome.spent_usd:
        show([f"It cost {cost(outcome.spent_usd)}."])


def _details(proof: Proof, agent: str) -> Iterator[Block]:
    if not (proof.baseline and proof.candidate):
        return
    yield Table(
        ("", "agent", "shows the fault", "healthy runs pass", "cost", "latency"),
        [
            (
                role,
                side.agent,
                _share(side.finding.failed, side.finding),
                _share(side.healthy.passed, side.healthy),
                cost(side.cost_usd),
                duration(side.latency_ms),
            )
            for role, side in (("baseline", proof.baseline), ("candidate", proof.candidate))
        ],
    )
    if proof.examples:
        yield Table(("run", "the candidate"), [(one.run_id[:8], one.said) for one in proof.examples])
    cases = f"{counted(proof.cases, 'case')} of the finding and {proof.healthy_cases} healthy"
    yield Heading(f"{cases}, {counted(proof.trials, 'trial')} each, judged by {', '.join(proof.judged_by)}.")
    yield f"`spanjudge runs list --where experiment_id:{proof.experiment_id}` lists the replays."
    if proof.suite:
        yield f"For CI: spanjudge run {shlex.quote(proof.suite)} --agent {shlex.quote(agent)} --fail-under 1"


def _share(part: int, counts: Counts) -> str:
    return f"{part} of {counts.passed + counts.failed}" + f", {counts.unknown} unknown" * bool(counts.unknown)
