"""What a page needs to know before it draws anything."""

from contextlib import suppress
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel, Field

from ...access.roles import RANKS, Role, includes
from ...model.errors import Unreachable
from ...store.fields import RUN_FIELDS, TEXT_FIELDS
from ..rules import needs
from .parameters import ThisGrant, ThisSite

router = APIRouter(tags=["session"], dependencies=[needs("viewer")])


class Session(BaseModel):
    role: Literal["none", "read", Role] = Field(description="The shared tokens are `read` and `admin`.")
    may: list[Role] = Field(description="The caller's role in this project, and those that it includes.")
    who: str | None = Field(description="A person or a key. Labels are given under this name.")
    project: str
    projects: list[str] = Field(description="Those that the caller may name in the header Spanjudge-Project.")
    store: str
    otlp_http: str
    otlp_grpc: str
    ingest_needs_token: bool
    query_fields: list[str] = Field(description="The fields that `where` knows, apart from scores.")


@router.get("/session")
def read_session(grant: ThisGrant, site: ThisSite) -> Session:
    """The caller's role, and where exporters send to."""
    settings, caller = site.project.settings, grant.caller
    projects, needs_key = list(caller.roles), bool(settings.sign_in) or settings.server is not settings
    with suppress(Unreachable):  # The pages can be drawn without the store.
        register = site.projects.register()
        projects, needs_key = (
            register.projects if caller.is_operator else projects,
            needs_key or register.has_had_keys,
        )
    return Session(
        role=grant.role if caller.is_named else "admin" if caller.is_operator else "read",
        may=[role for role in RANKS if includes(grant.role, role)],
        who=caller.who if caller.is_named else None,
        project=grant.project,
        projects=sorted(projects),
        store=site.project.store.name,
        otlp_http=site.endpoints.http,
        otlp_grpc=site.endpoints.grpc,
        ingest_needs_token=needs_key or bool(settings.collector.token),
        query_fields=[*RUN_FIELDS, *TEXT_FIELDS, *(f"attributes.{key}" for key in settings.attributes)],
    )
