"""Amazon Bedrock's Converse API."""

import asyncio
import os
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, ClassVar

from ...model.usage import Tokens
from ...model.validation import InvalidValue
from ..question import FailedRequest, Reply
from ..settings import ModelSettings
from .base import NOT_STRICT, Api, Request, ended, tool_input_text, unbounded


class Bedrock(Api):
    module = "boto3"
    extra = "aws"
    optional: ClassVar[dict[str, str]] = {
        **Api.optional,
        "choice": "tool.?choice",
        "strict": NOT_STRICT,
        "tools": "support tool use",
    }

    @classmethod
    def check(cls, settings: ModelSettings) -> None:
        super().check(settings)
        if settings.api_key:
            raise InvalidValue("Bedrock takes AWS credentials, or AWS_BEARER_TOKEN_BEDROCK", ["api_key"])

    def _connect(self) -> Any:
        import boto3
        from botocore.config import Config

        settings = self.settings
        self._threads = ThreadPoolExecutor(settings.concurrency, "bedrock")
        config = Config(
            retries={"total_max_attempts": 1},
            read_timeout=settings.timeout,
            max_pool_connections=settings.concurrency,
        )
        session = boto3.Session(region_name=settings.region or os.getenv("AWS_REGION"))
        return session.client("bedrock-runtime", endpoint_url=settings.base_url, config=config)

    async def ask(self, request: Request) -> Reply:
        from botocore import exceptions

        question = request.question
        options: dict[str, Any] = {"system": [{"text": question.system}]} if question.system else {}
        if question.schema and "tools" not in request.without:
            options["toolConfig"] = self._tool_config(request, question.schema)
        if self.settings.effort:
            options["outputConfig"] = {"effort": self.settings.effort}
        converse = partial(
            self._client.converse,
            modelId=self.settings.model_name,
            messages=[{"role": role, "content": [{"text": text}]} for role, text in question.messages],
            inferenceConfig={"maxTokens": request.max_tokens, **request.temperature},
            **options,
        )
        try:
            answer = await asyncio.wrap_future(self._threads.submit(converse))
        except exceptions.ClientError as error:
            head, message = error.response["ResponseMetadata"], error.response.get("Error", {}).get("Message")
            raise FailedRequest(head["HTTPStatusCode"], message or error, head.get("HTTPHeaders")) from None
        except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
            raise FailedRequest(None, error) from None
        blocks, usage = answer["output"].get("message", {}).get("content", []), answer.get("usage", {})
        used = [block["toolUse"]["input"] for block in blocks if "toolUse" in block]
        return ended(
            tool_input_text(used[0], question) if used else "".join(b.get("text", "") for b in blocks),
            Tokens(input_tokens=usage.get("inputTokens"), output_tokens=usage.get("outputTokens")),
            answer.get("stopReason"),
        )

    def _tool_config(self, request: Request, schema: dict[str, Any]) -> dict[str, Any]:
        tool: dict[str, Any] = {**request.tool}
        if "strict" in request.without or "amazon.nova" in self.settings.model_name:
            # Nova refuses this key at the top of a schema.
            top = {key: value for key, value in schema.items() if key != "additionalProperties"}
            tool["inputSchema"] = {"json": top}
        else:
            tool |= {"strict": True, "inputSchema": {"json": unbounded(schema)}}
        choice = {} if "choice" in request.without else {"toolChoice": {"tool": {"name": tool["name"]}}}
        return {"tools": [{"toolSpec": tool}], **choice}

    async def aclose(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self._client.close()
