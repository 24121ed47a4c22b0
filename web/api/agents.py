"""List, add, edit, remove and test agents."""

import asyncio
from contextlib import nullcontext
from typing import Annotated, Any

from fastapi import APIRouter, Depends
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from ...connectors.registry import connector_class, connector_types
from ...experiments.runner import Runner
from ...model.errors import BadInput
from ...model.validation import InvalidValue
from ...model.values import Json
from ...project.agents import AgentEntries
from ...project.without_secrets import without_secrets
from ...service.doctor import Finding, check_agent, problem
from ..access import Refused
from ..agent_files import AgentFile, agent_files, file_of, files_by_agent
from ..agent_forms import FormField, check_entry, form_fields, masked, unmasked
from ..site import Site
from .parameters import ThisSite, admin_only

router = APIRouter(tags=["agents"])
_ADMIN = [Depends(admin_only)]


class AgentRow(BaseModel):
    name: str
    type: str | None
    display_name: str | None
    description: str | None
    models: list[str]
    file: str
    editable: bool


class AgentList(BaseModel):
    agents: list[AgentRow]
    file: str = Field(description="Where a new agent is saved.")


class ConnectorType(BaseModel):
    type: str
    description: str
    fields: list[FormField]


class WrittenAgent(BaseModel):
    """As in the YAML, with `type` among the settings. A secret reads `***`, and sent back so, it is kept."""

    model_config = ConfigDict(extra="forbid")

    name: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
    settings: dict[str, Json]


class Saved(BaseModel):
    file: str
    warning: str | None


class ConnectionTest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str | None = Field(None, description="A saved agent.")
    settings: dict[str, Json] | None = Field(None, description="Unsaved settings, in place of that agent's.")
    prompt: bool = Field(False, description="Also call the agent once, and store that run.")


@router.get("/agents")
def list_agents(site: ThisSite) -> AgentList:
    """The configured agents. None is imported or called."""
    rows = [_row(name, file) for name, file in files_by_agent(site).items()]
    return AgentList(agents=rows, file=str(agent_files(site)[0].path))


@router.get("/connector-types")
def list_connector_types() -> list[ConnectorType]:
    """Each type, with the fields of its settings. One that cannot be loaded is left out."""
    found = []
    for name in connector_types():
        try:
            connector = connector_class(name)
        except InvalidValue:
            continue
        about = " ".join((connector.__doc__ or "").partition("\n\n")[0].split())
        found.append(
            ConnectorType(type=name, description=about, fields=form_fields(connector.settings_model))
        )
    return found


@router.get("/agents/{name:path}", dependencies=_ADMIN)
def read_agent(site: ThisSite, name: str) -> WrittenAgent:
    """An agent as its file has it. Admin only."""
    return WrittenAgent.model_construct(name=name, settings=masked(file_of(site, name).agents.entries[name]))


@router.post("/agents", dependencies=_ADMIN, status_code=201)
def add_agent(site: ThisSite, agent: WrittenAgent) -> Saved:
    """Adds an agent. Admin only."""
    return _save(site, None, agent)


@router.put("/agents/{name:path}", dependencies=_ADMIN)
def edit_agent(site: ThisSite, name: str, agent: WrittenAgent) -> Saved:
    """Changes an agent. Admin only. Another name in the body renames it."""
    return _save(site, name, agent)


@router.delete("/agents/{name:path}", dependencies=_ADMIN, status_code=204)
def remove_agent(site: ThisSite, name: str) -> None:
    """Removes an agent. Admin only. Its runs stay."""
    with site.editing:
        file_of(site, name).change(name, None)


@router.post("/connection-tests", dependencies=_ADMIN)
async def test_connection(site: ThisSite, test: ConnectionTest) -> Finding:
    """Checks an agent's settings. Admin only. An agent that does not work is a finding, not an error."""
    name = test.name or "unsaved"
    try:
        file, entry = await asyncio.to_thread(_as_stored, site, test.name, test.settings)
        # Only unsaved settings are checked here: a saved agent's fault is told with its line.
        if test.settings is not None and (unset := check_entry(entry)):
            raise BadInput(unset)
    except BadInput as error:
        return problem(f"agent {name}", error)
    async with Runner(site.project) if test.prompt else nullcontext() as runner:
        finding = await check_agent(site.project, runner, AgentEntries({name: entry}, file.agents.file), name)
    return finding.model_copy(update={"message": without_secrets(finding.message)})


def _row(name: str, file: AgentFile) -> AgentRow:
    entry = masked(file.agents.entries[name])
    texts = {key: None if entry.get(key) is None else str(entry[key]) for key in AgentRow.model_fields}
    models = list(map(str, entry["models"])) if isinstance(entry.get("models"), list) else []
    own = {"name": name, "models": models, "file": str(file.path), "editable": file.is_editable}
    return AgentRow.model_validate(texts | own)


def _as_stored(site: Site, name: str | None, sent: dict[str, Any] | None) -> tuple[AgentFile, Any]:
    file = file_of(site, name) if name else agent_files(site)[0]
    stored = file.agents.entries[name] if name else {}
    return file, stored if sent is None else unmasked(sent, stored, masked(stored))


def _save(site: Site, old_name: str | None, agent: WrittenAgent) -> Saved:
    if not agent.name.isprintable() or not agent.name.strip("."):
        raise InvalidValue("must be one line of text", ["name"])
    with site.editing:
        if agent.name != old_name and agent.name in files_by_agent(site):
            raise Refused(409, f"name: there is an agent {agent.name!r} already")
        file, entry = _as_stored(site, old_name, agent.settings)
        warning = check_entry(entry)
        file.change(old_name, agent.name, entry)
    return Saved(file=str(file.path), warning=warning)
