"""A command, such as a test suite, succeeds on what the agent left in its workspace."""

import asyncio

from pydantic import Field

from ..model.errors import BadInput
from ..model.run import Run
from ..model.score import Score
from ..model.wording import brief
from .base import Evaluator, Seconds, Turns
from .context import Context
from .verdicts import MissingEvidence, failed, passed

_SHELL_FOUND_NO_PROGRAM = 127


class Command(Evaluator):
    """The command exits with 0 in the trial's workspace. Once that is gone, the verdict stands."""

    type = "command"

    turns: Turns = "final"
    command: list[str] | str = Field(min_length=1)
    """A program and its arguments, or a line for `sh`."""
    timeout: Seconds = 600
    """Taking longer is a failure, since the agent's code may hang."""
    pass_env: list[str] = Field(default_factory=list)
    """The names of variables that it gets although they hold credentials."""

    async def evaluate(self, run: Run, context: Context) -> Score | None:
        if not context.workspace:
            earlier = run.scores.get(self.name)
            if earlier and earlier.evaluator == self.type:
                # Another command's verdict stays as it is, and is not passed off as this one's.
                return earlier if earlier.fingerprint == self.fingerprint else None
            had_one = run.case and run.case.workspace
            raise MissingEvidence("the workspace is gone" if had_one else "the run has no workspace")
        is_line = isinstance(self.command, str)
        shown = brief(self.command if is_line else " ".join(self.command))
        try:
            async with asyncio.timeout(self.timeout):
                code, output = await context.run_in_workspace(
                    ["sh", "-c", self.command] if isinstance(self.command, str) else self.command,
                    self.pass_env,
                )
        except TimeoutError:
            return failed(f"`{shown}` took more than {self.timeout:g} s")
        if not code:
            return passed(f"`{shown}` exited with 0", exit_code=code, output=output)
        ending = brief(" | ".join(line for line in output.splitlines()[-4:] if line.strip())[-400:], 400)
        if is_line and code == _SHELL_FOUND_NO_PROGRAM:
            raise BadInput(f"`{shown}` could not be started: {ending}")
        explanation = f"`{shown}` exited with {code}" + (f": {ending}" if ending else "")
        return failed(explanation, exit_code=code, output=output)
