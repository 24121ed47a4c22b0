"""Claude Code, run once for each prompt with `--print`."""

import os
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, PositiveInt

from ...model.values import as_text, clean_text
from ...model.wording import brief
from ..base import Connector
from ..context import Context, items_as_text
from ..recorder import Recorder
from ..result import AgentFailed
from ..settings import CommandLine, Seconds, from_environment
from ..transport.decoding import Lines, Utf8Stream, mapping
from ..transport.process import find_program, run_program
from .claude_code_stream import ClaudeCodeStream
from .command import ProgramSettings, from_workspace

_TELEMETRY = {
    "CLAUDE_CODE_ENABLE_TELEMETRY": "1",
    "CLAUDE_CODE_ENHANCED_TELEMETRY_BETA": "1",
    "OTEL_TRACES_EXPORTER": "otlp",
    "OTEL_LOGS_EXPORTER": "otlp",
    "OTEL_METRICS_EXPORTER": "none",
    "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
    # A run that is ended early loses what it had not exported.
    "OTEL_TRACES_EXPORT_INTERVAL": "1000",
    "OTEL_LOGS_EXPORT_INTERVAL": "1000",
}
_CONTENT = {
    f"OTEL_LOG_{what}": "1"
    for what in ("USER_PROMPTS", "TOOL_DETAILS", "TOOL_CONTENT", "ASSISTANT_RESPONSES")
}

Tools = Annotated[list[str], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)]


def _default_timeout() -> Any:
    milliseconds = os.environ.get("CLAUDE_CODE_TIMEOUT") or "300000"
    try:
        return float(milliseconds) / 1000
    except ValueError:
        return ValueError("CLAUDE_CODE_TIMEOUT must be a number of milliseconds")


def _raise_if_error(value: Any) -> Any:
    """pydantic reports what a validator raises, but not what a default raises."""
    if isinstance(value, ValueError):
        raise value
    return value


class ClaudeCodeSettings(ProgramSettings):
    command: CommandLine = Field(default_factory=from_environment("CLAUDE_CODE_COMMAND", "claude"))
    """The program. Default: CLAUDE_CODE_COMMAND, or claude."""
    timeout: Annotated[Seconds, BeforeValidator(_raise_if_error)] = Field(default_factory=_default_timeout)
    """Seconds that one call may take. Default: CLAUDE_CODE_TIMEOUT (milliseconds), or 300."""
    model: str | None = None
    """The model, unless a run chooses one."""
    allowed_tools: Tools = Field(default_factory=list)
    """What it may do without asking, such as Edit or Bash(pytest *). Nobody is there to be asked."""
    disallowed_tools: Tools = Field(default_factory=list)
    """What it may never do."""
    permission_mode: str | None = None
    """Passed as --permission-mode. Without it, Claude Code's own settings decide."""
    max_turns: PositiveInt | None = None
    """How often it may call the model for one prompt."""
    system_prompt: str | None = None
    """Appended to its own system prompt."""
    args: list[str] = Field(default_factory=list)
    """More arguments, as they are."""
    telemetry: bool = True
    """Whether to switch its spans and logs on, with their content."""


class ClaudeCodeConnector(Connector[ClaudeCodeSettings]):
    """The Claude Code command-line program."""

    type = "claude-code"
    runs_in = "subprocess"
    settings_model = ClaudeCodeSettings
    delivers = frozenset({"history", "items", "model", "workspace"})

    def _program(self, context: Context, environment: dict[str, str]) -> list[str]:
        program, *rest = self.settings.command
        rest = [
            from_workspace(word, self.folder, context.workspace) if context.workspace else word
            for word in rest
        ]
        return [find_program(program, self.folder, environment), *rest]

    async def check(self) -> str:
        context, version = Context(), bytearray()
        environment = self.settings.environment(context)
        command = [*self._program(context, environment), "--version"]
        cwd = self.settings.working_folder(self.folder, context)
        (
            await run_program(command, cwd=cwd, environment=environment, on_stdout=version.extend)
        ).require_success()
        return f"found {command[0]}, version {brief(version.decode(errors='replace'), 60)}"

    async def call(self, prompt: str, context: Context, recorder: Recorder) -> None:
        earlier = mapping(context.previous and context.previous.carry)
        instructions = earlier["instructions"] if earlier.get("session") else self._instructions(context)
        environment = self._environment(context)
        command = [*self._program(context, environment), *self._options(context)]
        if earlier.get("session"):
            command.append(f"--resume={earlier['session']}")
        stream = ClaudeCodeStream(recorder)
        lines = Lines(stream.line)
        stdout = Utf8Stream(lines.feed)
        try:
            with ExitStack() as stack:
                if instructions:  # In a file, because an argument's length is limited.
                    folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="spanjudge-"))
                    (file := Path(folder, "instructions.txt")).write_text(
                        clean_text(instructions), encoding="utf-8"
                    )
                    command += ["--append-system-prompt-file", str(file)]
                ended = await run_program(
                    [*command, *self.settings.args],
                    cwd=self.settings.working_folder(self.folder, context),
                    environment=environment,
                    stdin=clean_text(prompt).encode(),
                    on_stdout=stdout.feed,
                    count=recorder.count,
                )
            stream.line(lines.unfinished)
        finally:
            recorder.result.carry = {"session": stream.session_id, "instructions": instructions}
        if stream.error:
            raise AgentFailed(f"Claude Code failed: {stream.error}")
        ended.require_success()
        stdout.end()
        stream.require_result()

    def _options(self, context: Context) -> list[str]:
        settings = self.settings
        valued = {
            "model": context.model or settings.model,
            "allowedTools": ",".join(settings.allowed_tools),
            "disallowedTools": ",".join(settings.disallowed_tools),
            "permission-mode": settings.permission_mode,
            "max-turns": settings.max_turns,
        }
        options = ["--print", "--output-format", "stream-json", "--verbose"]
        if context.on_text:
            options.append("--include-partial-messages")
        return options + [
            word for name, value in valued.items() if value for word in (f"--{name}", str(value))
        ]

    def _instructions(self, context: Context) -> str:
        """A session cannot be started with messages in it, so a case's history is told as a transcript."""
        transcript = "\n".join(as_text(message) for message in context.history)
        history = transcript and f"The conversation so far, one JSON message a line:\n{transcript}"
        return "\n\n".join(filter(None, [self.settings.system_prompt, items_as_text(context), history]))

    def _environment(self, context: Context) -> dict[str, str]:
        environment = self.settings.environment(context)
        if self.settings.telemetry and any(
            name.startswith("OTEL_") and name.endswith("_ENDPOINT") for name in environment
        ):
            chosen = {*self.settings.env, *context.env}
            environment |= {name: value for name, value in _TELEMETRY.items() if name not in chosen}
            # Content goes only where spanjudge pointed the telemetry.
            if context.env and not any(
                name.endswith("_ENDPOINT") and name.startswith("OTEL_") for name in self.settings.env
            ):
                environment = _CONTENT | environment
        return environment
