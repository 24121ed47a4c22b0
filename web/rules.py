"""The role that each route needs. A route that states none is refused to everybody.

@router.put("/things/{id}", dependencies=[needs("editor")])
"""

import re
from dataclasses import dataclass
from typing import Any, Literal

from fastapi import Depends, Request
from fastapi.routing import APIRoute

from ..access.roles import RANKS, PersonRole, includes
from .access import Grant, Refused

Needed = Literal["anyone", PersonRole, "operator"]

_FAULT_IN_FILE = re.compile(r"([^:]*\.ya?ml(?::\d+)*): ")


@dataclass(frozen=True)
class _Rule:
    role: Needed

    async def __call__(self) -> None:
        """It only marks the route. `check_rule` comes before all that a route depends on."""


def needs(role: Needed) -> Any:
    """For the `dependencies` of a route or a router. Of two rules, the stricter holds."""
    return Depends(_Rule(role))


def rule_of(route: APIRoute) -> Needed | None:
    stated = [one.dependency.role for one in route.dependencies if isinstance(one.dependency, _Rule)]
    return max(stated, key=("anyone", *RANKS).index, default=None)


async def check_rule(request: Request) -> None:
    if not (needed := rule_of(request.scope["route"])):
        raise Refused(403, "this route states no role, so nobody may use it")
    grant: Grant | None = request.auth
    if needed == "anyone" or (grant and includes(grant.role, needed)):
        return
    if not grant or not grant.caller.is_named:
        raise Refused(403, "this needs the admin token, which is in the link that `serve` printed")
    if needed == "operator":
        raise Refused(403, "this runs code on the server, so only its operator may, with the admin token")
    raise Refused(403, f"this needs the role {needed} in the project {grant.project}; yours is {grant.role}")


def as_told_to(grant: Grant | None, error: Exception | str) -> str:
    """A fault in one of the operator's files may quote a secret, so others learn only its place."""
    if (grant and grant.caller.is_operator) or not (found := _FAULT_IN_FILE.match(str(error))):
        return str(error)
    return f"{found[1]}: the file has a fault; with the admin token, this page names it"


def event_for(grant: Grant, event: dict[str, Any]) -> dict[str, Any]:
    """A task's event, as this caller may see it."""
    return event | {"text": as_told_to(grant, event["text"])} if event["event"] == "failed" else event
