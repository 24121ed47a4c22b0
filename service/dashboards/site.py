"""Requests to OpenSearch Dashboards, with its errors as ours."""

import ssl
from contextlib import suppress
from typing import Any

import httpx
from opensearchpy.helpers.signer import AWSV4Signer

from ...model.errors import BadInput, Unreachable
from ...store.opensearch.cluster import aws_credentials
from ...store.settings import OpenSearchSettings

Json = dict[str, Any]

_SECONDS = 60


class NotUp(Unreachable):
    """The store or Dashboards does not answer, and may still be starting."""


def web_address(url: str, flag: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        if (parsed := httpx.URL(url.strip())).scheme in ("http", "https") and parsed.host:
            return parsed
    raise BadInput(f"{flag} must be a URL that starts with http:// or https://")


class Site:
    """It logs in as the address says, or else as the store does."""

    def __init__(self, address: httpx.URL, settings: OpenSearchSettings) -> None:
        root = address.path.partition("/app/")[0].rstrip("/")  # People paste the address of a page.
        self.name = str(address.copy_with(userinfo=b"", path=root or None, query=None, fragment=None))
        self._trusted = ssl.create_default_context(cafile=settings.ca_file) if settings.ca_file else None
        self._login: Any = None
        if address.username:
            self._login = address.username, address.password
        elif settings.aws_region:
            self._signer = AWSV4Signer(aws_credentials(), settings.aws_region, "es")
            self._login = self._signed
        elif settings.username:
            self._login = settings.username, settings.password.get_secret_value() if settings.password else ""

    def ask(self, path: str) -> Json:
        """What a plug-in's route says. It is empty where the plug-in is not installed."""
        response, answer = self._request("GET", path)
        return answer if response.is_success else {}

    def post(self, path: str, expected: str, **content: Any) -> Json:
        """Raises Unreachable unless the answer has the key `expected`."""
        response, answer = self._request("POST", path, **content)
        if response.status_code in (401, 403):
            raise Unreachable(
                f"Dashboards at {self.name} did not accept the credentials ({response.status_code})"
            )
        if not response.is_success or expected not in answer:
            raise Unreachable(self._complaint(response, answer))
        return answer

    def _request(self, method: str, path: str, **content: Any) -> tuple[httpx.Response, Json]:
        options: dict[str, Any] = {"verify": self._trusted or True, "timeout": _SECONDS, "trust_env": False}
        try:
            response = httpx.request(method, self.name + path, auth=self._login, **content, **options)
        except httpx.TransportError as error:
            raise NotUp(f"cannot reach Dashboards at {self.name}: {error or type(error).__name__}") from None
        answer: Json = {}
        with suppress(ValueError, TypeError):
            answer = dict(response.json())
        if response.status_code in (502, 503):
            raise NotUp(self._complaint(response, answer))
        return response, answer

    def _complaint(self, response: httpx.Response, answer: Json) -> str:
        cause = str(answer.get("message") or "is this the address of OpenSearch Dashboards?")[:300]
        return f"{self.name} answered {response.status_code}: {cause}"

    def _signed(self, request: httpx.Request) -> httpx.Request:
        request.headers.update(self._signer.sign(request.method, str(request.url), request.read()))
        return request
