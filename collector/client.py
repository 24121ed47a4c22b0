"""Attach content or feedback to a trace, from the agent's own process.

captures = CaptureClient("http://127.0.0.1:4318")
with tracer.start_as_current_span("answer"):
    answer = agent(question)
    trace_id = captures.send(input=question, output=answer)
captures.feedback(trace_id, True)
"""

from datetime import UTC, datetime
from typing import Any, Self

import httpx
from opentelemetry import trace
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from ..model.errors import BadInput, Unreachable
from ..model.values import plain_json

__all__ = ["CaptureClient"]


class CaptureClient:
    """Sends captures and feedback to a collector.

    Each call returns once the collector has the capture on disk. Safe to share between threads.

    Raises BadInput if the collector refuses the capture, and Unreachable after three failed attempts.
    """

    def __init__(
        self, url: str = "http://127.0.0.1:4318", *, token: str | None = None, timeout: float = 5.0
    ) -> None:
        self._url = url.rstrip("/").removesuffix("/v1/captures") + "/v1/captures"
        headers = {"Authorization": f"Bearer {token}"} if token else {}
        self._http = httpx.Client(headers=headers, timeout=timeout)

    def send(self, trace_id: str | int | None = None, **fields: Any) -> str:
        """Posts the fields of a capture, such as `input`, `output`, `messages` or `steps`.

        The trace is the current span's unless given. Returns its id, which is also the run's.
        """
        if trace_id is None:
            trace_id = trace.get_current_span().get_span_context().trace_id
            if not trace_id:
                raise BadInput("no span is active: call this inside one, or give trace_id")
        if isinstance(trace_id, int):
            trace_id = f"{trace_id:032x}"
        self._post(plain_json(fields | {"trace_id": trace_id}))
        return trace_id

    def feedback(
        self,
        trace_id: str | int,
        value: bool | float | str,
        *,
        comment: str | None = None,
        name: str = "feedback",
    ) -> None:
        """A user's verdict, as a score. A later one replaces it.

        It passes if true, or from 0.5 to 1. Other numbers and categories are declared in the settings.
        """
        self.send(trace_id, scores={name: _score(value, comment)})

    def conversation_feedback(
        self,
        conversation_id: str,
        value: bool | float | str,
        *,
        comment: str | None = None,
        name: str = "feedback",
    ) -> None:
        """As `feedback`, on a whole conversation. Its latest turn gets the score."""
        self._post(plain_json({"conversation_id": conversation_id, "scores": {name: _score(value, comment)}}))

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @retry(
        retry=retry_if_exception_type(Unreachable),
        stop=stop_after_attempt(3),
        wait=wait_exponential(0.2, exp_base=5),
        reraise=True,
    )
    def _post(self, capture: dict[str, Any]) -> None:
        try:
            reply = self._http.post(self._url, json=capture)
        except (httpx.InvalidURL, httpx.UnsupportedProtocol):
            raise BadInput("the collector's URL should be like http://127.0.0.1:4318") from None
        except httpx.HTTPError as error:
            cause = str(error) or type(error).__name__
        else:
            if reply.is_success:
                return
            cause = f"HTTP {reply.status_code}: {_message(reply)}"
            if reply.status_code not in (408, 429) and reply.status_code < 500:
                raise BadInput(f"the collector refused the capture with {cause}")
        address = httpx.URL(self._url).copy_with(username=None, password=None)
        raise Unreachable(f"the capture did not reach {address}: {cause}")


def _score(value: bool | float | str, comment: str | None) -> dict[str, Any]:
    return {"value": value, "explanation": comment, "scored_at": datetime.now(UTC)}


def _message(reply: httpx.Response) -> str:
    try:
        return str(reply.json()["message"])
    except (ValueError, KeyError, TypeError):
        return " ".join(reply.text[:200].split())
