"""spanjudge from Python. The names listed here are public.

Every function blocks until it is done, and may be called where an event loop is running, as in a notebook.
"""

import asyncio
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, get_args, overload

from ..analysis.experiments import comparison
from ..analysis.experiments.comparison import Comparison
from ..analysis.experiments.gates import EVERY_SCORE, Gate, GateResult, baseline_for
from ..analysis.experiments.history import History, history
from ..analysis.experiments.report import Report, report
from ..analysis.experiments.results import load_results
from ..analysis.labels.calibration import Calibration, calibrate
from ..analysis.stats import groups as grouping
from ..analysis.stats.calls import CallKind, CallStats, call_stats
from ..analysis.stats.groups import GroupStats
from ..analysis.stats.unpaired import UnpairedComparison, compare_runs
from ..evaluators.base import Evaluator
from ..evaluators.registry import create_evaluators
from ..experiments.asking import ask
from ..experiments.cases_from_runs import cases_from_runs, finding_cases
from ..experiments.experiment import Options, run_experiment
from ..experiments.proving import fixing, proving
from ..experiments.proving.bench import Order
from ..experiments.proving.proof import Fix, Proof
from ..experiments.runner import Runner
from ..findings import views
from ..findings.alerts.watching import AlertStatus, Delivery, Watcher
from ..findings.habits.views import LearntHabit, dismiss_habit, keep_habit, list_habits
from ..findings.questions.kept import drop_question
from ..findings.questions.reader import Hit
from ..findings.questions.search import Search
from ..findings.questions.similar import similar_runs
from ..findings.topics.views import Topic, merge_topics, rename_topic
from ..findings.updating import update_findings
from ..findings.views import Finding
from ..formats.case_files import read_cases
from ..model.case import Case
from ..model.errors import BadInput
from ..model.run import Run
from ..model.score import Score
from ..model.validation import choices, validated
from ..project.agents import AgentEntries, configured_agents
from ..project.findings import State
from ..project.project import Project, open_project
from ..project.suite import Suite, implied_evaluators, load_suite
from ..scoring.labels import label_run, remove_label
from ..scoring.prompts import with_whole_prompts
from ..scoring.retiring import retire_score
from ..scoring.scorer import Scorer
from ..scoring.tuning import Tuning
from . import notebook_layouts  # noqa: F401
from .blocking import finish
from .finding_runs import find_runs, topics
from .judging import ScoringResult, diagnose, reevaluate, tune
from .notebook import ResultList
from .reading import export_runs, frame, get_run, runs

__all__ = [
    "AlertStatus",
    "Calibration",
    "CallStats",
    "Comparison",
    "Delivery",
    "Finding",
    "Fix",
    "GateResult",
    "GroupStats",
    "History",
    "Hit",
    "LearntHabit",
    "Project",
    "Proof",
    "Report",
    "ScoringResult",
    "Search",
    "Topic",
    "Tuning",
    "UnpairedComparison",
    "alerts",
    "calibrate",
    "cases_from_runs",
    "compare",
    "compare_runs",
    "diagnose",
    "dismiss_habit",
    "drop_question",
    "export_runs",
    "find_runs",
    "finding_cases",
    "findings",
    "fix",
    "frame",
    "gate",
    "get_finding",
    "get_run",
    "habits",
    "history",
    "keep_habit",
    "label_run",
    "merge_topics",
    "open_project",
    "prove",
    "read_cases",
    "reevaluate",
    "remove_label",
    "rename_topic",
    "report",
    "retire_score",
    "run_case",
    "run_suite",
    "runs",
    "score_run",
    "send_test_alerts",
    "set_finding_state",
    "similar_runs",
    "stats",
    "topics",
    "tune",
]

# As in a suite: a name or a mapping. In Python also a function.
AgentSpec = str | Mapping[str, Any] | Callable[..., Any]
EvaluatorSpec = str | Mapping[str, Any] | Evaluator | Callable[..., Any]
CaseSpec = str | Mapping[str, Any] | Case


