"""What a project's admin does: keys, people, the audit log, and deleting runs."""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import BaseModel, ConfigDict, Field

from ...access.audit import Entry
from ...access.register import Key, Member
from ...access.roles import KeyRole, PersonRole
from ...model.errors import BadInput
from ...project import deletion
from ..rules import needs
from .parameters import Limit, ThisSite

router = APIRouter(tags=["a project's admin"], dependencies=[needs("admin")])


class KeyRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    role: KeyRole
    name: str | None = None
    expires: str | None = Field(None, max_length=100, description="A time as in a query, such as `now+90d`.")


class NewKey(Key):
    key: str = Field(description="It is not shown again.")


class RoleRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    who: str = Field(description="An e-mail address, or `group:NAME`.")
    role: PersonRole


class Deleted(BaseModel):
    matched: int
    deleted: int
    not_reached: list[str]


@router.get("/keys")
def list_keys(site: ThisSite) -> list[Key]:
    return site.projects.keys(site.name)


@router.post("/keys", status_code=201)
def create_key(site: ThisSite, asked: KeyRequest) -> NewKey:
    key, secret = site.projects.create_key(site.name, asked.role, asked.name, asked.expires)
    return NewKey(**dict(key), key=secret)


@router.delete("/keys/{key_id}", status_code=204)
def revoke_key(site: ThisSite, key_id: str) -> None:
    site.projects.revoke_key(key_id, site.name)


@router.get("/people")
def list_people(site: ThisSite) -> list[Member]:
    return site.projects.members(site.name)


@router.put("/people")
def grant_role(site: ThisSite, asked: RoleRequest) -> Member:
    """Gives a person or a group a role, in place of the one that they have."""
    return site.projects.grant(site.name, asked.who, asked.role)


@router.delete("/people", status_code=204)
def remove_role(site: ThisSite, who: str) -> None:
    site.projects.withdraw(site.name, who)


@router.get("/audit")
def list_audit(site: ThisSite, limit: Limit = 100) -> list[Entry]:
    """Newest first."""
    return site.projects.audit_log(site.name, limit)


@router.delete("/runs")
def delete_runs(
    site: ThisSite, where: Annotated[str, Query(description="A query. `*` is all.")], dry_run: bool = False
) -> Deleted:
    """Deletes runs for good, as `runs delete` does."""
    if not where.strip():
        raise BadInput("where: it is empty; to delete every run, say *")
    done = deletion.delete_runs(site.project, site.project.store.parse(where), dry_run=dry_run)
    return Deleted(matched=done.runs, deleted=0 if dry_run else done.runs, not_reached=done.not_reached)
