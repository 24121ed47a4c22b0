"""An agent on AWS: a Bedrock agent (`InvokeAgent`), or one on AgentCore Runtime (`InvokeAgentRuntime`).

boto3 finds the credentials, and builds and signs the request. It is sent as every other connector's is,
because boto3 can neither abandon a call at a time-out nor be kept from repeating one.
"""

import json
import os
import re
import threading
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, Self

import httpx
from pydantic import Field, model_validator

from ...model.validation import InvalidValue
from ...model.values import as_text, digest
from ...model.wording import brief
from ..base import Connector
from ..chat import role_of, text_of
from ..context import Context
from ..recorder import Recorder
from ..result import AgentFailed
from ..settings import AgentSettings, Url, from_environment
from ..templates import JsonPath, Template, fill, parts_delivered, template_values
from ..transport.threads import in_thread
from ..transport.web import cleaning_up, client_trusting
from .strands_agentcore import read_runtime_response
from .strands_bedrock import read_completion
from .strands_control import answers

# What both services take as a session id.
_SESSION_ID = re.compile(r"[0-9a-zA-Z][0-9a-zA-Z_-]{32,99}")


class StrandsSettings(AgentSettings):
    agent_id: str | None = Field(default_factory=from_environment("STRANDS_AGENT_ID"))
    """A Bedrock agent's id. Default: STRANDS_AGENT_ID."""
    alias_id: str = Field(default_factory=from_environment("STRANDS_ALIAS_ID", "TSTALIASID"))
    """Its alias. Default: STRANDS_ALIAS_ID, or the working draft."""
    runtime_arn: str | None = None
    """An AgentCore runtime, in place of a Bedrock agent."""
    qualifier: str | None = None
    """The runtime's endpoint."""
    payload: Template = {"prompt": "{prompt}"}  # noqa: RUF012
    """What the runtime is sent, with placeholders as in an http agent's body."""
    output_path: JsonPath | None = None
    """Where the answer is in the runtime's JSON reply."""
    stop_sessions: bool = True
    """Whether to stop the runtime's session when a conversation is over. An idle one counts in the quota."""
    region: str | None = None
    """Default: the runtime's own, AWS_REGION, or the profile's."""
    profile: str | None = None
    """The AWS profile whose credentials to use."""
    endpoint_url: Url | None = None
    """An address in place of the region's, such as a VPC endpoint."""

    @model_validator(mode="after")
    def _names_an_agent(self) -> Self:
        if not self.agent_id and not self.runtime_arn:
            raise ValueError("needs an `agent_id` (or STRANDS_AGENT_ID), or a `runtime_arn`")
        if self.runtime_arn and "agent_id" in self.model_fields_set:
            raise ValueError("has both an `agent_id` and a `runtime_arn`: keep one")
        of_runtime = re.match(r"arn:[^:]+:[^:]+:([^:]+):", self.runtime_arn or "")
        self.region = self.region or (of_runtime and of_runtime[1]) or os.environ.get("AWS_REGION")
        return self


class _Signed(BaseException):
    """Carries the finished request out of boto3, past its error handling."""

    def __init__(self, request: Any) -> None:
        self.request = request


def _intercept(request: Any, **_: Any) -> None:
    raise _Signed(request)