def run_suite(
    project: Project,
    suite: str | Path,
    *,
    experiment: str | None = None,
    agents: Sequence[str] = (),
    models: Sequence[str] = (),
    trials: int | None = None,
    concurrency: int | None = None,
    resume: bool = False,
) -> Report:
    """What `spanjudge run` does."""
    if any(count is not None and count < 1 for count in (trials, concurrency)):
        raise BadInput("trials and concurrency must be at least 1")
    options = Options(
        name=experiment, agents=agents, models=models, trials=trials, concurrency=concurrency, resume=resume
    )
    launched = finish(run_experiment(project, load_suite(suite, project.settings), options))
    return report(project, launched.launch.id)


def run_case(
    project: Project,
    agent: AgentSpec,
    case: CaseSpec,
    *,
    evaluators: Sequence[EvaluatorSpec] | None = None,
    suite: str | Path | None = None,
) -> list[Run]:
    """A stored, scored run for each turn.

    With `suite`, text names one of its agents or cases, and its evaluators and judge are the default.
    Without, text is an agent of the settings or a prompt, and the case's expectations imply the evaluators.
    """
    loaded = load_suite(suite, project.settings) if suite else None
    chosen = _case(case, loaded)
    entries = loaded.agents if loaded else configured_agents(project.settings)
    if not isinstance(agent, str):
        entry = dict(agent) if isinstance(agent, Mapping) else {"type": "python", "function": agent}
        agent = str(getattr(agent, "__name__", entry.get("type", "agent")))
        entries = AgentEntries({agent: entry})

    async def play(name: str) -> list[Run]:
        async with Runner(project) as runner:
            if loaded:
                specs = loaded.evaluator_entries if evaluators is None else list(evaluators)
                made = replace(loaded, evaluator_entries=specs).evaluators()
            else:
                implied = implied_evaluators([chosen], project.settings.judge)
                made = _evaluators(project, implied if evaluators is None else evaluators)
            folder = loaded.cases_folder if loaded else None
            turns = await ask(project, runner, entries.agent(name), chosen, evaluators=made, folder=folder)
        return [with_whole_prompts(project.store, run) for run in turns]

    return finish(play(agent))


def score_run(project: Project, run: Run | str, evaluators: Sequence[EvaluatorSpec]) -> dict[str, Score]:
    """Score a stored run, and store the scores."""
    stored = project.store.get_run(run if isinstance(run, str) else run.id)

    async def score() -> dict[str, Score]:
        async with aclosing(Scorer(project, _evaluators(project, evaluators))) as scorer:
            records = await scorer.score(stored)
        project.add_scores(records)
        made = stored.model_copy(update={"scores": {record.name: record.score for record in records}})
        return with_whole_prompts(project.store, made).scores

    return finish(score())


def gate(
    project: Project,
    experiment: str,
    *,
    fail_under: float | Mapping[str, float] | None = None,
    baseline: str | Path | None = None,
    allow: Collection[str] = (),
    fail_on_regression: bool = False,
    max_rise: Mapping[str, float] | None = None,
) -> GateResult:
    """The result is true if it passed, and as text it says why not."""
    results = load_results(project, experiment)
    least = {EVERY_SCORE: fail_under} if isinstance(fail_under, int | float) else fail_under or {}
    earlier = None if baseline is None else baseline_for(project, baseline, results)
    allowed = [allow] if isinstance(allow, str) else allow
    return Gate(least, earlier, allowed, fail_on_regression, max_rise or {}).check(results)


def compare(project: Project, baseline: str, candidate: str | None = None) -> list[Comparison]:
    """A comparison for each agent. With no candidate, it is of an experiment's last two launches.

    Each side is an experiment, "experiment/agent" or an exported file.
    """
    return ResultList(comparison.compare(project, baseline, candidate))


