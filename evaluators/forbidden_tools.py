"""Some tools are never called."""

from pydantic import Field

from ..model.run import Run
from ..model.score import Score
from ..model.wording import counted
from .base import Evaluator, OneOrMore
from .context import Context
from .evidence import is_named, named_calls
from .verdicts import call_at, failed, passed


class ForbiddenTools(Evaluator):
    """None of these tools is called. A call that failed, waits for approval or was denied counts too."""

    type = "forbidden_tools"

    tools: OneOrMore[str] = Field(min_length=1)
    """Names, in which `*` stands for any text."""

    def evaluate(self, run: Run, context: Context) -> Score:
        for call in run.tool_calls:
            if is_named(call, self.tools):
                held_back = {"pending": "; it waits for approval", "denied": "; it was denied"}
                return failed(
                    f"{call_at(call)}, which is forbidden{held_back.get(call.state, '')}", call.step
                )
        return passed(f"{counted(len(named_calls(run)), 'call')}, none forbidden")
