"""A model behind a cache of its replies. All who share a client share its limits.

client = ModelClient({"model": "openai:NAME"})
reply = await client.ask(Question("Be brief.", [Message("user", "Hello")]))
"""

import asyncio
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any, Protocol
from weakref import WeakValueDictionary

from ..model.clock import CLOCK, Clock
from ..model.errors import BadInput
from ..model.usage import Tokens, Usage, summed_usage
from ..model.validation import InvalidValue, validated
from ..model.values import digest
from .apis import api_of
from .apis.base import Request
from .calls import Calls
from .cut_prompts import was_cut
from .question import Question, Reply, TooLong
from .settings import ModelSettings

_BUSY_FROM = 32
_ROOM_TO_THINK = 4  # Times the default `max_tokens`.


class ReplyStore(Protocol):
    """Keeps replies, and knows what they cost. An evaluator's `Context` is one."""

    async def cached_reply(self, key: str) -> dict[str, Any] | None: ...

    async def cache_reply(self, key: str, reply: dict[str, Any]) -> None: ...

    def price(self, provider: str, model: str, tokens: Tokens) -> float | None: ...


class ModelClient:
    def __init__(self, written: Mapping[str, Any], section: str = "judge", *, clock: Clock = CLOCK) -> None:
        """Checks the settings under a file's `section`, with no request. Raises InvalidValue."""
        try:
            self.settings = settings = validated(ModelSettings, dict(written))
            api_of(settings).check(settings)
        except InvalidValue as error:
            raise error.under(section) from None
        self._name = f"the {section} {settings.model}" + (f" at {settings.server}" if settings.server else "")
        self._clock, self._needs_room = clock, False
        self._reset()

    def _reset(self) -> None:
        """Makes what belongs to one event loop."""
        self._calls = Calls(self.settings, self._name, self._clock)
        self._asking: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @property
    def is_busy(self) -> bool:
        """Whether it makes so many calls at once that their results are best stored in batches."""
        return self.settings.concurrency >= _BUSY_FROM

    @property
    def identity(self) -> list[Any]:
        """What decides its replies. Stored fingerprints hold it, so a new setting joins only when set."""
        settings = self.settings
        limits = [settings.temperature, settings.max_tokens, settings.context_tokens]
        return [settings.model, settings.server, *limits, *filter(None, [settings.effort])]

    async def cached(self, question: Question, store: ReplyStore, *, sample: int = 0) -> Reply | None:
        return await self._cached(self._key(question, sample), question, store)

    async def ask(
        self,
        question: Question,
        store: ReplyStore | None = None,
        *,
        sample: int = 0,
        is_usable: Callable[[Reply], bool] = lambda reply: not (reply.cut_off or reply.stopped_by),
    ) -> Reply:
        """The model's reply. Raises Unreachable, or BadInput, which is TooLong if a shorter prompt may do.

        With a `store` it is priced, and cached if usable. Each `sample` of a question has its own reply.
        """
        if not store:
            return await self._whole_reply(question)
        key = self._key(question, sample)
        # The same question from another caller waits, and then finds the reply in the cache.
        lock = self._asking.setdefault(key, asyncio.Lock()) if self.settings.cache else asyncio.Lock()
        async with lock:
            if (reply := await self._cached(key, question, store)) and is_usable(reply):
                return reply
            reply = await self._whole_reply(question)
            if reply.usage.input_tokens is not None:
                reply.usage.cost_usd = store.price(
                    self.settings.provider, self.settings.model_name, reply.usage
                )
            if self.settings.cache and is_usable(reply):
                await store.cache_reply(key, reply.model_dump(mode="json", exclude_defaults=True))
            return reply

    async def aclose(self) -> None:
        calls = self._calls
        self._reset()
        await calls.aclose()

    async def _whole_reply(self, question: Question) -> Reply:
        """Asks, and unless `max_tokens` is stated, asks again with more room if the reply is cut off."""
        usual = self.settings.max_tokens
        left = self.settings.context_tokens - len(question.text.encode()) // 3
        is_stated = "max_tokens" in self.settings.model_fields_set
        roomy = usual if is_stated else max(usual, min(usual * _ROOM_TO_THINK, left))
        limit = roomy if self._needs_room else usual
        reply = await self._calls.make(Request(question, limit))
        if was_cut(question, reply, self.settings):
            raise TooLong(
                f"{self._name} read only {reply.usage.input_tokens:,} tokens of the prompt; "
                "give its server a larger context, and set `context_tokens` to that size"
            )
        if reply.cut_off and limit < roomy:
            with suppress(BadInput):  # The model may allow no more.
                first, reply = reply, await self._calls.make(Request(question, roomy))
                both = summed_usage([Usage(**one.usage.model_dump()) for one in (first, reply)])
                reply.usage, self._needs_room = Tokens(**both.model_dump()), not reply.cut_off
        return reply

    async def _cached(self, key: str, question: Question, store: ReplyStore) -> Reply | None:
        if not (found := self.settings.cache and await store.cached_reply(key)):
            return None
        reply = Reply.model_validate(found | {"cached": True})
        return None if was_cut(question, reply, self.settings) else reply

    def _key(self, question: Question, sample: int) -> str:
        """Where a reply is stored. Stores hold such keys, so the key of a question never changes."""
        said = question.messages[0].content if len(question.messages) == 1 else question.messages
        asked = [question.system, said, question.schema, question.temperature]
        settings = self.settings
        return digest([settings.model, settings.server, asked, sample, *filter(None, [settings.effort])])
