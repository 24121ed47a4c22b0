"""A limit on what the agents of one or several launches may spend on their models."""

from collections.abc import Iterable
from dataclasses import dataclass

from ..model.run import Run
from ..model.usage import Usage


@dataclass
class Budget:
    """Trials that have begun are finished, so it can be passed by what those cost. None is no limit."""

    usd: float | None = None
    model_calls: int | None = None  # It also holds for a model with no known price.
    spent_usd: float = 0.0
    made_calls: int = 0
    unpriced_runs: int = 0  # Their cost is not in `spent_usd`.

    def charge_runs(self, runs: Iterable[Run]) -> None:
        for run in runs:
            self.charge(run.usage)

    def charge(self, usage: Usage) -> None:
        self.spent_usd += usage.cost_usd or 0.0
        self.made_calls += usage.llm_calls or 0
        self.unpriced_runs += usage.cost_usd is None and bool(usage.llm_calls)

    @property
    def exhausted(self) -> str | None:
        """Why nothing more may be spent."""
        if self.usd is not None and self.spent_usd >= self.usd:
            return f"the budget of ${self.usd:g} is spent"
        if self.model_calls is not None and self.made_calls >= self.model_calls:
            return f"the budget of {self.model_calls:,} model calls is spent"
        if self.usd is not None and self.model_calls is None and self.unpriced_runs:
            return "the budget cannot be kept, since a run's cost is unknown: add its model to `prices`"
        return None
