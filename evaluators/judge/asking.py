"""An evaluator that asks a model about a run: fitting the prompt, asking, and accounting for it."""

import asyncio
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple, TypeVar

from pydantic import PrivateAttr

from ...llm.client import ModelClient
from ...llm.question import FailedRequest, Message, Question, Reply, TooLong
from ...model.errors import BadInput, SpanjudgeError
from ...model.score import Score
from ...model.usage import Usage, summed_usage
from ..base import Evaluator
from ..context import Context
from ..verdicts import quoted
from .prompt import Material, Prompt, fitted_prompt, token_estimate

NO_MODEL = 'no judge model is configured: add `judge: {model: "openai:NAME"}` to the suite or the settings'

_SAMPLING_TEMPERATURE = 0.7
_REFITS = 5

Read = TypeVar("Read")


class Inquiry(NamedTuple):
    system: str
    material: Material
    schema: dict[str, Any]
    samples: int = 1


class ModelEvaluator(Evaluator):
    _client: ModelClient | None = PrivateAttr(None)

    def use(self, client: ModelClient) -> None:
        self._client = client
        vars(self).pop("fingerprint", None)

    @property
    def client(self) -> ModelClient:
        if not self._client:
            raise BadInput(NO_MODEL)
        return self._client

    @property
    def has_model(self) -> bool:
        return self._client is not None

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()

    async def _ask(
        self, inquiry: Inquiry, read: Callable[[str], Read], context: Context
    ) -> tuple[Prompt, list[Read | Score], dict[str, Any]]:
        """The prompt, each sample's reply as read or else its `error` score, and details for the score.

        If the model finds the prompt too long after all, it is made shorter.
        """

        def is_usable(reply: Reply) -> bool:
            return not isinstance(_as_read(reply, read), Score)

        async def ask(question: Question, sample: int) -> Reply | SpanjudgeError:
            try:
                return await self.client.ask(question, context, sample=sample, is_usable=is_usable)
            except SpanjudgeError as error:
                return error

        tokens = self._room()
        for _ in range(_REFITS + 1):
            question, prompt = self._question(inquiry, tokens)
            replies = await asyncio.gather(*(ask(question, sample) for sample in range(inquiry.samples)))
            if not any(isinstance(reply, TooLong) for reply in replies):
                break
            tokens = (token_estimate(prompt.text) // 2) + token_estimate(question.system)
        answered = [reply for reply in replies if isinstance(reply, Reply)]
        spent = summed_usage([Usage(llm_calls=1, **r.usage.model_dump()) for r in answered if not r.cached])
        details = {
            "model": self.client.settings.model,
            "usage": spent.model_dump(exclude_none=True),
            "system_prompt": question.system,
            "replies": [reply.model_dump(exclude_none=True) for reply in answered],
        } | ({"shortened": prompt.shortened} if prompt.shortened else {})
        return (
            prompt,
            [_as_read(r, read) if isinstance(r, Reply) else _unanswered(r) for r in replies],
            details,
        )

    async def _expected_usage(self, inquiry: Inquiry, reply_tokens: int, context: Context) -> Usage:
        question, _ = self._question(inquiry, self._room())
        client = self.client
        calls = sum(
            [not await client.cached(question, context, sample=sample) for sample in range(inquiry.samples)]
        )
        usage = Usage(llm_calls=1, input_tokens=token_estimate(question.text), output_tokens=reply_tokens)
        usage.cost_usd = context.price(client.settings.provider, client.settings.model_name, usage)
        return summed_usage([usage] * calls)

    def _room(self) -> int:
        return self.client.settings.context_tokens - self.client.settings.max_tokens

    def _question(self, inquiry: Inquiry, tokens: int) -> tuple[Question, Prompt]:
        prompt = fitted_prompt(inquiry.system, inquiry.material, tokens)
        if (temperature := self.client.settings.temperature) is None:
            temperature = _SAMPLING_TEMPERATURE if inquiry.samples > 1 else 0.0
        messages = [Message("user", prompt.text)]
        return Question(inquiry.system, messages, inquiry.schema, temperature, "verdict"), prompt


def is_unanswered(score: Score) -> bool:
    """Whether it is an error because the model gave no reply at all."""
    return score.status == "error" and score.details.get("replies") == []


def model_clients(evaluators: Iterable[Evaluator]) -> list[ModelClient]:
    return [one.client for one in evaluators if isinstance(one, ModelEvaluator) and one.has_model]


def _unanswered(error: SpanjudgeError) -> Score:
    cause = None
    if isinstance(request := error.__context__, FailedRequest):
        cause = "unreachable" if request.status is None else f"http_{request.status}"
    return Score(status="error", explanation=str(error), cause=cause)


def _as_read(reply: Reply, read: Callable[[str], Read]) -> Read | Score:
    if reply.cut_off:
        return Score(status="error", explanation="the judge's reply was cut off; raise `max_tokens`")
    try:
        return read(reply.text)
    except BadInput as error:
        ended = f" (its API stopped it: {reply.stopped_by})" if reply.stopped_by else ""
        return Score(
            status="error", explanation=f"the judge's reply is unusable{ended}: {error}: {quoted(reply.text)}"
        )
