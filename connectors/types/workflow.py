"""An OpenAgentFlow file: compiled once, and run as a program for each case."""

import json
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import Field

from ...model.step import Step
from ...model.usage import Usage
from ...model.validation import InvalidValue, choices
from ...model.values import Json, from_nanos
from ...workflows import WorkflowError, compile_file
from ...workflows.running import script_file
from ...workflows.state_values import initial_state, read_json, typed
from ...workflows.targets import TARGETS, adapter_for
from ..base import Connector
from ..context import Context
from ..recorder import Recorder
from ..result import AgentFailed
from ..transport.decoding import Lines, Utf8Stream, decode_json, mapping
from ..transport.process import find_program, run_program
from .command import ProgramSettings


class WorkflowSettings(ProgramSettings):
    file: str
    """The .oaf file, or the JSON of its IR."""
    target: str | None = None
    """The framework: langgraph, autogen or crewai. Default: the workflow's runtime, or langgraph."""
    tools: str | None = None
    """The Python module, or .py file, that has the agents' tools."""
    input_variable: str | None = None
    """The state variable that takes a case's input. Default: the one that is required."""
    output_variable: str | None = None
    """The state variable that holds the answer. Default: the last agent's reply."""
    state: dict[str, Json] = Field(default_factory=dict)
    """Initial values for every case."""
    python: str | None = None
    """The interpreter that has the framework. Default: spanjudge's own."""


class WorkflowConnector(Connector[WorkflowSettings]):
    """A multi-agent workflow in an OpenAgentFlow (.oaf) file."""

    type = "workflow"
    runs_in = "subprocess"
    settings_model = WorkflowSettings

    def __init__(self, name: str, settings: WorkflowSettings, folder: Path) -> None:
        super().__init__(name, settings, folder)
        if settings.target and settings.target not in TARGETS:
            raise InvalidValue(f"unknown target; {choices(settings.target, TARGETS)}", ["target"])
        path = folder / Path(settings.file).expanduser()
        try:
            adapter = adapter_for(compile_file(path).checked_ir(), settings.target)
            self._script = adapter.generate()
        except OSError as error:
            raise InvalidValue(f"cannot read {path}: {error.strerror}", ["file"]) from None
        except WorkflowError as error:
            raise InvalidValue(str(error), ["file"]) from None
        self._workflow, self._rules = adapter.workflow, adapter.rules
        self._entry = next(agent for agent in self._workflow.agents if agent.name == adapter.flow.entry)
        self._check_variables()
        # A chosen model serves the agents that name none.
        open_to_choice = any(agent.model is None for agent in self._workflow.agents)
        self.delivers = frozenset({"items", "model"} if open_to_choice else {"items"})

    def _check_variables(self) -> None:
        settings = self.settings
        named = {(key,): getattr(settings, key) for key in ("input_variable", "output_variable")}
        for location, name in [*named.items(), *((("state", name), name) for name in settings.state)]:
            if name is not None and name not in self._rules:
                raise InvalidValue(
                    f"{name!r} is not a state variable; {choices(name, self._rules)}", location
                )
        _, problems = initial_state(settings.state, {name: self._rules[name] for name in settings.state})
        if problems:
            raise InvalidValue("; ".join(problems), ["state"])

    def undelivered(self, context: Context) -> list[str]:
        strays = any(item.description not in self._rules for item in context.items)
        return super().undelivered(context) + (["context"] if strays else [])

    async def check(self) -> str:
        environment = self.settings.environment(Context())
        with script_file(self._script) as script:  # Printing its help makes it import the framework.
            command = [self._interpreter(environment), str(script), "--help"]
            (await run_program(command, cwd=self.folder, environment=environment)).require_success()
        tools = {tool for agent in self._workflow.agents for tool in agent.tools}
        if tools and not (self.settings.tools or environment.get("OAF_TOOLS")):
            raise AgentFailed(f"`tools` must name the Python module that has {', '.join(sorted(tools))}")
        return f"{self.settings.file} compiles, with {len(self._workflow.agents)} agent(s)"

    async def call(self, prompt: str, context: Context, recorder: Recorder) -> None:
        state = self._state(prompt, context, recorder)
        environment = self.settings.environment(context)
        if context.model:
            environment["OAF_DEFAULT_MODEL"] = context.model
        if tools := self.settings.tools:
            environment["OAF_TOOLS"] = str(self.folder / tools) if tools.endswith(".py") else tools
        events = _Events(recorder)
        answer = [f"--answer={name}"] if (name := self.settings.output_variable) else []
        with script_file(self._script) as script:
            ended = await run_program(
                [self._interpreter(environment), str(script), "--events", "--input=-", *answer],
                cwd=self.settings.working_folder(self.folder, Context()),
                environment=environment,
                stdin=json.dumps(state).encode(),
                on_stdout=Utf8Stream(Lines(events.read).feed).feed,
                count=recorder.count,
            )
        if not events.ended:
            raise AgentFailed(ended.describe())

    def _interpreter(self, environment: dict[str, str]) -> str:
        python = self.settings.python
        return find_program(python, self.folder, environment) if python else sys.executable

    def _state(self, prompt: str, context: Context, recorder: Recorder) -> dict[str, Any]:
        """The settings' state, under the context items that name a variable, under the case's input."""
        items = {item.description: item.value for item in context.items if item.description in self._rules}
        state = self.settings.state | items
        if given := self._from_prompt(prompt, state):
            state |= given
        elif prompt:  # The first agent reads nothing, and nothing is required.
            recorder.result.metadata.setdefault("undelivered", []).append("input")
        if problems := initial_state(state, self._rules)[1]:
            raise AgentFailed(f"the case does not fit the workflow's state: {'; '.join(problems)}")
        return state

    def _from_prompt(self, prompt: str, state: dict[str, Any]) -> dict[str, Any]:
        if not self.settings.input_variable:
            with suppress(ValueError):
                given = read_json(prompt)
                if isinstance(given, dict) and any(key in self._rules for key in given):
                    return given
        if not prompt or not (name := self.settings.input_variable or self._prompt_variable(state)):
            return {}
        try:
            return {name: typed(prompt, self._rules[name].type, name, convert=True)}
        except ValueError as error:
            raise AgentFailed(f"the case's input does not fit the workflow's state: {error}") from None

    def _prompt_variable(self, state: dict[str, Any]) -> str | None:
        """The only required variable that still lacks a value, else the first agent's only such input."""
        lacking = [name for name, rule in self._rules.items() if name not in state and rule.default is None]
        written = {name for agent in self._workflow.agents for name in agent.outputs}
        inputs = [name for name in self._entry.inputs if name in lacking]
        candidates = (
            [name for name in lacking if self._rules[name].required]
            or [name for name in inputs if name not in written]
            or inputs
            or self._entry.inputs
        )
        if len(candidates) > 1:
            raise AgentFailed(
                f"the case's input could go into {' or '.join(candidates)}: "
                "set `input_variable`, or write the input as a JSON object"
            )
        return candidates[0] if candidates else None


