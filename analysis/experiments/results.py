"""The trials that a name stands for: an experiment, one agent in it, a query, or an exported file."""

import tempfile
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from pathlib import Path

from ...model.errors import BadInput
from ...model.run import Run
from ...model.validation import choices
from ...project.launches import KIND, Launch, latest_names
from ...project.project import Project
from ...project.settings import Settings
from ...store.base import Store
from ...store.conditions import EVERYTHING, AllOf, Condition, Equals, Exists, Not
from ...store.fields import KEYWORD_LENGTH, RUN_FIELDS
from .trials import Trial, stored_trials, trials_of


@dataclass(slots=True)
class Results:
    name: str
    trials: list[Trial]
    read_runs: Callable[[Collection[str]], list[Run]]  # Whole, with their steps.
    experiment: str | None = None
    experiment_id: str | None = None
    is_file: bool = False
    # What the launch set out to do, if that is known.
    planned_trials: dict[str, int] = field(default_factory=dict)  # By agent.
    planned_scores: list[str] = field(default_factory=list)

    @property
    def agents(self) -> list[str]:
        return sorted({*self.planned_trials, *(trial.agent for trial in self.trials)})

    def of_agent(self, agent: str) -> "Results":
        if agent not in self.agents:
            raise BadInput(f"{self.name} has no agent {agent!r}; {choices(agent, self.agents)}")
        return replace(
            self,
            trials=[trial for trial in self.trials if trial.agent == agent],
            planned_trials={name: count for name, count in self.planned_trials.items() if name == agent},
        )


def load_results(project: Project, name: str | None = None, *, where: str | None = None) -> Results:
    """The trials of an experiment, or of the runs that `where` finds.

    `name` is an experiment (its latest launch), a launch's id, or either with "/agent".
    """
    store = project.store
    condition = store.parse(where)
    if name is None:
        trials = stored_trials(store, condition)
        if not trials:
            raise BadInput(f"no runs match in {store.name}")
        return Results(where or "all runs", trials, store.read_runs)
    if results := _named(store, name, condition):
        return results
    known = set(latest_names(store))
    known |= {run.experiment for run in store.find_runs(_has("experiment"), limit=500) if run.experiment}
    raise BadInput(f"no experiment {name!r} in {store.name}" + (f"; {choices(name, known)}" if known else ""))


def load_baseline(project: Project, name: str | Path, *, other_than: str | None = None) -> Results:
    """An experiment or an exported file. A name passes over the launch with the id `other_than`."""
    if isinstance(name, str) and (results := _named(project.store, name, EVERYTHING, other_than)):
        return results
    if Path(name).exists() and not Path(name).is_dir():
        return _from_file(Path(name))
    earlier = "earlier " if other_than and _named(project.store, str(name), EVERYTHING) else ""
    raise BadInput(f"{str(name)!r} is no file, and no {earlier}experiment in {project.store.name}")


def _named(store: Store, name: str, where: Condition, other_than: str | None = None) -> Results | None:
    # An experiment's name may hold a slash, and so may an agent's.
    for cut in (len(name), *(at for at in reversed(range(len(name))) if name[at] == "/")):
        if results := _launch(store, name[:cut], where, other_than):
            return results.of_agent(name[cut + 1 :]) if cut < len(name) else results
    return None


def _launch(store: Store, name: str, where: Condition, other_than: str | None) -> Results | None:
    if not name:
        return None
    documents = [*store.find_documents(KIND, tag=name, limit=2), store.get_document(KIND, name)]
    document = next((found for found in documents if found and found.id != other_than), None)
    if document:
        experiment, launch_id = document.tags[0] if document.tags else name, document.id
    else:
        others = Not(_is("experiment_id", other_than)) if other_than else EVERYTHING
        for key in ("experiment", "experiment_id"):
            if newest := next(store.find_runs(AllOf((_is(key, name), others)), limit=1), None):
                break
        else:
            return None
        experiment, launch_id = newest.experiment or name, newest.experiment_id or ""
    unlaunched = AllOf((_is("experiment", experiment), Not(_has("experiment_id"))))
    launch = _is("experiment_id", launch_id) if launch_id else unlaunched
    trials = stored_trials(store, AllOf((launch, where)))
    results = Results(experiment, trials, store.read_runs, experiment, launch_id or None)
    if document:
        plan = Launch.model_validate(document.body)
        retired = {name for trial in trials for name in trial.retired}
        results.planned_scores = [name for name in plan.evaluators if name not in retired]
        if where == EVERYTHING:
            results.planned_trials = dict.fromkeys(plan.agents, len(plan.cases) * plan.trials)
    return results


def _from_file(path: Path) -> Results:
    """The trials in an exported file.

    Read through a store of its own, so that the file may be anything that `import` takes.
    """
    from ...project.importing import Importer

    def refuse(problem: str) -> None:
        raise BadInput(problem)

    with tempfile.TemporaryDirectory() as folder, Project(Settings(store=folder)) as scratch:
        importer = Importer(scratch, refuse)
        with path.open("rb") as file:
            importer.read(str(path), file, lambda: None)
        importer.build_runs(lambda done: None)
        runs = list(scratch.store.find_runs(steps=True))
    if not runs:
        raise BadInput(f"{path} holds no runs")
    names = sorted({run.experiment for run in runs if run.experiment})
    if len(names) > 1:
        raise BadInput(f"{path} holds {len(names)} experiments; export one, with --where 'experiment:NAME'")
    newest = next((run for run in runs if run.experiment), runs[0])
    launch = (newest.experiment, newest.experiment_id)
    kept = {run.id: run for run in runs if (run.experiment, run.experiment_id) == launch}
    return Results(path.name, trials_of(kept.values()), lambda ids: [kept[key] for key in ids], *launch, True)


def _is(name: str, value: str) -> Condition:
    return Equals(RUN_FIELDS[name], value[:KEYWORD_LENGTH])


def _has(name: str) -> Condition:
    return Exists(RUN_FIELDS[name])
