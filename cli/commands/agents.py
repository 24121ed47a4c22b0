"""`spanjudge agents`: list and test."""

from typing import Annotated, Any

import typer

from ..groups import group
from ..options import ConfigOption, JsonOption, NoPromptOption, OtlpPortOption, StoreOption, SuiteOption
from ..output import complain, console, note, one_line, print_json


def list_agents(
    suite: SuiteOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List the configured agents. None is imported or called."""
    from rich.table import Table

    from ...project.settings import FILE_NAME, load_settings
    from ...project.suite import agents_of

    entries = agents_of(suite, load_settings(config, store)).entries
    rows = [_summary(name, entry if isinstance(entry, dict) else {}) for name, entry in entries.items()]
    if as_json:
        for row in rows:
            print_json(row)
    elif rows:
        table = Table("name", "type", "display name", "models", "description", box=None, pad_edge=False)
        for row in rows:
            texts = {**row, "models": ", ".join(row["models"])}
            table.add_row(*(one_line(text or "") for text in texts.values()))
        console().print(table)
    else:
        note(f"No agents yet: add `agents` to {FILE_NAME}, which `spanjudge init` writes.")


def _summary(name: str, entry: dict[str, Any]) -> dict[str, Any]:
    def text(key: str) -> str | None:
        return None if entry.get(key) is None else str(entry[key])

    models = entry.get("models")
    return {
        "name": name,
        "type": text("type"),
        "display_name": text("display_name") or name,
        "models": list(map(str, models)) if isinstance(models, list) else [],
        "description": text("description"),
    }


def try_agent(
    name: Annotated[str, typer.Argument(metavar="NAME", help="One of the configured agents.")],
    prompt: Annotated[
        str | None, typer.Option(help="What to ask. Default: to answer OK, and to use no tools.")
    ] = None,
    no_prompt: NoPromptOption = False,
    suite: SuiteOption = None,
    otlp_port: OtlpPortOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Call an agent once, and say whether it answered and its spans arrived."""
    from ...experiments.runner import Runner
    from ...project.project import open_project
    from ...project.suite import agents_of
    from ...service.doctor import TEST_PROMPT, CheckResult, check_agent
    from ..running import stdout_reserved, until_interrupted

    async def check() -> CheckResult:
        entries = agents_of(suite, project.settings)
        if no_prompt:
            return await check_agent(project, None, entries, name)
        async with Runner(project, otlp_port=otlp_port, owns_process=True) as runner:
            return await check_agent(project, runner, entries, name, prompt or TEST_PROMPT)

    with open_project(store, config) as project, stdout_reserved():
        result = until_interrupted(check())
    if as_json:
        print_json(result.model_dump())
    elif result.status != "error":
        print(one_line(f"{name}: {result.message}"))
    if result.status == "error":
        complain(result.message if result.exit_code == 2 else f"{result.subject}: {result.message}")
    raise typer.Exit(result.exit_code)


def register(app: typer.Typer) -> None:
    agents = group(app, "agents", "List and test the configured agents.")
    agents.command("list")(list_agents)
    agents.command("test")(try_agent)
