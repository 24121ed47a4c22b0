"""A run: what an agent did, as far as the evidence shows."""

from contextlib import suppress
from typing import Literal

from pydantic import BaseModel, Field, PrivateAttr, ValidationError, computed_field

from .annotation import SIGNAL, Annotation, RunSignal, signal_part
from .case import Case
from .diagnosis import DIAGNOSIS, Diagnosis
from .labels import is_removed, joint_label, name_of
from .prompts import SYSTEM_PROMPT, OfferedTool, PromptTemplate, prompt_template
from .score import Score, ScoreRecord, standing
from .step import Document, Step, ToolCall, documents, tool_calls
from .usage import Amount, ModelCall, Usage
from .values import Json, Text, Time

RunStatus = Literal["ok", "error", "timeout"]
StopReason = Literal["paused", "cancelled", "blocked"]


class Reason(BaseModel):
    """The rule that gave one of a run's values, and the span that it was read from."""

    rule: str
    span_id: str | None = None


class Run(BaseModel):
    """Its id is its trace id. `None` is unknown, and `gaps` says why.

    A gap reads "name: reason". The names that code relies on:

    - `input`, `output`, `llm_calls`, `tokens`, `cost`: that value is unknown.
    - `status`: a span that ended well has an attribute, which was not read, that says it failed.
    - `tool_calls`: nothing shows whether tools were called, or which. An empty list then proves nothing.
    - `steps`: its trace is too large, so only the first and last steps are whole.
    - `documents`: some retrieval step lacks them, or their text.
    - `tool_arguments`, `tool_results`: some call lacks them.
    - `tool_failures`: calls are known only from chat history, in which a failed one looks like any other.
    - `spans`: the agent sent none. `parent_spans`: some span's parent has not arrived.
    - `capture`: a connector called the agent, and has not stored what it saw.
    - `recordings`: in a replay, a real tool may have run. The run is then an error.
    - `ownership`: more than one run could own a trace.

    `stop_reason` says why a run has no answer of its own although nothing failed: it waits for a person,
    its caller gave up, or a guardrail stopped it.
    """

    id: str
    trace_ids: list[str] = Field(default_factory=list)
    agent: Text | None = None
    agents: list[Text] = Field(default_factory=list)
    service: Text | None = None
    version: Text | None = None
    environment: Text | None = None
    model: Text | None = None
    models: list[Text] = Field(default_factory=list)
    connector: Text | None = None
    conversation_id: Text | None = None
    turns_before: int | None = None  # The user's earlier messages that its first prompt held, if any.
    user_id: Text | None = None
    tags: list[Text] = Field(default_factory=list)
    attributes: dict[str, Json] = Field(default_factory=dict)

    experiment: Text | None = None
    experiment_id: Text | None = None
    case_id: Text | None = None
    trial: int | None = None
    turn: int | None = None
    case: Case | None = None

    complete: bool = True  # False while more spans are expected.
    status: RunStatus = "ok"
    stop_reason: StopReason | None = None
    error: Text | None = None
    input: Text | None = None
    output: Text | None = None
    diff: Text | None = None
    started_at: Time | None = None
    duration_ms: Amount | None = None
    steps: list[Step] = Field(default_factory=list)
    model_calls: list[ModelCall] = Field(default_factory=list)
    offered_tools: list[OfferedTool] = Field(default_factory=list)  # Empty if telemetry lists none.
    member_prompts: dict[Text, Text] = Field(default_factory=dict)  # Of a team's other agents, by name.
    usage: Usage = Field(default_factory=Usage)
    span_count: int = 0
    log_count: int = 0
    metadata: dict[str, Json] = Field(default_factory=dict)

    gaps: list[Text] = Field(default_factory=list)
    gap_steps: dict[str, list[int]] = Field(
        default_factory=dict
    )  # The steps that a gap is about, by its name.
    # By a gap's name, the entry under `senders` in the settings that would close it.
    gap_settings: dict[str, Json] = Field(default_factory=dict)
    why: dict[str, Reason] = Field(default_factory=dict)  # For input, output, status, agent, tokens and cost.
    disagreements: list[Text] = Field(default_factory=list)
    scores: dict[str, Score] = Field(default_factory=dict)
    diagnosis: Diagnosis | None = None
    findings: list[str] = Field(default_factory=list)
    topic: str | None = None  # The id of what its user asks for.
    annotations: list[Annotation] = Field(default_factory=list)

    _behind: dict[str, Score] | None = PrivateAttr(None)  # Labels, the diagnosis and retired scores.

    @computed_field  # type: ignore[prop-decorator]
    @property
    def tool_calls(self) -> list[ToolCall]:
        return tool_calls(self.steps)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def documents(self) -> list[Document]:
        return documents(self.steps)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def prompt_id(self) -> str | None:
        """The same for system prompts that differ only in such parts as the date or the user's name."""
        return template.id if (template := template_of(self)) else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def signals(self) -> list[RunSignal]:
        own = (one for one in self.annotations if one.kind == SIGNAL)
        return [
            RunSignal(name=one.name, step=next(iter(one.steps), None), detail=signal_part(one, "detail"))
            for one in own
        ]

    def gap(self, name: str) -> str | None:
        """The reason for the gap of this name, if the run has it."""
        prefix = f"{name}: "
        return next((gap.removeprefix(prefix) for gap in self.gaps if gap.startswith(prefix)), None)


