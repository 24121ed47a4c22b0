"""`spanjudge ask`."""

import sys
from typing import Annotated

import typer

from ..options import ConfigOption, JsonOption, OtlpPortOption, StoreOption, SuiteOption
from ..output import complain, print_json


def ask(
    name: Annotated[str, typer.Argument(metavar="NAME", help="One of the configured agents.")],
    prompt: Annotated[
        str, typer.Argument(metavar="PROMPT", help="What to ask. Give - to read it from stdin.")
    ],
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="One of the agent's models. Default: its first.")
    ] = None,
    suite: SuiteOption = None,
    otlp_port: OtlpPortOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Run one prompt on an agent and store the run. Its text streams to stdout, and its steps to stderr."""
    from ...experiments import asking
    from ...experiments.runner import Listener, Runner
    from ...model.errors import Unreachable
    from ...model.run import Run
    from ...project.project import open_project
    from ...project.suite import agents_of
    from ..live_run import LiveRun
    from ..running import stdout_reserved, until_interrupted

    text = sys.stdin.buffer.read().decode("utf-8-sig", "replace").rstrip("\r\n") if prompt == "-" else prompt

    async def play(listener: Listener) -> list[Run]:
        entries = agents_of(suite, project.settings)
        async with Runner(project, otlp_port=otlp_port, owns_process=True) as runner:
            return await asking.ask(project, runner, entries.agent(name, model), text, listener=listener)

    with open_project(store, config) as project, stdout_reserved() as stdout:
        live = LiveRun(stdout)
        (run,) = until_interrupted(
            play(Listener() if as_json else Listener(on_text=live.text, on_step=live.step))
        )
        if not as_json:
            live.finish(run)
    if as_json:
        print_json(run.model_dump(mode="json"))
    if run.status != "ok":
        complain(f"agent {name}: {run.error} (run {run.id})")
        raise typer.Exit(Unreachable.exit_code)


def register(app: typer.Typer) -> None:
    app.command()(ask)