@overload
def stats(
    project: Project,
    where: str | None = None,
    *,
    by: str | Sequence[str] = (),
    every: str | None = None,
    of: Literal["runs"] = "runs",
) -> list[GroupStats]: ...
@overload
def stats(
    project: Project,
    where: str | None = None,
    *,
    by: str | Sequence[str] = (),
    every: str | None = None,
    of: CallKind,
) -> list[CallStats]: ...
def stats(
    project: Project,
    where: str | None = None,
    *,
    by: str | Sequence[str] = (),
    every: str | None = None,
    of: str = "runs",
) -> list[GroupStats] | list[CallStats]:
    """The matching runs or their calls, in a group for each value of the fields and each period."""
    fields = [by] if isinstance(by, str) else by
    if of == "runs":
        return ResultList[GroupStats](grouping.stats(project, where, by=fields, every=every))
    return ResultList[CallStats](call_stats(project, of, where, by=fields, every=every))


def findings(project: Project, *, where: str | None = None) -> list[Finding]:
    """Brings them up to date. Open ones come first, and then by harm and reach."""
    finish(asyncio.to_thread(update_findings, project))  # Writing titles needs an event loop of its own.
    return ResultList(views.list_findings(project.store, where))


def get_finding(project: Project, finding_id: str, *, where: str | None = None) -> Finding:
    """With examples."""
    finish(asyncio.to_thread(update_findings, project))
    return views.get_finding(project.store, finding_id, where)


def prove(project: Project, finding_id: str, agent: str, **options: Any) -> Proof:
    """What `findings prove` does. The result is true if the verdict is "fixed".

    Options: `baseline`, `where`, `suite`, `cases`, `trials`, `max_cost_usd`, `max_model_calls`, `save`.
    """
    return finish(
        proving.prove(project, validated(Order, {"finding": finding_id, "agent": agent, **options}))
    )


def fix(project: Project, finding_id: str, agent: str, **options: Any) -> Fix:
    """What `findings fix` does. It takes `attempts`, and the options of `prove` but for `baseline`."""
    return finish(fixing.fix(project, validated(Order, {"finding": finding_id, "agent": agent, **options})))


def set_finding_state(project: Project, finding_id: str, state: State) -> None:
    if state not in get_args(State):
        raise BadInput(f"no state {state!r}; {choices(state, get_args(State))}")
    views.set_state(project, finding_id, state)


def habits(project: Project) -> list[LearntHabit]:
    """What each agent always does, as its production runs show. Those that guard a change come first."""
    return ResultList(list_habits(project))


def alerts(project: Project) -> list[AlertStatus]:
    """Each rule of the settings: whether it is firing, and what its runs say now."""
    return ResultList(Watcher(project).statuses())


def send_test_alerts(project: Project, name: str | None = None) -> list[Delivery]:
    """Send a test message to each address of a rule, or of every rule."""
    watcher = Watcher(project)
    known = [rule.name for rule in watcher.rules]
    if not known:
        raise BadInput("the settings have no `alerts`")
    if name is not None and name not in known:
        raise BadInput(f"no alert {name!r}; {choices(name, known)}")
    return ResultList(
        sent for rule in watcher.rules if name in (None, rule.name) for sent in watcher.test(rule)
    )


def _case(case: CaseSpec, suite: Suite | None) -> Case:
    if not isinstance(case, str):
        return case if isinstance(case, Case) else validated(Case, dict(case))
    if not suite:
        return Case(input=case)
    known = {one.id: one for one in suite.cases}
    if case not in known:
        raise BadInput(f"no case {case!r} in {suite.file.path}; {choices(case, known)}")
    return known[case]


def _evaluators(project: Project, specs: Sequence[EvaluatorSpec]) -> list[Evaluator]:
    settings = project.settings
    return create_evaluators(specs, settings.folder, settings.judge, settings.scores)
