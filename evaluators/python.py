"""A user's own function."""

import inspect
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from pydantic import Field, PrivateAttr

from ..model.errors import BadInput
from ..model.run import Run
from ..model.validation import InvalidValue
from ..plugins.user_code import load_function, local_imports_of
from .base import Evaluator, Seconds, Verdict, source_of
from .context import Context


class Python(Evaluator):
    """`function(run)` or `function(run, context)`, sync or async, returns a bool, a number or a Score."""

    type = "python"

    function: str | Callable[..., Any] = Field(exclude=True)
    """"module:function", found beside the file that names it."""
    threshold: float = 0.5
    """The least number that passes."""
    timeout: Seconds = 300

    _loaded: Callable[..., Any] | None = PrivateAttr(None)
    _takes_context: bool = PrivateAttr(False)
    _source: str = PrivateAttr("")

    def prepare(self, folder: Path) -> None:
        try:
            function = (
                load_function(self.function, folder) if isinstance(self.function, str) else self.function
            )
        except BadInput as error:
            raise InvalidValue(str(error), ["function"]) from None
        signature = inspect.signature(function)
        self._takes_context = "context" in list(signature.parameters)[1:]
        try:
            signature.bind(None, **({"context": None} if self._takes_context else {}))
        except TypeError:
            raise InvalidValue("the function must take (run) or (run, context)", ["function"]) from None
        self._loaded, self._source = function, source_of(function) + local_imports_of(function, folder)

    def depends_on(self) -> Any:
        self._function()
        return [self.function if isinstance(self.function, str) else None, self._source]

    def evaluate(self, run: Run, context: Context) -> Verdict | Awaitable[Verdict]:
        function = self._function()
        verdict = function(run, context=context) if self._takes_context else function(run)
        return _when_done(verdict) if inspect.isawaitable(verdict) else _stated(verdict)

    def _function(self) -> Callable[..., Any]:
        if not self._loaded:
            self.prepare(Path.cwd())
        assert self._loaded
        return self._loaded

    def _runs_users_code(self) -> bool:
        return True


def _stated(verdict: Verdict) -> Verdict:
    if verdict is None:  # More often a forgotten `return` than a wish for no score.
        raise BadInput("the function returned None, not a bool, a finite number or a Score")
    return verdict


async def _when_done(verdict: Awaitable[Verdict]) -> Verdict:
    return _stated(await verdict)
