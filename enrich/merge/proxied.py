"""A replay through the model's API. The proxy saw every model call, and the agent may have run no tool."""

from collections.abc import Sequence

from ...model.capture import Capture
from ...model.divergence import REPLAY_GAP, Proxied, proxied
from ...model.messages import message_steps
from ...model.run import Reason, Run
from ...model.usage import ModelCall, Tokens, Usage, summed_usage
from ...model.values import to_nanos
from ...model.wording import brief
from ..decide.prices import listed_cost, own_cost
from ..observation import TokenCounts
from ..settings import Price

_USAGE_GAPS = ("tokens:", "cost:", "llm_calls:")


def settle_proxied(run: Run, captures: Sequence[Capture], prices: dict[str, Price]) -> None:
    """Takes the proxy's model calls, and makes the run an error if a real tool may have run in it."""
    if not (seen := proxied(run)):
        return
    if cause := _escape(run, seen):
        run.gaps.append(f"{REPLAY_GAP}: {cause}")
        run.status, run.error = "error", cause
    elif capture := next((one for one in captures if one.model_calls), None):
        _take_calls(run, capture, prices)


def _escape(run: Run, seen: Proxied) -> str | None:
    assert run.case
    told = {step.tool_name for message in run.case.history for step in message_steps(message)}
    for call in run.tool_calls:
        if call.name in seen.let_through or call.state in ("pending", "denied"):
            continue
        # Only a call that ran has a span of its own.
        if call.duration_ms is not None or not (call.id in seen.answered or call.name in told):
            name = brief(call.name or "a tool")
            return (
                f"the agent made a call of {name} that the proxy never gave it, so its real tool may have run"
            )
    served = sum(bool(call.output_tokens) for call in run.model_calls)
    is_unseen = not seen.requests and run.status == "ok" and not run.stop_reason and run.gap("spans")
    if served > seen.requests or is_unseen:
        return "the agent answered without the proxy, so its real tools may have run"
    return None


def _take_calls(run: Run, capture: Capture, prices: dict[str, Price]) -> None:
    """To the agent and its spans, all the calls behind one answer look like one."""
    run.model_calls = [_priced(call, run, prices) for call in capture.model_calls or ()]
    parts = [Usage(**call.model_dump(include=set(Tokens.model_fields))) for call in run.model_calls]
    run.usage = summed_usage(parts)
    run.usage.llm_calls = capture.usage.llm_calls if capture.usage else None
    run.models = list(dict.fromkeys(call.model for call in run.model_calls if call.model))
    run.disagreements = [one for one in run.disagreements if not one.partition(":")[0].endswith(" tokens")]
    run.gaps = [gap for gap in run.gaps if not gap.startswith(_USAGE_GAPS)]
    run.why["tokens"] = run.why["cost"] = Reason(rule="capture")
    if None in (run.usage.input_tokens, run.usage.output_tokens):
        run.gaps += ["tokens: the model did not count those of every call", "cost: the tokens are unknown"]
        del run.why["tokens"], run.why["cost"]
    elif run.usage.cost_usd is None:
        unpriced = sorted({call.model or "the model" for call in run.model_calls if call.cost_usd is None})
        run.gaps.append(f"cost: no price is known for {', '.join(unpriced)}")
        del run.why["cost"]
    else:
        run.usage.cost_usd = round(run.usage.cost_usd, 12)


def _priced(call: ModelCall, run: Run, prices: dict[str, Price]) -> ModelCall:
    cost = call.cost_usd
    if call.input_tokens is not None and call.output_tokens is not None:
        tokens = TokenCounts(
            call.input_tokens, call.output_tokens, call.cache_read_tokens, call.cache_write_tokens
        )
        at_ns = to_nanos(call.started_at) if call.started_at else 0
        costs = (own_cost(prices, (call.model,), tokens), cost, listed_cost(call.model, None, at_ns, tokens))
        cost = next((one for one in costs if one is not None), None)
    return call.model_copy(update={"cost_usd": cost, "agent": call.agent or run.agent})
