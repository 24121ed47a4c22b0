"""One request for a JSON reply, through each vendor's own SDK. The client does the retries."""

import asyncio
import importlib.util
import json
import os
import re
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ClassVar, NamedTuple

from pydantic import BaseModel

from ...formats.retry_after import asked_pause
from ...model.usage import Tokens
from ...model.validation import InvalidValue
from ...model.values import Text
from .settings import PROVIDERS, JudgeSettings

_TOOL = "report_verdict"
_TOOL_PURPOSE = "Report your verdict."
_NO_KEY = "not-needed"
# Why a reply ended, in the words of all four APIs.
_WHOLE = (None, "stop", "end_turn", "stop_sequence", "tool_use", "tool_calls")
_CUT_OFF = ("length", "max_tokens")
_CONTEXT_FULL = "model_context_window_exceeded"


class Question(NamedTuple):
    system: str
    prompt: str
    schema: dict[str, Any]
    temperature: float


class Reply(BaseModel):
    text: Text
    usage: Tokens
    cut_off: bool = False
    stopped_by: str | None = None  # An unusual end, such as a content filter's.
    cached: bool = False


class Refused(Exception):
    """With no status, no answer came."""

    def __init__(self, status: int | None, message: object, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(str(message))
        self.status, self.retry_after = status, asked_pause(headers or {})


class Api(ABC):
    """Making one imports its SDK, which takes a second or more."""

    module: ClassVar[str]
    extra: ClassVar[str | None] = None
    key_variables: ClassVar[tuple[str, ...]] = ()
    url_variable: ClassVar[str] = ""
    # What some models refuse, each with a pattern for the refusal. A request can go without it.
    optional: ClassVar[dict[str, str]] = {"temperature": "temperature"}

    def __init__(self, settings: JudgeSettings) -> None:
        self.settings = settings
        self._client: Any = self._connect()

    @classmethod
    def key(cls, settings: JudgeSettings) -> str | None:
        """A vendor's key never goes to another server unasked."""
        if settings.api_key:
            return settings.api_key.get_secret_value()
        found = (os.environ.get(name, "").strip() for name in cls.key_variables)
        return None if settings.base_url else next(filter(None, found), None)

    @classmethod
    def check(cls, settings: JudgeSettings) -> None:
        """Raises InvalidValue for what would fail every request."""
        parents = cls.module.split(".")
        if not all(importlib.util.find_spec(".".join(parents[: n + 1])) for n in range(len(parents))):
            package = f"spanjudge[{cls.extra}]" if cls.extra else cls.module
            raise InvalidValue(f"{settings.provider} models need `pip install '{package}'`", ["model"])
        if cls.key_variables and not (cls.key(settings) or settings.base_url or os.getenv(cls.url_variable)):
            advice = f"set {cls.key_variables[0]}, or give `api_key` or `base_url`"
            raise InvalidValue(f"there is no key for {settings.provider}: {advice}", ["model"])

    @abstractmethod
    def _connect(self) -> Any: ...

    @abstractmethod
    async def ask(self, question: Question, without: Collection[str]) -> Reply: ...

    async def aclose(self) -> None:
        await self._client.close()


class OpenAi(Api):
    module = "openai"
    key_variables = ("OPENAI_API_KEY",)
    url_variable = "OPENAI_BASE_URL"
    optional: ClassVar[dict[str, str]] = {
        **Api.optional,
        "max_tokens": "max_completion_tokens",
        "lengths": "maxLength|maxItems",
        "schema": "response_format|json_schema|grammar",
        "json": "response_format|json_object",
    }

    def _connect(self) -> Any:
        from openai import AsyncOpenAI, DefaultAioHttpClient

        # The SDK's usual transport costs half as much again, and more with each connection.
        key, http = self.key(self.settings) or _NO_KEY, DefaultAioHttpClient()
        return AsyncOpenAI(
            base_url=self.settings.base_url, api_key=key, max_retries=0, timeout=None, http_client=http
        )

    async def ask(self, question: Question, without: Collection[str]) -> Reply:
        import openai

        limit = "max_completion_tokens" if "max_tokens" in without else "max_tokens"
        options: dict[str, Any] = {limit: self.settings.max_tokens, **_temperature(question, without)}
        if "schema" not in without:
            schema = _unbounded(question.schema) if "lengths" in without else question.schema
            named = {"name": "verdict", "strict": True, "schema": schema}
            options["response_format"] = {"type": "json_schema", "json_schema": named}
        elif "json" not in without:
            options["response_format"] = {"type": "json_object"}
        messages = [
            {"role": "system", "content": question.system},
            {"role": "user", "content": question.prompt},
        ]
        body = {"model": self.settings.model_name, "messages": messages, **options}
        try:  # The typed method would spend more CPU on its types than on the request.
            answer = await self._client.post("/chat/completions", body=body, cast_to=object)
        except openai.APIError as error:
            raise _refusal(error) from None
        if isinstance(error_body := answer.get("error"), dict):  # A gateway's, under a 200.
            code = error_body.get("code")
            raise Refused(code if isinstance(code, int) else 502, error_body.get("message", error_body))
        choice, usage = answer["choices"][0], answer.get("usage") or {}
        tokens = Tokens(
            input_tokens=usage.get("prompt_tokens"),
            output_tokens=usage.get("completion_tokens"),
            cache_read_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
        )
        text = choice["message"].get("content") or choice["message"].get("refusal") or ""
        return _reply(text, tokens, choice.get("finish_reason"))


class Anthropic(Api):
    module = extra = "anthropic"
    key_variables = ("ANTHROPIC_API_KEY",)
    url_variable = "ANTHROPIC_BASE_URL"
    optional: ClassVar[dict[str, str]] = {**Api.optional, "choice": "tool_choice"}

    def _connect(self) -> Any:
        from anthropic import AsyncAnthropic

        url = self.settings.base_url and self.settings.base_url.rstrip("/").removesuffix("/v1")
        key, seconds = self.key(self.settings) or _NO_KEY, self.settings.timeout + 1
        return AsyncAnthropic(base_url=url, api_key=key, max_retries=0, timeout=seconds)

    async def ask(self, question: Question, without: Collection[str]) -> Reply:
        import anthropic

        try:
            answer = await self._client.messages.create(
                model=self.settings.model_name,
                max_tokens=self.settings.max_tokens,
                system=question.system,
                messages=[{"role": "user", "content": question.prompt}],
                tools=[{"name": _TOOL, "description": _TOOL_PURPOSE, "input_schema": question.schema}],
                tool_choice={"type": "auto"} if "choice" in without else {"type": "tool", "name": _TOOL},
                extra_body=_temperature(question, without),
            )
        except anthropic.APIError as error:
            raise _refusal(error) from None
        used = [block.input for block in answer.content if block.type == "tool_use"]
        said = "".join(block.text for block in answer.content if block.type == "text")
        return _reply(
            json.dumps(used[0], ensure_ascii=False) if used else said,
            Tokens(input_tokens=answer.usage.input_tokens, output_tokens=answer.usage.output_tokens),
            answer.stop_reason,
        )


class Bedrock(Api):
    module = "boto3"
    extra = "aws"
    optional: ClassVar[dict[str, str]] = {
        **Api.optional,
        "choice": "tool.?choice",
        "tools": "support tool use",
    }

    @classmethod
    def check(cls, settings: JudgeSettings) -> None:
        super().check(settings)
        if settings.api_key:
            raise InvalidValue("Bedrock takes AWS credentials, or AWS_BEARER_TOKEN_BEDROCK", ["api_key"])

    def _connect(self) -> Any:
        import boto3
        from botocore.config import Config

        settings = self.settings
        self._threads = ThreadPoolExecutor(settings.concurrency, "judge")
        config = Config(
            retries={"total_max_attempts": 1},
            read_timeout=settings.timeout,
            max_pool_connections=settings.concurrency,
        )
        session = boto3.Session(region_name=settings.region or os.getenv("AWS_REGION"))
        return session.client("bedrock-runtime", endpoint_url=settings.base_url, config=config)

    async def ask(self, question: Question, without: Collection[str]) -> Reply:
        from botocore import exceptions

        tool = {"name": _TOOL, "description": _TOOL_PURPOSE, "inputSchema": {"json": question.schema}}
        choice = {} if "choice" in without else {"toolChoice": {"tool": {"name": _TOOL}}}
        converse = partial(
            self._client.converse,
            modelId=self.settings.model_name,
            system=[{"text": question.system}],
            messages=[{"role": "user", "content": [{"text": question.prompt}]}],
            inferenceConfig={"maxTokens": self.settings.max_tokens, **_temperature(question, without)},
            **({} if "tools" in without else {"toolConfig": {"tools": [{"toolSpec": tool}], **choice}}),
        )
        try:
            answer = await asyncio.wrap_future(self._threads.submit(converse))
        except exceptions.ClientError as error:
            head, message = error.response["ResponseMetadata"], error.response.get("Error", {}).get("Message")
            raise Refused(head["HTTPStatusCode"], message or error, head.get("HTTPHeaders")) from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise Refused(None, error) from None
        blocks, usage = answer["output"].get("message", {}).get("content", []), answer.get("usage", {})
        used = [block["toolUse"]["input"] for block in blocks if "toolUse" in block]
        return _reply(
            json.dumps(used[0], ensure_ascii=False) if used else "".join(b.get("text", "") for b in blocks),
            Tokens(input_tokens=usage.get("inputTokens"), output_tokens=usage.get("outputTokens")),
            answer.get("stopReason"),
        )

    async def aclose(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._client.close()


class Gemini(Api):
    module = "google.genai"
    extra = "gemini"
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    optional: ClassVar[dict[str, str]] = {**Api.optional, "lengths": "schema", "schema": "schema"}

    def _connect(self) -> Any:
        from google import genai

        options = genai.types.HttpOptions(
            base_url=self.settings.base_url, retry_options=genai.types.HttpRetryOptions(attempts=1)
        )
        return genai.Client(vertexai=False, api_key=self.key(self.settings) or _NO_KEY, http_options=options)

    async def ask(self, question: Question, without: Collection[str]) -> Reply:
        from google.genai import errors

        config: dict[str, Any] = {
            "system_instruction": question.system,
            "max_output_tokens": self.settings.max_tokens,
            "response_mime_type": "application/json",
            "automatic_function_calling": {"disable": True},
            **_temperature(question, without),
        }
        if "schema" not in without:
            config["response_json_schema"] = (
                _unbounded(question.schema) if "lengths" in without else question.schema
            )
        try:
            answer = await self._client.aio.models.generate_content(
                model=self.settings.model_name, contents=question.prompt, config=config
            )
        except errors.APIError as error:
            # Google names the pause in the body, as a RetryInfo.
            delay = re.search(r'"retryDelay": "([\d.]+)s"', json.dumps(error.details, default=str))
            headers = {"retry-after": delay[1]} if delay else getattr(error.response, "headers", {})
            raise Refused(error.code, error.message or error, headers) from None
        except Exception as error:
            # The SDK lets the errors of whichever HTTP library it found pass through.
            if {"TransportError", "ClientConnectionError"} & {kind.__name__ for kind in type(error).__mro__}:
                raise Refused(None, error) from None
            raise
        usage = answer.usage_metadata
        tokens = Tokens()
        if usage:
            written = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
            tokens = Tokens(
                input_tokens=usage.prompt_token_count,
                output_tokens=written,
                cache_read_tokens=usage.cached_content_token_count,
            )
        blocked = answer.prompt_feedback and answer.prompt_feedback.block_reason
        reason = answer.candidates[0].finish_reason if answer.candidates else blocked
        return _reply(answer.text or "", tokens, reason.value.lower() if reason else None)

    async def aclose(self) -> None:
        await self._client.aio.aclose()


def api_of(settings: JudgeSettings) -> type[Api]:
    apis: dict[str, type[Api]] = {
        "openai": OpenAi,
        "anthropic": Anthropic,
        "bedrock": Bedrock,
        "gemini": Gemini,
    }
    return apis[PROVIDERS[settings.provider][0]]


def _reply(text: str, usage: Tokens, reason: str | None) -> Reply:
    if reason == _CONTEXT_FULL:  # The prompt was taken, but left no room for the reply.
        raise Refused(413, "the context window filled up during the reply")
    unusual = reason not in (*_WHOLE, *_CUT_OFF)
    return Reply(text=text, usage=usage, cut_off=reason in _CUT_OFF, stopped_by=reason if unusual else None)


def _temperature(question: Question, without: Collection[str]) -> dict[str, float]:
    return {} if "temperature" in without else {"temperature": question.temperature}


def _unbounded(schema: Any) -> Any:
    if not isinstance(schema, dict):
        return schema
    return {key: _unbounded(value) for key, value in schema.items() if key not in ("maxLength", "maxItems")}


def _refusal(error: Any) -> Refused:
    """OpenAI's SDK and Anthropic's have errors of one shape."""
    if not hasattr(error, "status_code"):
        return Refused(None, error.__cause__ or error)
    body = error.body.get("error", error.body) if isinstance(error.body, dict) else error.body
    message = body.get("message", body) if isinstance(body, dict) else body
    return Refused(error.status_code, message or error, error.response.headers)
