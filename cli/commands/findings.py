"""`spanjudge findings`: the recurring problems, and what to do with each."""

from typing import TYPE_CHECKING, Annotated

import typer

from ..groups import group
from ..options import (
    AppendOption,
    CasesOutputOption,
    ConfigOption,
    FromStepOption,
    JsonOption,
    RecordToolsOption,
    StoreOption,
    WhereOption,
)
from ..output import console, note, one_line, print_json

if TYPE_CHECKING:
    from ...project.findings import State

FindingId = Annotated[str, typer.Argument(metavar="ID", help="A finding's id, or the start of one.")]

_SHOWN = 30
_OF_LAUNCHES = " For those of a launch, add --where experiment:NAME."


def list_(
    where: WhereOption = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help=f"Default: {_SHOWN}, and all with --json.")
    ] = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Group what has gone wrong into findings, and list them: the open ones first, by harm and reach."""
    from ...findings.updating import update_findings
    from ...findings.views import list_findings
    from ...project.project import open_project
    from ..finding_tables import findings_table

    limit = limit or (None if as_json else _SHOWN)
    with open_project(store, config) as project:
        project.store.parse(where)
        update_findings(project)
        findings = list_findings(project.store, where, limit=limit and limit + 1)
    if as_json:
        for finding in findings[:limit]:
            print_json(finding.model_dump(mode="json", exclude={"examples"}))
    elif findings:
        console().print(findings_table(findings[:limit]))
        more = "There are more: raise --limit. " if limit and len(findings) > limit else ""
        note(f"{more}`spanjudge findings show {findings[0].id}` shows examples.")
    else:
        runs, launches = ("matching", "") if where else ("production", _OF_LAUNCHES)
        note(f"No findings among the {runs} runs in {project.store.name}.{launches}")


def show(
    finding_id: FindingId,
    where: WhereOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Show a finding, with where it is concentrated and a few examples."""
    from ...findings.updating import Updater
    from ...findings.views import get_finding
    from ...project.project import open_project
    from ..finding_tables import show_finding

    with open_project(store, config) as project:
        Updater(project).catch_up()
        finding = get_finding(project.store, finding_id, where)
    if as_json:
        print_json(finding.model_dump(mode="json"))
    else:
        show_finding(finding)


def resolve(
    finding_id: FindingId, as_json: JsonOption = False, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """Mark a finding as fixed. It opens again if a later run has the same problem."""
    _set(finding_id, "resolved", as_json, store, config)


def ignore(
    finding_id: FindingId, as_json: JsonOption = False, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """Say that a finding is no problem: it is listed last, and never alerts."""
    _set(finding_id, "ignored", as_json, store, config)


def reopen(
    finding_id: FindingId, as_json: JsonOption = False, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """Undo `resolve` or `ignore`."""
    _set(finding_id, "open", as_json, store, config)


def _set(finding_id: str, state: "State", as_json: bool, store: StoreOption, config: ConfigOption) -> None:
    from ...findings.views import set_state
    from ...project.project import open_project

    with open_project(store, config) as project:
        record = set_state(project, finding_id, state)
    if as_json:
        print_json(record.model_dump(mode="json", include={"id", "title", "state", "resolved_at"}))
    else:
        print(f"Finding {record.id} is now {state}: {one_line(record.title)}")


def cases(
    finding_id: FindingId,
    where: WhereOption = None,
    limit: Annotated[int, typer.Option(metavar="N", min=1, help="At most this many cases.")] = 5,
    output: CasesOutputOption = None,
    append: AppendOption = False,
    record_tools: RecordToolsOption = False,
    from_step: FromStepOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Turn a finding into a few varied regression cases. Prints YAML."""
    from ...experiments.cases_from_runs import made_from_finding
    from ...findings.updating import Updater
    from ...project.project import open_project
    from ..case_output import check_output, output_cases, step_named

    check_output(output, append=append)
    with open_project(store, config) as project:
        Updater(project).catch_up()
        made = made_from_finding(project, finding_id, where, limit, record_tools, step_named(from_step))
    output_cases(made, project.store.name, output, append=append, as_json=as_json)
    if len(made.cases) < limit and not made.left_out:
        from ...model.wording import counted

        note(f"The finding's runs give only {counted(len(made.cases), 'case')}.")


def register(app: typer.Typer) -> None:
    commands = group(app, "findings", "What goes wrong, how often, and since when.")
    commands.command("list")(list_)
    for command in (show, resolve, ignore, reopen, cases):
        commands.command()(command)
