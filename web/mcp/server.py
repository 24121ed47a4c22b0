"""The server: which tools it offers, and how their failures reach the assistant."""

import inspect
from collections.abc import Callable, Mapping
from importlib.metadata import version
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations

from ...access import audit
from ...model.errors import SpanjudgeError
from ...model.validation import choices
from ...model.wording import brief
from ...project.project import Project
from .changes import ChangeTools
from .checks import CheckTools
from .figures import FigureTools
from .replies import NOTICE
from .runs import RunTools
from .topics import TopicTools

_INSTRUCTIONS = (
    "spanjudge stores what AI agents did, with scores. To learn why an agent fails: call `findings`, then "
    "`get_finding` for examples, then `get_run`. `stats` shows where and since when, and `compare` whether a "
    "change helped. A field that is left out is unknown or empty. Where a reply has `next`, repeat the call "
    f"with those arguments added. {NOTICE}"
)
_READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
_ADDS = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=False)
_ASKS_A_MODEL = ToolAnnotations(read_only_hint=False, destructive_hint=False, open_world_hint=True)
_RUNS_AGENTS = ToolAnnotations(read_only_hint=False, destructive_hint=True, open_world_hint=True)
_LONGEST_ERROR = 1000


class _Server(MCPServer):
    async def call_tool(self, name: str, arguments: dict[str, Any], *more: Any, **options: Any) -> Any:
        # The SDK passes over an unknown argument, so a misnamed query would give the figures of all runs.
        known = {tool.name: tool.input_schema["properties"] for tool in await self.list_tools()}
        if name in known and (unknown := sorted(arguments.keys() - known[name].keys())):
            raise ToolError(
                f"{name} has no argument {brief(unknown[0])!r}; {choices(unknown[0], known[name])}"
            )
        audit.acting.set(audit.local_user("mcp"))
        try:
            return await super().call_tool(name, arguments, *more, **options)
        except ToolError as error:
            cause = error.__cause__
            if isinstance(cause, SpanjudgeError | OSError):
                raise ToolError(brief(str(cause), _LONGEST_ERROR)) from None
            raise


def mcp_server(
    project: Project, *, allow_writes: bool = False, variables: Mapping[str, str] | None = None
) -> MCPServer:
    """`variables` lead another spanjudge process to the same store and settings."""
    more = "" if allow_writes else " This server is read-only: its user can start it with --allow-writes."
    server = _Server(
        "spanjudge", instructions=_INSTRUCTIONS + more, version=version("spanjudge"), log_level="ERROR"
    )

    def offer(annotations: ToolAnnotations, *tools: Callable[..., Any]) -> None:
        for tool in tools:
            server.add_tool(
                tool, description=inspect.getdoc(tool), annotations=annotations, structured_output=False
            )

    runs, figures = RunTools(project), FigureTools(project)
    offer(_READS, runs.search_runs, runs.get_run, runs.read_text)
    offer(_READS, figures.stats, figures.findings, figures.get_finding, figures.report, figures.compare)
    topics = TopicTools(project)
    offer(_READS, figures.habits, topics.topics, topics.similar_runs)
    offer(_READS, CheckTools(project).try_check)
    if allow_writes:
        changes = ChangeTools(project, variables or {})
        offer(_ADDS, changes.label_run, changes.save_cases)
        offer(_ASKS_A_MODEL, topics.find_runs)
        offer(_RUNS_AGENTS, changes.run_suite, changes.prove)
    return server