def template_of(run: Run) -> PromptTemplate | None:
    """Of its own system prompt."""
    prompt = run.metadata.get(SYSTEM_PROMPT)
    return _template_in(run, prompt) if isinstance(prompt, str) and prompt else None


def member_templates(run: Run) -> dict[str, PromptTemplate]:
    return {agent: _template_in(run, prompt) for agent, prompt in run.member_prompts.items()}


def _template_in(run: Run, prompt: str) -> PromptTemplate:
    return prompt_template(prompt, run.metadata, run.user_id, run.conversation_id)


def gap_names(run: Run) -> list[str]:
    return [gap.partition(":")[0] for gap in run.gaps]


def failed_scores(run: Run) -> dict[str, Score]:
    return {name: score for name, score in run.scores.items() if score.status == "fail" and not score.stale}


def has_failed(run: Run) -> bool:
    return run.status != "ok" or bool(failed_scores(run))


def is_for_crash(score: Score, run: Run) -> bool:
    """Whether it fails only because the agent did not finish. No evaluator looks further at such a run."""
    return run.status != "ok" and score.status == "fail" and score.kind == "check"


def outcome(score: Score, run: Run) -> str:
    """The score's standing, with crashes apart from other failures."""
    return "crashed" if not score.stale and is_for_crash(score, run) else standing(score)


def explains_failure(diagnosed: Score, run: Run) -> bool:
    """Whether the run still fails in one of the ways that this diagnosis was made for."""
    explained = diagnosed.details.get("explains")
    return run.status != "ok" or (
        isinstance(explained, list) and any(name in explained for name in failed_scores(run))
    )


def labels_of(run: Run, name: str) -> list[Score]:
    """Each person's label of that name."""
    stored = stored_scores(run).items()
    return [s for key, s in stored if s.kind == "label" and name_of(key, s) == name and not is_removed(s)]


def comments(run: Run) -> list[str]:
    """What people wrote: with their labels, and with scores that came with the evidence."""
    theirs = (s for s in stored_scores(run).values() if s.kind in ("label", "feedback", "imported"))
    return [score.explanation for score in theirs if score.explanation]


def retired_names(run: Run) -> list[str]:
    return [name for name, score in (run._behind or {}).items() if score.kind == "retirement"]


def stored_scores(run: Run) -> dict[str, Score]:
    """What its `scores` and `diagnosis` are made from, by `stored_key`."""
    if not run._behind:
        return run.scores
    joint = {name_of(key, score) for key, score in run._behind.items()}
    return {n: s for n, s in run.scores.items() if n not in joint or s.kind != "label"} | run._behind


def show_scores(run: Run, stored: dict[str, Score]) -> None:
    """Sets `scores` and `diagnosis`. A diagnosis that is out of date is not shown."""
    hidden = {key: s for key, s in stored.items() if s.kind in ("diagnosis", "label", "retirement")}
    run._behind = hidden or None
    run.scores = {key: score for key, score in stored.items() if key not in (run._behind or ())}
    if labelled := {name_of(key, score) for key, score in stored.items() if score.kind == "label"}:
        joint = {name: joint_label(labels) for name in labelled if (labels := labels_of(run, name))}
        run.scores = dict(sorted((run.scores | joint).items()))
    diagnosed, run.diagnosis = hidden.get(DIAGNOSIS), None
    if diagnosed and diagnosed.status == "fail" and not diagnosed.stale and explains_failure(diagnosed, run):
        with suppress(ValidationError):  # An imported file may hold anything.
            run.diagnosis = Diagnosis.model_validate(diagnosed.details | {"reason": diagnosed.explanation})


def score_record(run: Run, name: str, score: Score) -> ScoreRecord:
    return ScoreRecord(
        run_id=run.id,
        name=name_of(name, score),
        score=score,
        agent=run.agent,
        version=run.version,
        conversation_id=run.conversation_id,
        experiment=run.experiment,
        experiment_id=run.experiment_id,
        case_id=run.case_id,
        trial=run.trial,
    )
