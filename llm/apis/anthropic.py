"""Anthropic's messages API."""

from typing import Any, ClassVar

from ...model.usage import Tokens
from ..question import Reply
from .base import NO_KEY, NOT_STRICT, Api, Request, ended, failure_of, tool_input_text, unbounded


class Anthropic(Api):
    module = extra = "anthropic"
    key_variables = ("ANTHROPIC_API_KEY",)
    url_variable = "ANTHROPIC_BASE_URL"
    optional: ClassVar[dict[str, str]] = {**Api.optional, "choice": "tool_choice", "strict": NOT_STRICT}

    def _connect(self) -> Any:
        from anthropic import AsyncAnthropic

        url = self.settings.base_url and self.settings.base_url.rstrip("/").removesuffix("/v1")
        key, seconds = self.key(self.settings) or NO_KEY, self.settings.timeout + 1
        return AsyncAnthropic(base_url=url, api_key=key, max_retries=0, timeout=seconds)

    async def ask(self, request: Request) -> Reply:
        import anthropic

        question, without = request.question, request.without
        options: dict[str, Any] = {"system": question.system} if question.system else {}
        if question.schema:
            strict = (
                {} if "strict" in without else {"strict": True, "input_schema": unbounded(question.schema)}
            )
            forced = {"type": "tool", "name": request.tool["name"]}
            options["tools"] = [{**request.tool, "input_schema": question.schema, **strict}]
            options["tool_choice"] = {"type": "auto"} if "choice" in without else forced
        effort = {"output_config": {"effort": self.settings.effort}} if self.settings.effort else {}
        try:
            answer = await self._client.messages.create(
                model=self.settings.model_name,
                max_tokens=request.max_tokens,
                messages=[message._asdict() for message in question.messages],
                extra_body={**request.temperature, **effort},
                **options,
            )
        except anthropic.APIError as error:
            raise failure_of(error) from None
        used = [block.input for block in answer.content if block.type == "tool_use"]
        said = "".join(block.text for block in answer.content if block.type == "text")
        return ended(
            tool_input_text(used[0], question) if used else said,
            Tokens(input_tokens=answer.usage.input_tokens, output_tokens=answer.usage.output_tokens),
            answer.stop_reason,
        )
