"""An A2A agent's card, and the requests of the protocol's version and binding that it names."""

import re
import uuid
from dataclasses import dataclass
from typing import Any, Literal

import httpx

from ...model.values import as_text
from ...model.wording import brief
from ..result import AgentFailed
from ..transport.decoding import mapping, mappings, string
from ..transport.web import below

Fields = dict[str, Any]
Operation = Literal["send", "stream", "get", "cancel"]

CARD_PATHS = ("/.well-known/agent-card.json", "/.well-known/agent.json")
# A binding, and whether its version is before 1.0. The first in the card's order is taken.
_SPOKEN = (("JSONRPC", False), ("HTTP+JSON", False), ("JSONRPC", True))
_METHODS = {"send": "SendMessage", "stream": "SendStreamingMessage", "get": "GetTask", "cancel": "CancelTask"}
_OLD_METHODS = {
    "send": "message/send",
    "stream": "message/stream",
    "get": "tasks/get",
    "cancel": "tasks/cancel",
}
_PATHS = {
    "send": "/message:send",
    "stream": "/message:stream",
    "get": "/tasks/{}",
    "cancel": "/tasks/{}:cancel",
}


@dataclass(frozen=True)
class Endpoint:
    name: str
    url: httpx.URL
    binding: str
    is_old: bool
    tenant: str | None
    streams: bool

    @property
    def version(self) -> str:
        return "0.3" if self.is_old else "1.0"

    def request(self, operation: Operation, params: Fields) -> tuple[str, httpx.URL, Fields | None]:
        """The method, the URL and the body."""
        if self.binding == "JSONRPC":
            method = (_OLD_METHODS if self.is_old else _METHODS)[operation]
            params = params | ({"tenant": self.tenant} if self.tenant else {})
            body = {"jsonrpc": "2.0", "id": str(uuid.uuid4()), "method": method, "params": params}
            return "POST", self.url, body
        path = (f"/{self.tenant}" if self.tenant else "") + _PATHS[operation].format(params.get("id"))
        url = below(str(self.url), path)
        return ("GET", url, None) if operation == "get" else ("POST", url, params)

    def message(self, parts: list[Fields], context_id: str | None, task_id: str | None) -> Fields:
        message = {"messageId": str(uuid.uuid4())}
        message |= {key: value for key, value in (("contextId", context_id), ("taskId", task_id)) if value}
        if self.is_old:
            parts = [{"kind": "text" if "text" in part else "data", **part} for part in parts]
            return {**message, "kind": "message", "role": "user", "parts": parts}
        return {**message, "role": "ROLE_USER", "parts": parts}

    def configuration(self, *, wait: bool) -> Fields:
        return {"blocking": wait} if self.is_old else {"returnImmediately": not wait}


def agent_address(url: str) -> httpx.URL:
    """The agent's address, from that or from the address of its card."""
    address = httpx.URL(url)
    return address.copy_with(path=re.sub(r"/\.well-known/[^/]+\.json$", "/", address.path))


def read_card(card: Any, address: httpx.URL) -> Endpoint:
    if not (offered := _interfaces(card)):
        raise AgentFailed(f"the agent card names no address to call: {brief(card, 200)}")
    for interface in offered:
        if (interface["binding"], is_old := interface["version"].startswith("0")) in _SPOKEN:
            return Endpoint(
                name=string(card.get("name")) or "an agent",
                url=_on_our_server(interface["url"], address),
                binding=interface["binding"],
                is_old=is_old,
                tenant=interface["tenant"],
                streams=mapping(card.get("capabilities")).get("streaming") is True,
            )
    listed = ", ".join(f"{one['binding']} {one['version']}" for one in offered)
    raise AgentFailed(f"the agent offers only {brief(listed)}; spanjudge speaks JSONRPC, and HTTP+JSON 1.0")


def is_card_of(card: Any, address: httpx.URL) -> bool:
    """Whether the card names this address. One at a server's root may be another agent's."""
    return any(one["url"].path.rstrip("/") == address.path.rstrip("/") for one in _interfaces(card))


def _interfaces(card: Any) -> list[Fields]:
    fields = mapping(card)
    listed = mappings(fields.get("supportedInterfaces")) or [
        {"url": fields.get("url"), "transport": fields.get("preferredTransport")},
        *mappings(fields.get("additionalInterfaces")),
    ]
    version = fields.get("protocolVersion") or ("1.0" if fields.get("supportedInterfaces") else "0.3")
    found = []
    for one in listed:
        if not string(one.get("url")):
            continue
        try:
            url = httpx.URL(one["url"])
        except httpx.InvalidURL as error:
            raise AgentFailed(f"the agent card's address {brief(one['url'])} is no URL: {error}") from None
        found.append(
            {
                "url": url,
                "binding": as_text(one.get("protocolBinding") or one.get("transport") or "JSONRPC").upper(),
                "version": as_text(one.get("protocolVersion") or version),
                "tenant": string(one.get("tenant")),
            }
        )
    return found


def _on_our_server(named: httpx.URL, address: httpx.URL) -> httpx.URL:
    """Only the path is the card's. Its host is often 0.0.0.0, or production's, and we send credentials."""
    is_same_server = (named.scheme, named.netloc) == (address.scheme, address.netloc)
    path, ours = "/" + named.path.lstrip("/"), address.path.rstrip("/")
    if not (is_same_server or f"{path}/".startswith(f"{ours}/")):  # A gateway adds a prefix.
        path = address.path if ours.endswith(path.rstrip("/")) else ours + path
    url = address.copy_with(path=path)
    return url.copy_merge_params(named.params) if named.query else url
