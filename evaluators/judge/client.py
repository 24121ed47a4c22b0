"""The judge's model, behind a cache. A suite's judges share one."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Any
from weakref import WeakValueDictionary

from ...formats.yaml_file import expanded
from ...model.validation import InvalidValue, validated
from ...model.values import digest
from ..context import Context
from .apis import Question, Reply, api_of
from .calling_process import CallingProcess
from .calls import Calls
from .settings import JudgeSettings

_BUSY_FROM = 32


class JudgeClient:
    def __init__(self, written: Mapping[str, Any]) -> None:
        """Raises InvalidValue, located within the suite. It makes no request."""
        try:
            self.settings = validated(JudgeSettings, expanded(dict(written)))
            api_of(self.settings).check(self.settings)
        except InvalidValue as error:
            raise error.under("judge") from None
        self._reset()

    def _reset(self) -> None:
        """These belong to one event loop."""
        # An SDK spends as much CPU on a call as all the rest of scoring.
        self._calls = CallingProcess(self.settings) if self.is_busy else Calls(self.settings)
        self._asking: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @property
    def is_busy(self) -> bool:
        """It makes so many calls at once that one process's CPU would hold them up."""
        return self.settings.concurrency >= _BUSY_FROM

    @property
    def identity(self) -> list[Any]:
        """What decides its replies."""
        settings = self.settings
        return [
            settings.model,
            settings.server,
            settings.temperature,
            settings.max_tokens,
            settings.context_tokens,
        ]

    async def cached(self, question: Question, sample: int, context: Context) -> Reply | None:
        return await self._cached(self._key(question, sample), context)

    async def _cached(self, key: str, context: Context) -> Reply | None:
        found = self.settings.cache and await context.cached_reply(key)
        return Reply.model_validate(found | {"cached": True}) if found else None

    async def ask(
        self, question: Question, sample: int, context: Context, is_usable: Callable[[Reply], bool]
    ) -> Reply:
        """Only a usable reply is cached. Raises Unreachable or BadInput."""
        key = self._key(question, sample)
        # The same question from another run waits, and then finds the reply in the cache.
        lock = self._asking.setdefault(key, asyncio.Lock()) if self.settings.cache else asyncio.Lock()
        async with lock:
            if (reply := await self._cached(key, context)) and is_usable(reply):
                return reply
            reply = await self._calls.ask(question)
            if reply.usage.input_tokens is not None:
                reply.usage.cost_usd = context.price(
                    self.settings.provider, self.settings.model_name, reply.usage
                )
            if self.settings.cache and is_usable(reply):
                await context.cache_reply(key, reply.model_dump(mode="json", exclude_defaults=True))
            return reply

    async def aclose(self) -> None:
        calls = self._calls
        self._reset()
        await calls.aclose()

    def _key(self, question: Question, sample: int) -> str:
        return digest([self.settings.model, self.settings.server, question, sample])
