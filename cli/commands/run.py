"""`spanjudge run`."""

from pathlib import Path
from typing import Annotated

import typer

from ..gate_options import (
    AllowOption,
    BaselineOption,
    FailUnderOption,
    JunitOption,
    MarkdownOption,
    MaxRiseOption,
    RegressionOption,
    SaveBaselineOption,
)
from ..options import ConfigOption, JsonOption, OtlpPortOption, StoreOption


def run(
    suite_file: Annotated[Path, typer.Argument(metavar="SUITE.yaml", help="Agents, cases and evaluators.")],
    agent: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Only this agent. May be repeated.")
    ] = None,
    model: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="One of an agent's models. May be repeated. Default: its first."),
    ] = None,
    each_model: Annotated[
        bool, typer.Option("--each-model", help="Run every model that an agent lists.")
    ] = False,
    trials: Annotated[
        int | None,
        typer.Option(
            metavar="K", min=1, max=10_000, help="How often to play each case. Default: the suite's, or 1."
        ),
    ] = None,
    concurrency: Annotated[
        int | None,
        typer.Option(metavar="N", min=1, max=1000, help="Agent calls at once. Default: the suite's, or 4."),
    ] = None,
    experiment: Annotated[
        str | None, typer.Option(metavar="NAME", help="The experiment's name. Default: the suite's.")
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Finish the experiment's latest launch, if it was cut short.")
    ] = False,
    fail_under: FailUnderOption = None,
    baseline: BaselineOption = None,
    fail_on_regression: RegressionOption = False,
    max_rise: MaxRiseOption = None,
    allow: AllowOption = None,
    save_baseline: SaveBaselineOption = None,
    junit: JunitOption = None,
    markdown: MarkdownOption = None,
    otlp_port: OtlpPortOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Run agents on a suite's cases, merge what each returns with its spans, and judge the runs."""
    from ...analysis.experiments.results import load_baseline
    from ...experiments.experiment import Options
    from ...project.launches import find_launch
    from ...project.project import open_project
    from ...project.suite import load_suite
    from ..concluding import Conclusion, gate_from_flags
    from ..experiments import launch, next_steps, show_experiment, warn_before_launch
    from ..output import note

    options = Options(
        name=experiment,
        agents=agent or (),
        models=model or (),
        each_model=each_model,
        trials=trials,
        concurrency=concurrency,
        resume=resume,
        otlp_port=otlp_port,
        owns_process=True,
    )
    with open_project(store, config) as project:
        suite, earlier = load_suite(suite_file, project.settings), None
        if baseline is not None:
            resumed = find_launch(project, experiment or suite.name) if resume else None
            earlier = load_baseline(project, baseline, other_than=resumed.id if resumed else None)
        gate = gate_from_flags(fail_under, earlier, allow, fail_on_regression, max_rise)
        conclusion = Conclusion(as_json, gate, junit, markdown, save_baseline)
        warn_before_launch(suite, conclusion.gate)
        launched = launch(project, suite, options)
        show_experiment(project, launched, conclusion)
        if not as_json:
            note(next_steps(project, launched.launch))


def register(app: typer.Typer) -> None:
    app.command()(run)
