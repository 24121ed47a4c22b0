"""What a proof, and a search for a fix, come to."""

from typing import Literal

from pydantic import BaseModel, Field

Verdict = Literal["fixed", "not fixed", "broke others", "cannot tell"]


class Counts(BaseModel):
    """Of trials. One that was not played, diverged or lacks evidence is `unknown`."""

    passed: int = 0
    failed: int = 0
    unknown: int = 0


class Side(BaseModel):
    agent: str
    finding: Counts  # On the finding's runs. `failed` shows the fault.
    healthy: Counts
    cost_usd: float | None  # The mean of a trial. None if any is unknown.
    latency_ms: float | None  # The median of a trial.


class Shown(BaseModel):
    """A replay of the candidate that the verdict rests on."""

    run_id: str
    case_id: str
    said: str


class Proof(BaseModel):
    verdict: Verdict
    reason: str
    finding: str
    title: str
    judged_by: list[str] = Field(default_factory=list)
    cases: int = 0  # Of the finding.
    healthy_cases: int = 0
    trials: int = 0
    baseline: Side | None = None
    candidate: Side | None = None
    examples: list[Shown] = Field(default_factory=list)
    experiment_id: str | None = None  # The launch that has the candidate's runs.
    spent_usd: float = 0  # On agents and judges, as far as prices are known.
    suite: str | None = None  # Where it was saved.

    def __bool__(self) -> bool:
        return self.verdict == "fixed"


class Attempt(BaseModel):
    why: str  # In the model's words.
    diff: str = ""
    proxy: dict[str, object] = Field(default_factory=dict)  # The change, as an agent's `proxy` setting.
    proof: Proof | None = None
    problem: str | None = None  # Why it could not be tried.


class Fix(BaseModel):
    """`diff` and `proof` are those of the change that was proved, if one was."""

    verdict: Verdict
    reason: str
    finding: str
    title: str
    is_the_prompts: bool | None = None  # False if the fault lies elsewhere.
    diff: str | None = None
    proof: Proof | None = None
    attempts: list[Attempt] = Field(default_factory=list)
    shown_runs: list[str] = Field(default_factory=list)  # What the model saw. No proof uses them.
    spent_usd: float = 0

    def __bool__(self) -> bool:
        return self.verdict == "fixed"


class CannotTell(Exception):
    """Why no replay could decide."""

    def __init__(self, reason: str, *, is_a_tools: bool = False) -> None:
        super().__init__(reason)
        self.is_a_tools = is_a_tools
