"""What a replayed run took from its recordings, and where it left them."""

from contextlib import suppress

from pydantic import BaseModel, Field, ValidationError

from .run import Run
from .values import Json, Text, as_text
from .wording import brief

DIVERGED, RECORDINGS_USED = "diverged", "recordings_used"  # Keys of a run's metadata.
PROXIED = "proxied"  # Likewise, of a replay through the model's API.
BORROWED = "borrowed"  # Likewise: the tools whose results were borrowed in its conversation so far.
REPLAY_GAP = "recordings"  # The gap of a replay in which a real tool may have run.


class RecordingsUsed(BaseModel):
    """`now` and `earlier` are places in the case's `recorded_tools`: of this turn, and of those before."""

    now: list[int] = Field(default_factory=list)
    earlier: list[int] = Field(default_factory=list)
    refused: dict[Text, Text] = Field(default_factory=dict)  # What the agent was told, by the tool's name.
    wrapped: list[Text] = Field(default_factory=list)  # The tools that the agent had replaced, by name.


def recordings_used(run: Run) -> RecordingsUsed | None:
    if run.case and run.case.recorded_tools is not None and RECORDINGS_USED in run.metadata:
        with suppress(ValidationError):  # An imported file may hold anything.
            return RecordingsUsed.model_validate(run.metadata[RECORDINGS_USED])
    return None


class Proxied(BaseModel):
    """What the proxy did in one turn."""

    requests: int = 0  # The agent's own. The proxy may have called the model several times for each.
    answered: list[Text] = Field(default_factory=list)  # The ids of the calls that the agent never saw.
    let_through: list[Text] = Field(default_factory=list)  # The names of the tools that may run.
    withheld: list[Text] = Field(default_factory=list)  # The vendor's own tools, which were not offered.
    unapplied: list[Text] = Field(default_factory=list)  # The changes that fitted no request so far.


def proxied(run: Run) -> Proxied | None:
    if run.case and run.case.recorded_tools is not None and PROXIED in run.metadata:
        with suppress(ValidationError):  # An imported file may hold anything.
            return Proxied.model_validate(run.metadata[PROXIED])
    return None


class Divergence(BaseModel):
    tool: Text
    arguments: Json = None
    repeats: int = 0  # How many calls just like it were answered before it, in its run.

    def __str__(self) -> str:
        call = f"{self.tool}({brief(as_text(self.arguments), 200) if self.arguments else ''})"
        return f"the run diverged at {call}, for which the case has no recording"


def divergence_of(run: Run) -> Divergence | None:
    if run.case and run.case.recorded_tools is not None and DIVERGED in run.metadata:
        with suppress(ValidationError):  # An imported file may hold anything.
            return Divergence.model_validate(run.metadata[DIVERGED])
    return None


def diverging_step(run: Run, divergence: Divergence) -> int | None:
    places = [
        place
        for place, step in enumerate(run.steps)
        if step.type == "action"
        and step.tool_name == divergence.tool
        and (step.arguments or {}) == (divergence.arguments or {})
    ]
    return next(iter(places[divergence.repeats :]), None)


def until_divergence(run: Run, divergence: Divergence) -> Run | None:
    """The run as far as its tools were answered truly. None if its steps do not show the call."""
    if (end := diverging_step(run, divergence)) is None:
        return None
    while end < len(run.steps) and run.steps[end].type == "action":  # They were asked for together.
        end += 1
    gaps = [f"output: {divergence}", *run.gaps]
    return run.model_copy(update={"steps": run.steps[:end], "output": None, "gaps": gaps})
