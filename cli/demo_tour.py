"""What `spanjudge demo` does and prints, from its experiment to the link that opens the Overview."""

import shlex
import shutil
import sysconfig
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

from rich.text import Text

from spanjudge.service.bulk_work import tune_for_bulk_work

from ..analysis.tables.changes import changed_blocks
from ..experiments.experiment import Options
from ..findings.habits.keeping import evaluator_of
from ..findings.views import get_finding, list_findings
from ..formats.case_files import read_cases
from ..model.conversation import conversations_of
from ..model.run import Run
from ..model.wording import counted
from ..project.project import Project
from ..project.suite import implied_evaluators, load_suite
from ..service.demo import SUITE, week
from .concluding import Conclusion
from .experiments import launch, next_steps, show_experiment
from .finding_tables import findings_table
from .output import console, note
from .report_tables import show


def tour(project: Project, flags: list[str], *, as_json: bool) -> str:
    """Runs the experiment, and stores the week. Gives the page to open. `flags` go into the advice."""
    suite = load_suite(SUITE, project.settings)
    note("All of this is sample data: a made-up shop's team of agents, on a scripted model.")
    note(f"Running its two versions on {len(suite.cases)} cases.\n")
    experiment = launch(project, suite, Options())
    show_experiment(project, experiment, Conclusion(as_json))
    if not as_json:
        _show_regression(experiment.runs)
    if reason := week.why_not_here(project):
        note(f"\nThe sample week is left out, because {reason}. To see it, run this in an empty folder.")
        return f"/overview?{urlencode({'where': f'experiment_id:{experiment.launch.id}'})}"
    note("\nSending a week of its customers' conversations to the collector.")
    tune_for_bulk_work()
    week.store_week(project)
    if not as_json:
        _show_week(project, flags)
    return f"/overview?{urlencode({'where': week.SAMPLE, 'by': 'version'}, safe=':')}"


def play_cases(project: Project, file: Path, *, as_json: bool) -> None:
    """They are judged by the habits that the week has shown to be broken."""
    suite, cases = load_suite(SUITE, project.settings), read_cases(file)
    evaluators = [*map(evaluator_of, week.broken_habits(project)), *implied_evaluators(cases, None)]
    suite = replace(suite, cases=cases, cases_folder=file.absolute().parent, evaluator_entries=evaluators)
    experiment = launch(project, suite, Options(name="demo-cases"))
    show_experiment(project, experiment, Conclusion(as_json))
    if not as_json:
        _show_regression(experiment.runs)
        note(next_steps(project, experiment.launch))


def _show_regression(runs: list[Run]) -> None:
    verdicts = {(one.turns[0].agent, one.turns[0].case_id): one.verdict for one in conversations_of(runs)}
    cases = [case for agent, case in verdicts if agent == "v2"]
    if worse := [case for case in cases if (verdicts["v1", case], verdicts["v2", case]) == ("pass", "fail")]:
        console().print(
            Text(f"\nRegression: v2 fails {counted(len(worse), 'case')} that v1 passes.", "bold red")
        )


def _show_week(project: Project, flags: list[str]) -> None:
    store, findings = project.store, list_findings(project.store, week.SAMPLE)
    runs = store.count_runs(store.parse(week.SAMPLE))
    console().print(Text(f"\nWhat went wrong in its {runs} runs", "bold"), findings_table(findings), sep="\n")
    steps = []
    if blamed := [one for one in findings if any(at.field == "version" for at in one.concentrated_in)]:
        finding = get_finding(store, blamed[0].id, week.SAMPLE)
        example = finding.examples[0]
        console().print(
            Text("\nNo check was written for the first. It breaks what the team's own runs taught:", "bold")
        )
        console().print(*(Text(habit.text) for habit in week.broken_habits(project)), sep="\n")
        show(changed_blocks(finding.changed) if finding.changed else (), continuing=True)
        cases = ["cases", blamed[0].id, "--where", week.SAMPLE, "--record-tools", "-o", "regressions.yaml"]
        steps = [
            (f"See the fault that v2 brought, at step {example.step}", ["runs", "show", example.run_id[:12]]),
            ("Make cases of it, with the tools' recorded answers", ["findings", *cases]),
            ("Play those on both versions", ["demo", "--cases", "regressions.yaml"]),
        ]
    steps.append(("When you are done, remove the sample week", ["runs", "delete", "--where", week.SAMPLE]))
    # `make demo` leaves its environment off the PATH.
    program = "spanjudge" if shutil.which("spanjudge") else f"{sysconfig.get_path('scripts')}/spanjudge"
    print("\nFollow the first finding in the pages, or with these commands.")
    for purpose, command in steps:
        print(f"\n{purpose}:\n  {shlex.join([program, *command, *flags])}")
