"""The real model: where it is, and the keys that the proxy keeps from the agent."""

import re
from collections.abc import Mapping

import httpx

from ...model.addresses import is_loopback
from ..transport.web import below, trusting
from .api import Vendor

_DUMMY = "replay-has-no-"
_ADDRESSES: dict[Vendor, tuple[str, ...]] = {
    "openai": ("OPENAI_BASE_URL", "OPENAI_API_BASE"),
    "anthropic": ("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"),
}
_DEFAULTS: dict[Vendor, str] = {
    "openai": "https://api.openai.com/v1",
    "anthropic": "https://api.anthropic.com",
}
_OTHER_VENDORS = (
    "AI_GATEWAY|AZURE|AZURE_AI|AZURE_OPENAI|CEREBRAS|CO|COHERE|DASHSCOPE|DEEPSEEK|FIREWORKS|GEMINI|GOOGLE"
    "|GOOGLE_GENERATIVE_AI|GROQ|LITELLM|LLM|MISTRAL|MOONSHOT|NVIDIA|OPENROUTER|PERPLEXITY|TOGETHER|XAI"
)
_KEY = re.compile(rf"(OPENAI|ANTHROPIC|{_OTHER_VENDORS})_(API_KEY|AUTH_TOKEN)")
_BEDROCK_KEY = "AWS_BEARER_TOKEN_BEDROCK"  # It beats an account's credentials, for Bedrock alone.
_CREDENTIALS = ("authorization", "x-api-key", "api-key")
_OF_ONE_HOP = ("host", "connection", "accept", "accept-encoding", "transfer-encoding", "content-length")


class Upstream:
    def __init__(self, environment: Mapping[str, str]) -> None:
        """`environment` is what the agent would have had."""
        self._environment = environment
        self._keys = {name: key for name, key in environment.items() if key and _KEY.fullmatch(name)}

    def address(self, vendor: Vendor) -> str:
        return next(filter(None, map(self._environment.get, _ADDRESSES[vendor])), _DEFAULTS[vendor])

    def is_at(self, port: int) -> bool:
        """Whether a proxy on this port would be asking itself."""
        urls = [httpx.URL(self.address(vendor)) for vendor in _ADDRESSES]
        return any(is_loopback(url.host) and url.port == port for url in urls)

    def variables(self, url: str) -> dict[str, str]:
        """They point an agent at the proxy, and leave it no key with which to go round it."""
        variables = dict.fromkeys(_ADDRESSES["openai"], f"{url}/v1")
        # Anthropic's SDKs add /v1, and Vercel's does not. The proxy takes either.
        variables |= dict.fromkeys(_ADDRESSES["anthropic"], url)
        # Some agents choose their vendor by the keys that they find, so only one in use gets a key.
        in_use = [f"{v.upper()}_API_KEY" for v in _ADDRESSES if self.address(v) != _DEFAULTS[v]]
        return variables | {name: _DUMMY + name for name in (*self._keys, *in_use, _BEDROCK_KEY)}

    async def send(
        self, vendor: Vendor, method: str, route: str, query: str, headers: Mapping[str, str], body: bytes
    ) -> httpx.Response:
        base = self.address(vendor).rstrip("/")
        url = below(base, route if vendor == "openai" or base.endswith("/v1") else f"/v1{route}")
        sent = {name.lower(): value for name, value in headers.items() if name.lower() not in _OF_ONE_HOP}
        sent.pop("content-encoding", None)
        async with httpx.AsyncClient(
            verify=trusting(), trust_env=not is_loopback(url.host), timeout=httpx.Timeout(None, connect=10)
        ) as client:
            url = url.copy_merge_params(httpx.QueryParams(query))
            return await client.request(method, url, headers=self._with_key(vendor, sent), content=body)

    def _with_key(self, vendor: Vendor, headers: dict[str, str]) -> dict[str, str]:
        """A dummy stands for its own variable's key. Any other gives way to the vendor's, if we have that."""
        for name in _CREDENTIALS:
            if given := headers.get(name):
                scheme, _, key = given.rpartition(" ")
                variable = key.removeprefix(_DUMMY) if key.startswith(_DUMMY) else f"{vendor.upper()}_API_KEY"
                headers[name] = f"{scheme} {self._keys.get(variable, key).strip()}".strip()
        return headers
