"""`spanjudge findings prove` and `fix`: from a finding to a verified change."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..groups import group
from ..options import ConfigOption, JsonOption, StoreOption, WhereOption
from ..output import print_json
from .findings import FindingId

if TYPE_CHECKING:
    from ...experiments.proving.proof import Fix, Proof

Agent = Annotated[str, typer.Option(metavar="NAME", help="An agent of the settings, or of --suite.")]
Suite = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Use this suite's agents, stubs and evaluators.")
]
Cases = Annotated[
    int, typer.Option(metavar="N", min=1, max=50, help="Runs of the finding, and as many healthy ones.")
]
Trials = Annotated[int, typer.Option(metavar="N", min=1, max=100, help="Plays of each case.")]
MaxCost = Annotated[float, typer.Option(metavar="USD", help="No trial starts once this is spent.")]
MaxCalls = Annotated[int, typer.Option(metavar="N", min=1, help="Likewise, and for a model with no price.")]
Save = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Write the cases and checks as a suite, for CI.")
]


def prove(
    finding_id: FindingId,
    agent: Agent,
    baseline: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="The agent as it was. Default: --agent, with the recorded prompt."),
    ] = None,
    where: WhereOption = None,
    suite: Suite = None,
    cases: Cases = 5,
    trials: Trials = 3,
    max_cost: MaxCost = 5,
    max_model_calls: MaxCalls = 1000,
    save: Save = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Replay a finding's runs and healthy ones on an agent, with no real tool. Exits with 1 unless fixed."""
    from ...experiments.proving import proving

    sizes = {"cases": cases, "trials": trials, "max_cost_usd": max_cost, "max_model_calls": max_model_calls}
    order = {"finding": finding_id, "agent": agent, "where": where, "suite": suite, "save": save}
    _carry_out(proving.prove, order | sizes | {"baseline": baseline}, as_json, store, config)


def fix(
    finding_id: FindingId,
    agent: Agent,
    attempts: Annotated[
        int, typer.Option(metavar="N", min=1, max=20, help="At most this many proposals.")
    ] = 3,
    where: WhereOption = None,
    suite: Suite = None,
    cases: Cases = 5,
    trials: Trials = 3,
    max_cost: MaxCost = 5,
    max_model_calls: MaxCalls = 1000,
    save: Save = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Have the judge's model propose a change to the prompt, and prove it. It edits no file."""
    from ...experiments.proving import fixing

    limits = {"max_cost_usd": max_cost, "max_model_calls": max_model_calls, "attempts": attempts}
    order = {"finding": finding_id, "agent": agent, "cases": cases, "trials": trials}
    _carry_out(
        fixing.fix, order | limits | {"where": where, "suite": suite, "save": save}, as_json, store, config
    )


def _carry_out(
    work: Any, order: dict[str, Any], as_json: bool, store: StoreOption, config: ConfigOption
) -> None:
    from ...experiments.proving.bench import Order
    from ...model.validation import validated
    from ...project.project import open_project
    from ..concluding import GATE_FAILED
    from ..progress import progress
    from ..proof_tables import show_outcome
    from ..running import stdout_reserved, until_interrupted

    checked = validated(Order, order)
    with open_project(store, config) as project, stdout_reserved(), progress("Replaying") as advance:
        outcome: Proof | Fix = until_interrupted(work(project, checked, advance, owns_process=True))
    if as_json:
        print_json(outcome.model_dump(mode="json"))
    else:
        show_outcome(outcome, checked.agent)
    if not outcome:
        raise typer.Exit(GATE_FAILED)


def register(app: typer.Typer) -> None:
    commands = group(app, "findings", "What goes wrong, how often, and since when.")
    for command in (prove, fix):
        commands.command()(command)
