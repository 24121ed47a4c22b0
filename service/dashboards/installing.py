"""Sends the saved objects to Dashboards, whose import answers 200 whatever became of them."""

import ssl
import time
from contextlib import suppress
from typing import Any
from urllib.parse import quote

import httpx
from tenacity import Retrying, retry_if_exception_type, stop_after_delay, wait_fixed

from ...model.errors import BadInput, Unreachable
from ...project.project import Project
from ...store.opensearch.cluster import Answered
from ...store.opensearch.store import OpenSearchStore
from ...store.settings import OpenSearchSettings
from .saved_objects import ndjson

_SECONDS = 60
_PAUSE_SECONDS = 2


class _NotUp(Unreachable):
    """The store or Dashboards does not answer, and may still be starting."""


def web_address(url: str, flag: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        if (parsed := httpx.URL(url.strip())).scheme in ("http", "https") and parsed.host:
            return parsed
    raise BadInput(f"{flag} must be a URL that starts with http:// or https://")


def install(
    project: Project,
    url: str,
    web_url: str,
    *,
    workspace: str | None = None,
    tenant: str | None = None,
    wait: float = 0,
) -> int:
    """Imports the objects, and gives their number. What is down is tried again for `wait` seconds."""
    address = web_address(url, "--url")
    if tenant and not (tenant.isascii() and tenant.isprintable()):
        raise BadInput("--tenant goes into an HTTP header, so it must be one line of ASCII text")

    def attempt() -> int:
        try:
            _create_indices(project)
        except Unreachable as error:
            raise _NotUp(str(error)) from None
        return _send(ndjson(project, web_url), address, project.settings.opensearch, workspace, tenant)

    return Retrying(
        retry=retry_if_exception_type(_NotUp),
        stop=stop_after_delay(wait),
        wait=wait_fixed(_PAUSE_SECONDS),
        reraise=True,
    )(attempt)


def _create_indices(project: Project) -> None:
    """Creates the indices that are still missing, for each of which Dashboards would show an error."""
    if isinstance(store := project.store, OpenSearchStore):
        store.check()
        names = store.indices
        dated = [names.dated(pattern, time.time_ns()) for pattern in (names.spans, names.logs)]
        for index in (names.runs, names.scores, names.services, *dated):
            with suppress(Answered):
                store.cluster.call("PUT", f"/{index}", handled=[400])


def _send(
    lines: str, address: httpx.URL, settings: OpenSearchSettings, workspace: str | None, tenant: str | None
) -> int:
    root = address.path.partition("/app/")[0].rstrip("/")  # People paste the address of a page.
    base = str(address.copy_with(userinfo=b"", path=root or None, query=None, fragment=None))
    password = settings.password.get_secret_value() if settings.password else ""
    login = (address.username, address.password) if address.username else (settings.username or "", password)
    inside = "/w/" + quote(workspace, safe="") if workspace else ""
    try:
        response = httpx.post(
            f"{base}{inside}/api/saved_objects/_import",
            params={"overwrite": "true"},
            headers={"osd-xsrf": "true", **({"securitytenant": tenant} if tenant else {})},
            files={"file": ("spanjudge.ndjson", lines.encode(), "application/ndjson")},
            auth=login if login[0] else None,
            verify=ssl.create_default_context(cafile=settings.ca_file) if settings.ca_file else True,
            timeout=_SECONDS,
            trust_env=False,
        )
    except httpx.TransportError as error:
        raise _NotUp(f"cannot reach Dashboards at {base}: {error or type(error).__name__}") from None
    answer: dict[str, Any] = {}
    with suppress(ValueError, TypeError):
        answer = dict(response.json())
    if response.status_code in (401, 403):
        raise Unreachable(f"Dashboards at {base} did not accept the credentials ({response.status_code})")
    if not response.is_success or "success" not in answer:
        cause = str(answer.get("message") or "is this the address of OpenSearch Dashboards?")[:300]
        kind = _NotUp if response.status_code in (502, 503) else Unreachable
        raise kind(f"{base} answered {response.status_code}: {cause}")
    errors, sent = answer.get("errors") or [], lines.count("\n")
    if errors or not answer["success"] or answer.get("successCount") != sent:
        causes = "; ".join(f"{e.get('id')}: {e.get('error', {}).get('type')}" for e in errors[:3])
        raise Unreachable(
            f"Dashboards took {answer.get('successCount', 0)} of {sent} objects{causes and ': '}{causes}"
        )
    return sent
