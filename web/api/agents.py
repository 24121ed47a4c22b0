"""List, add, edit, remove and test agents."""

import asyncio
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from ...access import audit
from ...connectors.registry import connector_class, connector_types
from ...model.errors import BadInput
from ...model.validation import InvalidValue
from ...model.values import Json
from ...service.doctor import CheckResult, problem
from ..access import Refused
from ..agent_files import AgentFile, agent_files, file_of, files_by_agent
from ..agent_forms import (
    Change,
    FormField,
    check_entry,
    form_fields,
    json_text,
    masked,
    numbers_as_text,
    unmasked,
    with_changes,
)
from ..rules import needs
from ..site import Site
from .parameters import ThisSite

router = APIRouter(tags=["agents"], dependencies=[needs("viewer")])
_OPERATOR = [needs("operator")]  # An agent's settings can name a command or a function.

_Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=100)]
_Edit = Callable[[Any], dict[str, Any]]  # From the entry in the file to the new one.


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

    name: _Name
    settings: dict[str, Json]


class Saved(BaseModel):
    file: str
    warning: str | None


class ConnectionTest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: str | None = Field(None, description="A saved agent.")
    settings: dict[str, Json] | None = Field(None, description="Unsaved settings, in place of that agent's.")
    prompt: bool = Field(False, description="Also call the agent once, and store that run.")


class AgentForm(BaseModel):
    """Each setting twice: for a plain control, and as JSON."""

    values: dict[str, Any]
    texts: dict[str, str]


class FormEdit(BaseModel):
    saved_name: str | None = None
    name: _Name
    changes: dict[str, Change]
    prompt: bool = False  # Of a test.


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


@router.get("/agents/{name:path}", dependencies=_OPERATOR)
def read_agent(site: ThisSite, name: str) -> WrittenAgent:
    """An agent as its file has it."""
    return WrittenAgent.model_construct(name=name, settings=masked(file_of(site, name).agents.entries[name]))


@router.post("/agents", dependencies=_OPERATOR, status_code=201)
def add_agent(site: ThisSite, agent: WrittenAgent) -> Saved:
    """Adds an agent."""
    return _save(site, None, agent.name, _replacing(agent.settings))


@router.put("/agents/{name:path}", dependencies=_OPERATOR)
def edit_agent(site: ThisSite, name: str, agent: WrittenAgent) -> Saved:
    """Changes an agent. Another name in the body renames it."""
    return _save(site, name, agent.name, _replacing(agent.settings))


@router.delete("/agents/{name:path}", dependencies=_OPERATOR, status_code=204)
def remove_agent(site: ThisSite, name: str) -> None:
    """Removes an agent. Its runs stay."""
    with site.editing:
        file_of(site, name).change(name, None)
    audit.record(site.project.store, "agent.remove", name)


@router.post("/connection-tests", dependencies=_OPERATOR)
async def test_connection(site: ThisSite, test: ConnectionTest) -> CheckResult:
    """Checks an agent's settings. An agent that does not work is a finding, not an error."""
    edit = None if test.settings is None else _replacing(test.settings)
    return await _test(site, test.name, test.name or "unsaved", edit, test.prompt)


@router.get("/ui/agent-form", dependencies=_OPERATOR, include_in_schema=False)
def read_form(site: ThisSite, name: str) -> AgentForm:
    stored = file_of(site, name).agents.entries[name]
    shown = masked(stored)
    return AgentForm(values=numbers_as_text(shown, stored), texts={k: json_text(v) for k, v in shown.items()})


@router.put("/ui/agent-form", dependencies=_OPERATOR, include_in_schema=False)
def save_form(site: ThisSite, form: FormEdit) -> Saved:
    return _save(site, form.saved_name, form.name, lambda stored: with_changes(stored, form.changes))


@router.post("/ui/agent-form/test", dependencies=_OPERATOR, include_in_schema=False)
async def test_form(site: ThisSite, form: FormEdit) -> CheckResult:
    return await _test(
        site, form.saved_name, form.name, lambda one: with_changes(one, form.changes), form.prompt
    )


def _row(name: str, file: AgentFile) -> AgentRow:
    entry = masked(file.agents.entries[name])
    texts = {key: None if entry.get(key) is None else str(entry[key]) for key in AgentRow.model_fields}
    models = list(map(str, entry["models"])) if isinstance(entry.get("models"), list) else []
    own = {"name": name, "models": models, "file": str(file.path), "editable": file.is_editable}
    return AgentRow.model_validate(texts | own)


def _replacing(sent: dict[str, Any]) -> _Edit:
    return lambda stored: unmasked(sent, stored, masked(stored))


def _as_stored(site: Site, name: str | None) -> tuple[AgentFile, Any]:
    file = file_of(site, name) if name else agent_files(site)[0]
    return file, file.agents.entries[name] if name else {}


async def _test(
    site: Site, saved_name: str | None, name: str, edit: _Edit | None, prompt: bool
) -> CheckResult:
    try:
        file, stored = await asyncio.to_thread(_as_stored, site, saved_name)
        # Only unsaved settings are checked here: a saved agent's fault is told with its line.
        entry = edit(stored) if edit else None
        if entry is not None and (unset := await asyncio.to_thread(check_entry, entry)):
            raise BadInput(unset)
    except BadInput as error:
        return problem(f"agent {name}", error)
    await asyncio.to_thread(audit.record, site.project.store, "agent.test", name)
    order = {"file": str(file.path), "name": name, "entry": entry, "prompt": prompt}
    return CheckResult.model_validate(
        (await site.tasks.start("connection_test", order).first_event())["finding"]
    )


def _save(site: Site, old_name: str | None, name: str, edit: _Edit) -> Saved:
    if not name.isprintable() or not name.strip("."):
        raise InvalidValue("must be one line of text", ["name"])
    with site.editing:
        if name != old_name and name in files_by_agent(site):
            raise Refused(409, f"name: there is an agent {name!r} already")
        file, stored = _as_stored(site, old_name)
        warning = check_entry(entry := edit(stored))
        file.change(old_name, name, entry)
    audit.record(site.project.store, "agent.save", name)
    return Saved(file=str(file.path), warning=warning)
