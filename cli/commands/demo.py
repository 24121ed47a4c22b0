"""`spanjudge demo`."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..options import ConfigOption, JsonOption, StoreOption
from ..output import console, note
from .serve import GrpcPortOption, HttpPortOption, WebPortOption

if TYPE_CHECKING:
    from ...model.run import Run
    from ...project.project import Project


def demo(
    no_serve: Annotated[bool, typer.Option("--no-serve", help="End after the experiment.")] = False,
    grpc_port: GrpcPortOption = None,
    http_port: HttpPortOption = None,
    web_port: WebPortOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Judge two versions of a bundled agent, with no key and no network. Then serve."""
    from ...experiments.experiment import Options
    from ...project.project import open_project
    from ...project.suite import load_suite
    from ...service import demo as bundled
    from ..concluding import Conclusion
    from ..experiments import launch, show_experiment
    from ..serving import apply_flags, serve_until_stopped

    os.environ["SPANJUDGE_DEMO_PYTHON"] = sys.executable
    with open_project(store, config) as project:
        apply_flags(project, {"grpc_port": grpc_port, "http_port": http_port, "web_port": web_port})
        suite = load_suite(Path(bundled.__file__).with_name("suite.yaml"), project.settings)
        note(f"Running two versions of a shop's support agent on {len(suite.cases)} cases.\n")
        result = launch(project, suite, Options())
        show_experiment(project, result, Conclusion(as_json))
        if not as_json:
            _show_regression(project, result.runs)
        if not no_serve:
            sys.stdout.flush()
            serve_until_stopped(project, suite=suite.file.path)


def _show_regression(project: "Project", runs: list["Run"]) -> None:
    from rich.text import Text

    from ..transcript import transcript

    passed = {(r.agent, r.case_id): all(s.status == "pass" for s in r.scores.values()) for r in runs}
    worse = [r for r in runs if r.agent == "v2" and passed["v1", r.case_id] and not passed["v2", r.case_id]]
    if worse:
        cases = ", ".join(run.case_id or "" for run in worse)
        console().print(
            Text(f"\nRegression: v2 fails {len(worse)} cases that v1 passes: {cases}.", "bold red"),
            "Here is one. Its spans hold only names and timings; the words come from the capture.\n",
            transcript(project.store.get_run(worse[-1].id)),
            "\nNext:\n  spanjudge compare demo/v1 demo/v2\n  spanjudge runs list --where verdict:fail",
            "  spanjudge init\n",
            sep="\n",
        )


def register(app: typer.Typer) -> None:
    app.command()(demo)
