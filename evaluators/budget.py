"""A run stays within limits of time, tokens, cost and steps."""

from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from ..model.conversation import as_one_run
from ..model.run import Run
from ..model.score import Score
from ..model.step import counted_calls
from ..model.usage import Tokens
from .base import Evaluator
from .context import Context
from .evidence import whole_conversation
from .verdicts import MissingEvidence, citing, failed, passed, step_name

Limit = Annotated[int, Field(ge=0)]
Amount = Annotated[float, Field(ge=0)]


class _Use(NamedTuple):
    unit: str
    limit: float
    used: float | None
    doubt: str | None = None  # Why more may have been used.
    step: int | None = None  # Where the limit was passed.
    model_call: int | None = None

    def __str__(self) -> str:
        used, limit = (f"{amount or 0:,.8f}".rstrip("0").rstrip(".") for amount in (self.used, self.limit))
        return f"{used} {self.unit} of {limit} allowed"

    @property
    def where(self) -> str:
        if self.step is not None:
            return f", over from {step_name(self.step)}"
        return "" if self.model_call is None else f", over from model call {self.model_call + 1}"


class Budget(Evaluator):
    """Each stated limit holds. A figure that is unknown is not within its limit."""

    type = "budget"

    max_seconds: Amount | None = None
    max_tokens: Limit | None = None
    """Input and output together."""
    max_cost_usd: Amount | None = None
    max_steps: Limit | None = None
    max_tool_calls: Limit | None = None
    max_llm_calls: Limit | None = None
    max_turns: Limit | None = None
    """The turns of the conversation so far."""
    scope: Literal["run", "conversation"] = "run"
    """conversation: the limits are for all turns together."""

    @model_validator(mode="after")
    def _has_a_limit(self) -> Self:
        limits = [name for name in Budget.model_fields if name.startswith("max_")]
        if all(getattr(self, name) is None for name in limits):
            raise ValueError(f"a budget needs one of {', '.join(limits)}")
        return self

    def _scores_each_turn(self) -> bool:
        return self.turns == "each" and (self.scope == "run" or "turns" in self.model_fields_set)

    async def evaluate(self, run: Run, context: Context) -> Score:
        together = self.scope == "conversation"
        turns = await whole_conversation(run, context) if together or self.max_turns is not None else [run]
        if together:
            uses = [use._replace(step=None) for use in self._uses(as_one_run(turns))]
        else:
            uses = list(self._uses(run))
        if self.max_turns is not None:
            uses.append(_Use("turns", self.max_turns, len(turns)))
        if over := [use for use in uses if use.used is not None and use.used > use.limit]:
            step = min((use.step for use in over if use.step is not None), default=None)
            return citing(
                failed("; ".join(f"{use}{use.where}" for use in over), step), *(use.step for use in over)
            )
        if unknown := next((use for use in uses if use.used is None or use.doubt), None):
            raise MissingEvidence(
                f"the {unknown.unit} are unknown" + (f": {unknown.doubt}" if unknown.doubt else "")
            )
        return passed("; ".join(map(str, uses)))

    def _reads_figures(self) -> bool:
        limits = (self.max_seconds, self.max_tokens, self.max_cost_usd, self.max_llm_calls)
        return super()._reads_figures() or any(limit is not None for limit in limits)

    def _uses(self, run: Run) -> Iterator[_Use]:
        usage, unseen = run.usage, run.gap("tool_calls")
        if (seconds := self.max_seconds) is not None:
            took = None if run.duration_ms is None else run.duration_ms / 1000
            yield _Use("seconds", seconds, took, step=_first_late_step(run, seconds))
        if (tokens := self.max_tokens) is not None:
            half = None in (usage.input_tokens, usage.output_tokens)
            doubt = run.gap("tokens") or ("input or output is not reported" if half else None)
            over = _first_over(map(_tokens, run.model_calls), tokens)
            yield _Use("tokens", tokens, _tokens(usage), doubt, model_call=over)
        if (dollars := self.max_cost_usd) is not None:
            over = _first_over((call.cost_usd or 0 for call in run.model_calls), dollars)
            cost = None if usage.cost_usd is None else round(usage.cost_usd, 10)
            yield _Use("US dollars", dollars, cost, run.gap("cost"), model_call=over)
        if (steps := self.max_steps) is not None:
            yield _Use("steps", steps, len(run.steps), unseen, steps)
        if (most := self.max_tool_calls) is not None:
            calls = counted_calls(run.tool_calls)
            yield _Use(
                "tool calls", most, len(calls), unseen, calls[most].step if len(calls) > most else None
            )
        if (most := self.max_llm_calls) is not None:
            yield _Use("model calls", most, usage.llm_calls, model_call=most)


def _tokens(usage: Tokens) -> int:
    return (usage.input_tokens or 0) + (usage.output_tokens or 0)


def _first_over(amounts: Iterable[float], limit: float) -> int | None:
    return next((place for place, total in enumerate(accumulate(amounts)) if total > limit), None)


def _first_late_step(run: Run, seconds: float) -> int | None:
    for place, step in enumerate(run.steps):
        if run.started_at and step.started_at:
            ended = (step.started_at - run.started_at).total_seconds() + (step.duration_ms or 0) / 1000
            if ended > seconds:
                return place
    return None
