"""A Python function in this process. Its spans continue the current one."""

import asyncio
import dataclasses
import inspect
import traceback
from collections.abc import AsyncIterator, Callable, Iterator
from pathlib import Path
from typing import Any

from pydantic.json_schema import SkipJsonSchema

from ...model.errors import BadInput
from ...model.step import Step
from ...model.validation import InvalidValue
from ...plugins.user_code import load_function
from ..base import Connector
from ..context import Context
from ..recorder import Recorder
from ..result import AgentFailed
from ..settings import AgentSettings
from ..transport.threads import in_thread, on_agents_loop


class PythonSettings(AgentSettings):
    function: str | SkipJsonSchema[Callable[..., Any]]
    """As module:function, found beside this file. It takes (prompt) or (prompt, context)."""


class PythonConnector(Connector[PythonSettings]):
    """A function, sync or async, that returns text, an AgentResult or a framework's own result."""

    type = "python"
    runs_in = "this_process"
    settings_model = PythonSettings
    model_advice = "let its function take (prompt, context), and read context.model"

    def __init__(self, name: str, settings: PythonSettings, folder: Path) -> None:
        super().__init__(name, settings, folder)
        try:
            named = settings.function
            self._function = load_function(named, folder) if isinstance(named, str) else named
            self._with_context = _caller_with_context(self._function)
        except BadInput as error:
            raise InvalidValue(str(error), ["function"]) from None
        if self._with_context:
            self.delivers = frozenset({"history", "items", "tools", "model", "workspace"})

    async def check(self) -> str:
        return f"imported {self.settings.function}"

    async def call(self, prompt: str, context: Context, recorder: Recorder) -> None:
        reports = _Reports(recorder)
        theirs = dataclasses.replace(context, on_text=reports.text, on_step=reports.step, on_cancel=None)

        def invoke() -> Any:
            returned = self._with_context(prompt, theirs) if self._with_context else self._function(prompt)
            if isinstance(returned, Iterator):
                for item in returned:
                    reports.yielded(item)
                return reports.last_other
            return returned

        try:
            returned = await in_thread(invoke)
            if inspect.isawaitable(returned) or isinstance(returned, AsyncIterator):
                returned = await on_agents_loop(_resolved(returned, reports))
        except Exception as error:
            if not isinstance(error, AgentFailed):
                recorder.result.metadata["traceback"] = "".join(traceback.format_exception(error))[-4000:]
            raise
        finally:
            reports.closed = True
        if reports.failure:
            raise reports.failure
        result = self.read(returned, prompt)
        recorder.count(len(result.output or ""))
        recorder.take(result)


class _Reports:
    """Carries what the function reports, from its thread to the recorder on the caller's loop."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._loop = recorder, asyncio.get_running_loop()
        self.closed = False
        self.failure: Exception | None = None
        self.last_other: Any = None

    def text(self, delta: str) -> None:
        self._send(str(delta))

    def step(self, step: Step) -> None:
        self._send(Step.model_validate(step).model_copy())

    def yielded(self, item: Any) -> None:
        if isinstance(item, str | Step):
            self._send(item)
        else:
            self.last_other = item

    def _send(self, item: str | Step) -> None:
        if self.failure:
            raise self.failure
        if not self.closed:
            self._recorder.count(len(item if isinstance(item, str) else item.model_dump_json()))
            self._loop.call_soon_threadsafe(self._record, item)

    def _record(self, item: str | Step) -> None:
        if self.closed or self.failure:
            return
        try:
            if isinstance(item, str):
                self._recorder.text(item)
            else:
                self._recorder.step(item)
        except Exception as error:
            self.failure = error


async def _resolved(returned: Any, reports: _Reports) -> Any:
    if inspect.isawaitable(returned):
        return await returned
    async for item in returned:
        reports.yielded(item)
        await asyncio.sleep(0)  # Or one that never waits could not be cancelled.
    return reports.last_other


def _caller_with_context(function: Callable[..., Any]) -> Callable[[str, Context], Any] | None:
    """The context goes to a parameter of that name, or to a second one that has no default."""
    try:
        signature = inspect.signature(function)
    except ValueError:  # Some built-in functions have none.
        return None

    def accepts(*arguments: Any, **keywords: Any) -> bool:
        try:
            signature.bind(*arguments, **keywords)
        except TypeError:
            return False
        return True

    if "context" in signature.parameters and accepts("prompt", context=None):
        return lambda prompt, context: function(prompt, context=context)
    if accepts("prompt"):
        return None
    if accepts("prompt", "context"):
        return function
    raise BadInput(f"must take (prompt) or (prompt, context), but takes {signature}")
