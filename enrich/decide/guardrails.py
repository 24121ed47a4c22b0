"""A guardrail's verdict as a step."""

from typing import Any

from ...model.draft import Draft
from ...model.step import Outcome
from ...model.values import as_text
from ..content.chat import read_data
from ..observation import Observation, error_text, fetched

_BLOCKS = ("tripwire_triggered", "tripwireTriggered", "triggered", "blocked", "flagged")
_PASSES = ("passed", "validation_passed", "valid", "is_valid", "allowed", "safe", "is_safe")
_WORDS: dict[str, Outcome] = {
    **dict.fromkeys(("pass", "passed", "allow", "allowed", "safe"), "passed"),
    **dict.fromkeys(("block", "blocked", "guardrail_intervened"), "blocked"),
}


def guardrail_outcome(seen: Observation) -> Outcome | None:
    """What the dialect found, else what the span's output plainly says."""
    if seen.outcome or seen.output is None:
        return seen.outcome
    return _stated(read_data(fetched(seen.output)))


def guardrail_step(seen: Observation, model_said: str | None) -> Draft:
    verdict = fetched(seen.output)
    step = Draft("guardrail", model_said if verdict is None else as_text(verdict))
    step.name, step.outcome = seen.name or seen.span.name or None, guardrail_outcome(seen)
    if seen.failed and step.outcome != "blocked":
        step.failed, step.error = True, error_text(seen)
    return step


def _stated(verdict: Any) -> Outcome | None:
    if isinstance(verdict, dict):
        for key in (*_BLOCKS, *_PASSES):
            if isinstance(flag := verdict.get(key), bool):
                return "blocked" if flag == (key in _BLOCKS) else "passed"
        verdict = verdict.get("action") or verdict.get("verdict")
    return _WORDS.get(verdict.strip().lower()) if isinstance(verdict, str) else None
