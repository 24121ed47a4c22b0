"""OpenAI's chat completions, which many other servers speak too."""

from typing import Any, ClassVar
from urllib.parse import parse_qsl

from ...model.messages import message_text
from ...model.usage import Tokens
from ..question import FailedRequest, Reply
from .base import NO_KEY, Api, Request, ended, failure_of, unbounded

# Some reasoning models give a 400 in place of a reply that ends with `length`.
_OUT_OF_ROOM = "max_tokens or model output limit was reached"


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

        # The SDK would put the path of a request after the query, which Azure's addresses have.
        url, _, query = (self.settings.base_url or "").partition("?")
        key, parameters = self.key(self.settings) or NO_KEY, dict(parse_qsl(query))
        return AsyncOpenAI(
            base_url=url.rstrip("/").removesuffix("/chat/completions") or None,
            api_key=key,
            default_query=parameters,
            default_headers={"api-key": key} if "api-version" in parameters else None,
            max_retries=0,
            timeout=None,
            # The SDK's usual transport costs half as much again, and more with each connection.
            http_client=DefaultAioHttpClient(),
        )

    async def ask(self, request: Request) -> Reply:
        import openai

        question, without = request.question, request.without
        limit = "max_completion_tokens" if "max_tokens" in without else "max_tokens"
        options: dict[str, Any] = {limit: request.max_tokens, **request.temperature}
        if self.settings.effort:
            options["reasoning_effort"] = self.settings.effort
        if question.schema and "schema" not in without:
            schema = unbounded(question.schema) if "lengths" in without else question.schema
            named = {"name": question.schema_name, "strict": True, "schema": schema}
            options["response_format"] = {"type": "json_schema", "json_schema": named}
        elif question.schema and "json" not in without:
            options["response_format"] = {"type": "json_object"}
        system = [{"role": "system", "content": question.system}] if question.system else []
        messages = [*system, *(message._asdict() for message in question.messages)]
        body = {"model": self.settings.model_name, "messages": messages, **options}
        try:  # The typed method would spend more CPU on its types than on the request.
            answer = await self._client.post("/chat/completions", body=body, cast_to=object)
        except openai.APIError as error:
            if _OUT_OF_ROOM in str(error):
                return ended("", Tokens(), "length")
            raise failure_of(error) from None
        if isinstance(error_body := answer.get("error"), dict):  # A gateway's, under a 200.
            code = error_body.get("code")
            raise FailedRequest(code if isinstance(code, int) else 502, error_body.get("message", error_body))
        choice, usage = answer["choices"][0], answer.get("usage") or {}
        tokens = Tokens(
            input_tokens=usage.get("prompt_tokens"),
            output_tokens=usage.get("completion_tokens"),
            cache_read_tokens=(usage.get("prompt_tokens_details") or {}).get("cached_tokens"),
        )
        text = message_text(choice["message"].get("content")) or choice["message"].get("refusal") or ""
        return ended(text, tokens, choice.get("finish_reason"))
