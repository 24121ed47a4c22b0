"""A run's tokens and cost, told apart by model, in flat fields that both stores can sum."""

from typing import Any

from ..model.run import Run
from ..model.usage import Usage, summed_usage

SHARE_PLACES = ("model_1", "model_2", "model_3", "model_4")  # A run with more models is read instead.
SHARED = ("input_tokens", "output_tokens", "cost_usd")


def usage_by_model(run: Run) -> dict[str | None, Usage]:
    """From its model calls. A model that took part, and has no call of its own, has unknown usage."""
    called = [call.model for call in run.model_calls]
    models = list(dict.fromkeys([*(run.models or filter(None, [run.model])), *called]))
    if len(models) < 2:
        return {models[0] if models else None: run.usage}
    calls: dict[str | None, list[Usage]] = {model: [] for model in models}
    for call in run.model_calls:
        calls[call.model].append(Usage.model_construct(**{name: getattr(call, name) for name in SHARED}))
    return {model: summed_usage(own or [Usage()]) for model, own in calls.items()}


def share_values(run: Run, name_length: int) -> dict[str, Any]:
    """`model_count`, and the places of a run that has several models. One model's share is the run's."""
    shares = usage_by_model(run)
    values: dict[str, Any] = _NO_SHARES | {"model_count": len(shares)}
    if 1 < len(shares) <= len(SHARE_PLACES):
        for place, (model, usage) in zip(SHARE_PLACES, shares.items(), strict=False):
            values[f"{place}.name"] = model and model[:name_length]
            values |= {f"{place}.{name}": getattr(usage, name) for name in SHARED}
    return values


_NO_SHARES: dict[str, Any] = {f"{place}.{name}": None for place in SHARE_PLACES for name in ("name", *SHARED)}