class StrandsConnector(Connector[StrandsSettings]):
    """A Bedrock agent, or an agent on AgentCore Runtime."""

    type = "strands"
    runs_in = "server"
    settings_model = StrandsSettings

    def __init__(self, name: str, settings: StrandsSettings, folder: Path) -> None:
        super().__init__(name, settings, folder)
        try:
            import boto3  # noqa: F401
        except ImportError:
            raise InvalidValue(
                "this type needs boto3: install it, or spanjudge's `aws` extra", ["type"]
            ) from None
        self.delivers = frozenset({"history", "items"})
        if settings.runtime_arn:
            self.delivers, self.model_advice = (
                parts_delivered(settings.payload),
                "put {model} in its `payload`",
            )
        self._open_sessions: set[str] = set()
        self._client: Any = None
        self._making_client = threading.Lock()
        self._web = client_trusting(os.environ.get("AWS_CA_BUNDLE"), Path.cwd())

    async def aclose(self) -> None:
        await self._web.aclose()
        await super().aclose()

    async def check(self) -> str:
        request = await self._invocation("Hello", Context(), {})
        return f"found AWS credentials, and signed a request for {httpx.URL(request.url).host}"

    async def call(self, prompt: str, context: Context, recorder: Recorder) -> None:
        session = _session_id(context.conversation_id)
        recorder.join_by(conversation_id=session)
        answered = answers(prompt, context.previous)
        request = await self._invocation(prompt, context, answered.state)
        if self.settings.runtime_arn and self.settings.stop_sessions:
            self._open_sessions.add(session)
        async with self._send(request, context.traceparent) as response:
            recorder.join_by(run_id=response.headers.get("x-amzn-requestid"))
            if self.settings.runtime_arn:
                await read_runtime_response(response, recorder, prompt, self.settings.output_path)
            else:
                await read_completion(response, recorder, answered.steps)

    async def end_conversation(self, conversation_id: str) -> None:
        if (session := _session_id(conversation_id)) not in self._open_sessions:
            return
        self._open_sessions.remove(session)
        async with cleaning_up("stop the AgentCore session, which will idle until it expires"):
            request = await self._signed(lambda aws: aws.stop_runtime_session(**self._session(session)))
            async with self._send(request):
                pass

    def _send(
        self, request: Any, traceparent: str | None = None
    ) -> AbstractAsyncContextManager[httpx.Response]:
        headers = {name: as_text(value) for name, value in request.headers.items()}
        if traceparent:
            headers.setdefault("traceparent", traceparent)
        body = request.body.read() if hasattr(request.body, "read") else request.body
        return self._web.send(request.method, request.url, headers, body, _is_busy)

    async def _invocation(self, prompt: str, context: Context, state: dict[str, Any]) -> Any:
        if self.settings.runtime_arn:
            return await self._signed(
                lambda aws: aws.invoke_agent_runtime(**self._runtime_call(prompt, context))
            )
        return await self._signed(lambda aws: aws.invoke_agent(**self._agent_call(prompt, context, state)))

    async def _signed(self, operation: Callable[[Any], Any]) -> Any:
        """The request that `operation` would send with boto3's client."""
        from botocore.exceptions import BotoCoreError, ClientError

        def sign() -> Any:
            try:
                operation(
                    self._aws("bedrock-agentcore" if self.settings.runtime_arn else "bedrock-agent-runtime")
                )
            except _Signed as signed:
                return signed.request
            except (BotoCoreError, ClientError) as error:
                raise AgentFailed(f"AWS: {brief(str(error), 300)}") from None

        return await in_thread(sign)

    def _aws(self, service: str) -> Any:
        import boto3

        with self._making_client:
            if not self._client:
                session = boto3.Session(profile_name=self.settings.profile, region_name=self.settings.region)
                client = session.client(service, endpoint_url=self.settings.endpoint_url)
                client.meta.events.register("before-send", _intercept)
                self._client = client
            return self._client

    def _agent_call(self, prompt: str, context: Context, answered: dict[str, Any]) -> dict[str, Any]:
        state = dict(answered)
        if context.items:
            state["promptSessionAttributes"] = {
                item.description: as_text(item.value) for item in context.items
            }
        if not context.previous and (messages := _alternating(context.history)):  # Then the session has them.
            state["conversationHistory"] = {"messages": messages}
        return {
            "agentId": self.settings.agent_id,
            "agentAliasId": self.settings.alias_id,
            "sessionId": _session_id(context.conversation_id),
            "inputText": prompt,
            "enableTrace": True,
            **({"sessionState": state} if state else {}),
        }

    def _session(self, session: str) -> dict[str, Any]:
        named = {"agentRuntimeArn": self.settings.runtime_arn, "runtimeSessionId": session}
        return named | ({"qualifier": self.settings.qualifier} if self.settings.qualifier else {})

    def _runtime_call(self, prompt: str, context: Context) -> dict[str, Any]:
        call = {
            **self._session(_session_id(context.conversation_id)),
            "contentType": "application/json",
            "accept": "text/event-stream, application/json",
            "payload": json.dumps(fill(self.settings.payload, template_values(prompt, context))).encode(),
            "traceParent": context.traceparent,
        }
        if context.traceparent:  # AWS's own instrumentation prefers the X-Ray header.
            _, trace, parent, _ = context.traceparent.split("-")
            call["traceId"] = f"Root=1-{trace[:8]}-{trace[8:]};Parent={parent};Sampled=1"
        return {key: value for key, value in call.items() if value}

    def undelivered(self, context: Context) -> list[str]:
        """A runtime's session keeps the earlier turns itself."""
        return [key for key in super().undelivered(context) if not (key == "history" and context.previous)]


def _is_busy(response: httpx.Response) -> bool:
    """AWS's own refusals. What an agent itself answers comes as a RuntimeClientError."""
    kind: str = response.headers.get("x-amzn-errortype", "").lower()
    is_over_quota = response.status_code == 402  # Too many sessions are open.
    return is_over_quota or kind.startswith(("throttlingexception", "retryableconflictexception"))


def _session_id(conversation: str) -> str:
    return conversation if _SESSION_ID.fullmatch(conversation) else f"spanjudge-{digest(conversation)}"


def _alternating(history: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Bedrock takes only the words of the user and the assistant, by turns."""
    messages: list[dict[str, Any]] = []
    for message in history:
        role, text = role_of(message), text_of(message.get("content"))
        if role in ("user", "assistant") and text:
            if not messages or messages[-1]["role"] != role:
                messages.append({"role": role, "content": []})
            messages[-1]["content"].append({"text": text})
    return messages
