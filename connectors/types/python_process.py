"""A `python` agent in an interpreter of its own: one process for each conversation."""

import asyncio
import json
import subprocess
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from ...model.step import Step
from ...model.values import plain_json
from ..context import Context
from ..frameworks import READ_ATTRIBUTES
from ..recorder import Recorder
from ..replay import add_event, all_recordings, borrow
from ..result import AgentFailed
from ..transport.process import Exit, run_program
from . import python_child

# Run as a script, its folder would come first on the path, and our `openai.py` would hide the agent's.
_RUN = "import runpy, sys; runpy.run_path(sys.argv.pop(1), run_name='__main__')"
_EXIT_SECONDS = 5
_PLAIN = ("conversation_id", "has_turns", "history", "tools", "system", "continues", "model", "trace_id")


def _command(python: str, function: str) -> list[str]:
    return [python, "-c", _RUN, python_child.__file__, function]


def takes_context(
    python: str, function: str, folder: Path, environment: Mapping[str, str], seconds: float
) -> bool:
    """Loads the function, without calling it. Raises AgentFailed if that cannot be done."""
    try:
        ended = subprocess.run(
            _command(python, function),
            cwd=folder,
            env=environment,
            input=b"",
            capture_output=True,
            timeout=seconds,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        cause = getattr(error, "strerror", None) or f"it took more than {seconds:g} s (`timeout`)"
        raise AgentFailed(f"cannot load {function} in {python}: {cause}") from None
    if not (reply := _decoded(ended.stdout.strip().rpartition(b"\n")[2])):
        raise AgentFailed(Exit(python, ended.returncode, ended.stderr.decode(errors="replace")).describe())
    if "error" in reply:
        raise AgentFailed(reply["error"])
    return bool(reply["takes_context"])


class AgentProcess:
    """It lives through the turns, so that what the agent keeps in memory does too."""

    def __init__(self, python: str, function: str, folder: Path, environment: Mapping[str, str]) -> None:
        self.takes_context = True
        self._input: asyncio.Future[asyncio.WriteTransport] = asyncio.get_running_loop().create_future()
        self._lines: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._partial = bytearray()
        self._count: Callable[[int], None] = lambda size: None
        self._running = asyncio.create_task(
            run_program(
                _command(python, function),
                cwd=folder,
                environment=environment,
                stdin=self._input.set_result,
                on_stdout=self._received,
                count=lambda size: self._count(size),
            )
        )
        self._running.add_done_callback(lambda _: self._lines.put_nowait(None))

    async def call(self, prompt: str, context: Context, recorder: Recorder) -> Any:
        """What the function returned."""
        self._count = recorder.count
        started: list[asyncio.Future[Any]] = [self._input, self._running]
        await asyncio.wait(started, return_when=asyncio.FIRST_COMPLETED)
        if not self._running.done():
            self._input.result().write(json.dumps(_request(prompt, context)).encode() + b"\n")
        while (line := await self._lines.get()) is not None:
            reply = _decoded(line)
            if "text" in reply:
                recorder.text(reply["text"])
            elif "step" in reply:
                recorder.step(Step.model_validate(reply["step"]))
            elif "takes_context" in reply:
                self.takes_context = reply["takes_context"]
            elif "replay" in reply and context.recorded_tools:
                add_event(context.recorded_tools, reply["replay"])
            elif "borrow" in reply and context.recorded_tools:
                lent = await asyncio.to_thread(borrow, context.recorded_tools, *reply["borrow"])
                self._input.result().write(json.dumps(lent).encode() + b"\n")
            elif reply:
                if "error" in reply:
                    recorder.result.metadata["traceback"] = reply["traceback"]
                    raise AgentFailed(reply["error"])
                return reply["returned"]
        raise AgentFailed(self._running.result().describe())

    async def end(self, *, at_once: bool) -> None:
        """Ends it and all its children. Unless `at_once`, it may first finish its own clean-up."""
        try:
            if self._input.done() and not at_once:
                self._input.result().close()
                await asyncio.wait([self._running], timeout=_EXIT_SECONDS)
        finally:
            self._running.cancel()
            await asyncio.gather(self._running, return_exceptions=True)

    def _received(self, chunk: bytes) -> None:
        self._partial += chunk
        if b"\n" in chunk:
            *lines, self._partial = self._partial.split(b"\n")
            for line in lines:
                self._lines.put_nowait(bytes(line))


def _request(prompt: str, context: Context) -> dict[str, Any]:
    previous = context.previous and context.previous.model_dump(mode="json") | {
        "carry": context.previous.carry
    }
    needs = {
        "`recorded_tools`": context.recorded_tools,
        "a history": context.continues,
        "a model": context.model,
    }
    fields = {name: getattr(context, name) for name in (*_PLAIN, "traceparent", "env", "items", "workspace")}
    return {
        "prompt": prompt,
        "context": plain_json(fields | {"previous": previous}),
        "recordings": all_recordings(context.recorded_tools) if context.recorded_tools else None,
        "needs_context": next((name for name, value in needs.items() if value), None),
        "attributes": READ_ATTRIBUTES,
    }


class _Object(dict[str, Any]):
    """Stands for an object of the other process: its fields as data, and its attributes as attributes."""

    def __init__(self, sent: dict[str, Any]) -> None:
        super().__init__(sent["fields"] if isinstance(sent["fields"], dict) else {})
        self._text = sent["text"]
        vars(self).update(attributes := sent[python_child.OBJECT])
        if "new_messages" in attributes:
            self.new_messages = lambda: attributes["new_messages"]

    def __bool__(self) -> bool:
        return True

    def __str__(self) -> str:
        return self._text or super().__str__()


def _decoded(line: bytes) -> dict[str, Any]:
    """Empty for a line that is not ours: a wrapper around the interpreter may print before it starts."""
    with suppress(ValueError):
        reply = json.loads(
            line, object_hook=lambda data: _Object(data) if python_child.OBJECT in data else data
        )
        return reply if isinstance(reply, dict) else {}
    return {}
