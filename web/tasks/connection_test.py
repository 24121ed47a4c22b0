"""Checks an agent's settings, saved or not."""

from contextlib import aclosing, nullcontext
from pathlib import Path
from typing import Any

from ...connectors.context import Context
from ...connectors.result import AgentFailed
from ...connectors.transport.web import ErrorStatus
from ...connectors.web_connector import WebConnector
from ...experiments.runner import Runner
from ...project.agents import AgentEntries
from ...project.project import Project
from ...project.without_secrets import without_secrets
from ...service.doctor import check_agent
from ..agent_files import AgentFile
from .channel import Channel

_OPTIONS_UNKNOWN = (400, 405, 415, 422, 501)  # How a working server turns down the method alone.


async def work(
    project: Project, channel: Channel, *, file: str, name: str, entry: dict[str, Any] | None, prompt: bool
) -> None:
    """Without an `entry`, the agent is as `file` has it."""
    agents = AgentFile(Path(file)).agents
    if entry is not None:
        agents = AgentEntries({name: entry}, agents.file)
    async with Runner(project, owns_process=True) if prompt else nullcontext() as runner:
        channel.interrupt_on_cancel()
        finding = await check_agent(project, runner, agents, name)
    if finding.status == "ok" and not prompt and (status := await _doubtful_status(agents, name)):
        finding.status = "warning"
        finding.message += f", but with the status {status}; test it with a prompt to be sure"
    finding.message = without_secrets(finding.message)
    channel.tell("done", finding=finding.model_dump(mode="json"))


async def _doubtful_status(agents: AgentEntries, name: str) -> int | None:
    """A server's plain check passes on any answer but 401."""
    async with aclosing(agents.connector(name)) as connector:
        if not (isinstance(connector, WebConnector) and type(connector).check is WebConnector.check):
            return None
        try:
            async with connector.web.send("OPTIONS", connector.settings.url, connector.headers(Context())):
                return None
        except AgentFailed as error:
            return (
                error.status
                if isinstance(error, ErrorStatus) and error.status not in _OPTIONS_UNKNOWN
                else None
            )
