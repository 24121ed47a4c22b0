"""Sends the saved objects to Dashboards, whose import answers 200 whatever became of them."""

import time
from typing import NamedTuple
from urllib.parse import quote

from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from ...model.errors import BadInput, Unreachable
from ...model.validation import choices
from ...project.project import Project
from ...store.opensearch.store import OpenSearchStore
from .saved_objects import ndjson
from .site import NotUp, Site, web_address

_PAUSE_SECONDS = 2


class Installed(NamedTuple):
    objects: int
    tenant: str | None


def install(
    project: Project,
    url: str,
    web_url: str,
    *,
    workspace: str | None = None,
    tenant: str | None = None,
    data_source: str | None = None,
    wait: float = 0,
) -> Installed:
    """Imports the objects. What is down is tried again for `wait` seconds."""
    site = Site(web_address(url, "--url"), project.settings.opensearch)
    if tenant and not (tenant.isascii() and tenant.isprintable()):
        raise BadInput("--tenant goes into an HTTP header, so it must be one line of ASCII text")

    def attempt() -> Installed:
        try:
            _prepare_indices(project)
        except Unreachable as error:
            raise NotUp(str(error)) from None
        chosen = tenant if workspace else _checked_tenant(site, tenant)  # Workspaces exclude tenants.
        lines = ndjson(project, web_url, workspace=workspace, data_source=data_source)
        return Installed(_send(site, lines, workspace, chosen, data_source), chosen)

    return Retrying(
        retry=retry_if_exception_type(NotUp),
        stop=stop_after_delay(wait),
        wait=wait_fixed(_PAUSE_SECONDS),
        reraise=True,
    )(attempt)


def _prepare_indices(project: Project) -> None:
    """Creates the indices that are still missing, for each of which Dashboards would show an error."""
    if isinstance(store := project.store, OpenSearchStore):
        store.check()
        names = store.indices
        dated = [names.dated(pattern, time.time_ns()) for pattern in (names.spans, names.logs)]
        for index in (names.runs, names.scores, names.services, *dated):
            store.cluster.create_index(index)
        store.cluster.call("PUT", f"/{names.scores}/_alias/{names.evaluations}")


def _checked_tenant(site: Site, asked: str | None) -> str | None:
    """The tenant to install in, by default the global one.

    Given none, or one that it does not know, Dashboards would silently take the account's private tenant.
    """
    account = site.ask("/api/v1/auth/authinfo")
    tenancy = site.ask("/api/v1/auth/dashboardsinfo") if "tenants" in account else {}
    if "tenants" not in account or tenancy.get("multitenancy_enabled") is False:
        return asked
    shown = {"global_tenant": "global", account.get("user_name"): "private"}
    writable = [shown.get(name, name) for name, may_write in account["tenants"].items() if may_write]
    tenant = (shown | {"__user__": "private"}).get(asked, asked) or "global"
    if tenant not in writable:
        advice = choices(tenant, writable) if writable else "it may write to none"
        raise BadInput(f"--tenant: this account cannot write to a tenant {tenant!r}; {advice}")
    return tenant


def _send(site: Site, lines: str, workspace: str | None, tenant: str | None, data_source: str | None) -> int:
    inside = "/w/" + quote(workspace, safe="") if workspace else ""
    answer = site.post(
        f"{inside}/api/saved_objects/_import",
        "success",
        params={"overwrite": "true", **({"dataSourceId": data_source} if data_source else {})},
        headers={"osd-xsrf": "true", **({"securitytenant": tenant} if tenant else {})},
        files={"file": ("spanjudge.ndjson", lines.encode(), "application/ndjson")},
    )
    errors, sent = answer.get("errors") or [], lines.count("\n")
    if errors or not answer["success"] or answer.get("successCount") != sent:
        causes = "; ".join(f"{e.get('id')}: {e.get('error', {}).get('type')}" for e in errors[:3])
        raise Unreachable(
            f"Dashboards took {answer.get('successCount', 0)} of {sent} objects{causes and ': '}{causes}"
        )
    return sent
