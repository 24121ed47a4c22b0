"""A suite: agents, cases and evaluators. An evaluators file is a suite with only the last."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from ..evaluators.base import Evaluator
from ..evaluators.registry import create_evaluators
from ..formats.case_files import parse_case, read_cases
from ..formats.yaml_file import YamlFile, expanded
from ..model.case import Case, RecordedTool, is_playable, stated_values
from ..model.errors import BadInput
from ..model.score_kinds import ScoreKind
from ..model.validation import InvalidValue, validated
from .agents import AgentEntries, configured_agents
from .settings import Settings

MAX_TRIALS = 10_000
MAX_CONCURRENCY = 1000


class SuiteKeys(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    name: str | None = None
    description: str | None = None
    agents: dict[str, Any] = Field(default_factory=dict)
    cases: Any = None
    judge: dict[str, Any] | None = None
    simulator: dict[str, Any] | None = None
    evaluators: list[Any] | None = None
    stubs: list[RecordedTool] = Field(default_factory=list)
    borrow: bool = True
    trials: Annotated[int, Field(ge=1, le=MAX_TRIALS)] = 1
    concurrency: Annotated[int, Field(ge=1, le=MAX_CONCURRENCY)] = 4


@dataclass(frozen=True)
class Suite:
    """Reading one imports none of the user's code: `agents.chosen()` and `evaluators()` do."""

    name: str
    file: YamlFile
    agents: AgentEntries
    cases: list[Case]
    cases_folder: Path  # Where their workspaces are found.
    evaluator_entries: list[Any]
    judge: dict[str, Any] | None
    trials: int
    concurrency: int
    judge_file: YamlFile | None
    score_kinds: dict[str, ScoreKind]
    simulator: dict[str, Any] | None = None  # The model that plays users. Default: the judge's.
    stubs: Sequence[RecordedTool] = ()  # They answer a replay's calls that have no recording.
    borrow: bool = True  # Whether stored runs answer such calls too.

    def evaluators(self) -> list[Evaluator]:
        try:
            return create_evaluators(self.evaluator_entries, self.file.folder, self.judge, self.score_kinds)
        except InvalidValue as error:
            of_judge = error.location[:1] == ("judge",)
            with ((of_judge and self.judge_file) or self.file).located():
                raise

    def check_cases(self) -> None:
        """Raises BadInput unless there are cases, and each can be played."""
        if not self.cases:
            raise BadInput(f"{self.file.path}: there is no case: add `cases`")
        seen: set[str] = set()
        for place, case in enumerate(self.cases):
            with self.file.located("cases", place):
                if case.id in seen:
                    raise InvalidValue(f"two cases are {case.id!r}; give each an `id` of its own")
                if not is_playable(case):
                    raise InvalidValue(f"the case {case.id!r} needs an `input` or `turns`, or a `user`")
                if (
                    case.workspace
                    and not (self.cases_folder / Path(case.workspace.path).expanduser()).is_dir()
                ):
                    raise InvalidValue(f"{case.workspace.path} is not a folder", ["workspace"])
            seen.add(case.id)


def implied_evaluators(cases: Sequence[Case], judge: dict[str, Any] | None) -> list[Any]:
    """Where none are named: one for each kind of expectation that the cases state."""

    def stated(name: str) -> list[Any]:
        return [value for case in cases for value in stated_values(case, name)]

    wanted = {
        "equals": stated("expected_output"),
        "contains": any(stated("expected_contains")),
        "trajectory": stated("expected_tools"),
        "retrieval": any(stated("expected_documents")),
        "judge": judge and any(stated("expected_outcomes")),
    }
    return [{"type": kind} for kind, is_wanted in wanted.items() if is_wanted]


def load_suite(path: str | Path, settings: Settings) -> Suite:
    """Raises BadInput, naming the file, the line and the cause."""
    file = YamlFile(Path(path).expanduser())
    with file.located():
        data = file.data
        if isinstance(data, list):
            raise InvalidValue("this is a list, not a suite: put it under `cases:` or `evaluators:`")
        if isinstance(data, dict):  # A section whose lines are all commented out is empty.
            plain = ("name", "trials", "concurrency")
            data = {k: expanded(v, (k,)) if k in plain else v for k, v in data.items() if v is not None}
        keys = validated(SuiteKeys, data)
    cases, cases_folder = _cases(keys.cases, file)
    judge = keys.judge or settings.judge
    return Suite(
        name=keys.name or file.path.stem,
        file=file,
        agents=AgentEntries(keys.agents, file) if keys.agents else configured_agents(settings),
        cases=cases,
        cases_folder=cases_folder,
        evaluator_entries=implied_evaluators(cases, judge) if keys.evaluators is None else keys.evaluators,
        judge=judge,
        trials=keys.trials,
        concurrency=keys.concurrency,
        judge_file=file if keys.judge else settings.file,
        score_kinds=settings.scores,
        simulator=keys.simulator,
        stubs=keys.stubs,
        borrow=keys.borrow,
    )


def _cases(written: Any, file: YamlFile) -> tuple[list[Case], Path]:
    with file.located("cases"):
        if isinstance(written, str):
            path = file.path.parent / Path(expanded(written)).expanduser()
            return read_cases(path), path.absolute().parent
        if not isinstance(written, list | None):
            raise InvalidValue("should be a list of cases, or the path of a file")
    cases = []
    for place, entry in enumerate(written or []):
        with file.located("cases", place):
            # A prompt may well hold `${HOME}`, so only the workspace's path is expanded.
            case = parse_case(entry)
            if case.workspace:
                case.workspace.path = expanded(case.workspace.path, ("workspace",))
            cases.append(case)
    return cases, file.folder


def agents_of(path: str | Path | None, settings: Settings) -> AgentEntries:
    """Those of a suite if one is named, else those of the settings."""
    return load_suite(path, settings).agents if path else configured_agents(settings)