class _Events:
    """Reads the lines that a script prints with `--events`."""

    def __init__(self, recorder: Recorder) -> None:
        self._recorder, self._result = recorder, recorder.result
        self._usages: list[dict[str, Any]] = []
        self._models: set[str] = set()
        self._started: float | None = None
        self.ended = False

    def read(self, line: str) -> None:
        if not line.startswith('{"event"'):
            return  # Printed while Python started, by a sitecustomize for instance.
        event = mapping(decode_json(line, "an event of the workflow"))
        kind = event["event"]
        if kind == "turn":
            self._started = self._started or event["time"]
            self._result.trajectory = self._recorder.steps
            self._result.metadata.setdefault("route", []).append(event["agent"])
        elif kind == "reply":
            self._reply(event)
        elif kind == "tool_call":
            self._step(event, "action", arguments=event["arguments"])
        elif kind == "tool_result":
            failed, result = event["failed"], event["result"]
            self._step(event, "tool_result", result=result, failed=failed, error=result if failed else None)
        elif kind == "warning":
            self._result.metadata.setdefault("warnings", []).append(event["message"])
        elif kind == "end":
            self._end(event)

    def _step(self, event: dict[str, Any], kind: Any, **fields: Any) -> None:
        step = Step(
            type=kind,
            agent=event["agent"],
            tool_name=event.get("name"),
            tool_call_id=event.get("id"),
            started_at=from_nanos(int(event["time"] * 1e9)),
            **fields,
        )
        self._recorder.step(step)

    def _reply(self, event: dict[str, Any]) -> None:
        if event["thinking"]:
            self._step(event, "thinking", content=event["thinking"])
        if event["text"]:
            self._recorder.text(event["text"])
            self._step(event, "assistant", content=event["text"])
        self._usages.append(event["usage"])
        # A total with a part missing would understate, so it stays unknown.
        counts = {key: [usage[key] for usage in self._usages] for key in event["usage"]}
        totals = {key: sum(parts) for key, parts in counts.items() if None not in parts}
        self._result.usage = Usage(llm_calls=len(self._usages), **totals)
        self._models.add(event["model"])
        self._result.model = event["model"] if len(self._models) == 1 else None

    def _end(self, event: dict[str, Any]) -> None:
        result, self.ended = self._result, True
        if self._started:  # The run's own duration is mostly that of importing the framework.
            result.metadata["workflow_ms"] = round((event["time"] - self._started) * 1000)
        if event["state"] is not None:
            result.metadata["state"] = event["state"]
        if event["error"]:
            result.status, result.error = "timeout" if event["timed_out"] else "error", event["error"]
        result.output = event["answer"]
