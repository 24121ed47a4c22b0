"""Why a run has each of its main values."""

from pydantic import BaseModel

from ...model.run import Run


class Explained(BaseModel):
    value: str | int | float | None
    rule: str | None = None  # None for an unknown value, and in a run that an earlier version built.
    span_id: str | None = None
    gap: str | None = None


def reasons_of(run: Run) -> dict[str, Explained]:
    read, written = run.usage.input_tokens, run.usage.output_tokens
    values = {
        "input": run.input,
        "output": run.output,
        "status": run.stop_reason if run.status == "ok" and run.stop_reason else run.status,
        "agent": run.agent,
        "tokens": None if read is None or written is None else read + written,
        "cost": run.usage.cost_usd,
    }
    return {
        name: Explained(value=value, gap=run.gap(name), **dict(run.why.get(name, {})))
        for name, value in values.items()
    }
