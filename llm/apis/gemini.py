"""Google's Gemini API."""

import json
import os
import re
from typing import Any, ClassVar

from ...model.usage import Tokens
from ..question import FailedRequest, Reply
from .base import NO_KEY, Api, Request, ended, unbounded

# A schema with many limits is refused with no more than "Request contains an invalid argument".
_BAD_SCHEMA = "schema|invalid argument"
# From Gemini 3 on, Google advises against lowering the temperature.
_OWN_TEMPERATURE = re.compile(r"gemini-([3-9]|.*latest)")


class Gemini(Api):
    module = "google.genai"
    extra = "gemini"
    key_variables = ("GEMINI_API_KEY", "GOOGLE_API_KEY")
    url_variable = "GOOGLE_GEMINI_BASE_URL"
    optional: ClassVar[dict[str, str]] = {**Api.optional, "lengths": _BAD_SCHEMA, "schema": _BAD_SCHEMA}

    def _connect(self) -> Any:
        from google import genai

        options = genai.types.HttpOptions(
            base_url=self.settings.base_url,
            # The SDK's own default, v1, lacks the "-latest" models.
            api_version=None if os.getenv("GOOGLE_GENAI_API_VERSION") else "v1beta",
            retry_options=genai.types.HttpRetryOptions(attempts=1),
        )
        return genai.Client(vertexai=False, api_key=self.key(self.settings) or NO_KEY, http_options=options)

    async def ask(self, request: Request) -> Reply:
        from google.genai import errors

        question, without = request.question, request.without
        config: dict[str, Any] = {
            "system_instruction": question.system or None,
            "max_output_tokens": request.max_tokens,
            "automatic_function_calling": {"disable": True},
        }
        if self.settings.temperature is not None or not _OWN_TEMPERATURE.search(self.settings.model_name):
            config |= request.temperature
        if self.settings.effort:
            config["thinking_config"] = {"thinking_level": self.settings.effort}
        if question.schema:
            config["response_mime_type"] = "application/json"
        if question.schema and "schema" not in without:
            config["response_json_schema"] = (
                unbounded(question.schema) if "lengths" in without else question.schema
            )
        contents = [
            {"role": "user" if role == "user" else "model", "parts": [{"text": text}]}
            for role, text in question.messages
        ]
        try:
            answer = await self._client.aio.models.generate_content(
                model=self.settings.model_name, contents=contents, config=config
            )
        except errors.APIError as error:
            # Google names the pause in the body, as a RetryInfo.
            delay = re.search(r'"retryDelay": "([\d.]+)s"', json.dumps(error.details, default=str))
            headers = {"retry-after": delay[1]} if delay else getattr(error.response, "headers", {})
            raise FailedRequest(error.code, error.message or error, headers) from None
        except Exception as error:
            # The SDK lets the errors of whichever HTTP library it found pass through.
            if {"TransportError", "ClientConnectionError"} & {kind.__name__ for kind in type(error).__mro__}:
                raise FailedRequest(None, error) from None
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
        return ended(answer.text or "", tokens, reason.value.lower() if reason else None)

    async def aclose(self) -> None:
        await self._client.aio.aclose()
