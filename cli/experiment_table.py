"""An experiment at a glance: cases by agents, and why each failure failed."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ..model.conversation import conversations_of, simulation_of, user_failure
from ..model.divergence import divergence_of
from ..model.run import Run
from ..model.score import Score, standing, verdict_rank
from . import figures
from .output import one_line
from .run_table import SHORT_ID

_CASES_SHOWN = 40
_PROBLEMS_SHOWN = 12


def experiment_table(runs: Sequence[Run], agents: Sequence[str]) -> Group:
    trials: defaultdict[tuple[str, str | None], Counter[str]] = defaultdict(Counter)
    for conversation in conversations_of(runs):
        first = conversation.turns[0]
        trials[first.case_id or "", first.agent][conversation.verdict] += 1
    rows = {
        case: [trials[case, agent] for agent in agents]
        for case in dict.fromkeys(run.case_id or "" for run in runs)
    }
    shown = list(rows)
    if len(rows) > _CASES_SHOWN:
        shown = [case for case, cells in rows.items() if any(cell.keys() - {"pass", "ok"} for cell in cells)]
        del shown[_CASES_SHOWN:]
    table = Table(box=None, pad_edge=False, header_style="bold")
    for heading in ("case", *agents):
        table.add_column(Text(one_line(heading, 40)), overflow="fold")
    for case in shown:
        table.add_row(one_line(case, 60), *map(_cell, rows[case]))
    parts: list[RenderableType] = [table] if shown else []
    if hidden := len(rows) - len(shown):
        parts.append(Text(f"{hidden:,} {'more ' * bool(shown)}cases are not shown.", "dim"))
    return Group(*parts, *_problems(runs))


def _cell(verdicts: Counter[str]) -> Text:
    if verdicts.total() <= 1:
        return figures.status(next(iter(verdicts), figures.UNKNOWN))
    named = sorted(verdicts, key=verdict_rank)
    return Text(", ").join(Text(f"{verdicts[name]} {name}", figures.STYLES.get(name, "")) for name in named)


def _is_bad(score: Score) -> bool:
    return standing(score) in ("fail", "error")


def _remarks(run: Run) -> dict[str, str]:
    """What went wrong in it, besides its scores."""
    if cause := user_failure(run):
        return {"error": cause}
    remarks = {} if run.status == "ok" else {str(run.status): run.error or ""}
    if divergence := divergence_of(run):
        remarks["diverged"] = str(divergence)
    if (simulation := simulation_of(run)) and simulation.off_script:
        remarks["off script"] = simulation.off_script
    return remarks


def _problems(runs: Sequence[Run]) -> list[RenderableType]:
    bad = [run for run in runs if _remarks(run) or any(map(_is_bad, run.scores.values()))]
    parts: list[RenderableType] = []
    for run in bad[:_PROBLEMS_SHOWN]:
        turn = "" if run.turn is None else f", turn {run.turn}"
        heading = f"\n{one_line(run.case_id or '', 60)} on {one_line(run.agent or '', 40)}{turn}"
        reasons = Table.grid(padding=(0, 0, 0, 2), pad_edge=True)
        reasons.add_column(no_wrap=True)
        reasons.add_column(overflow="fold")
        for word, remark in _remarks(run).items():
            reasons.add_row(figures.status(word), one_line(remark, 300))
        for name, score in run.scores.items():
            if run.status == "ok" and _is_bad(score) and not user_failure(run):
                label = Text.assemble(one_line(name, 40), " ", figures.verdict(score))
                reasons.add_row(label, one_line(score.explanation or "", 300))
        parts += (Text.assemble((heading, "bold"), (f"  run {run.id[:SHORT_ID]}", "dim")), reasons)
    if len(bad) > _PROBLEMS_SHOWN:
        parts.append(Text(f"\n{len(bad) - _PROBLEMS_SHOWN:,} more runs did not pass.", "dim"))
    return parts
