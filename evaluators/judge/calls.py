"""Calls to the judge's model, within its limits and with retries."""

import asyncio
import random
import re
import time
from urllib.parse import urlsplit

from ...formats.retry_after import LONGEST_PAUSE
from ...model.errors import BadInput, SpanjudgeError, Unreachable
from ...model.wording import brief
from .apis import Api, Question, Refused, Reply, api_of
from .settings import JudgeSettings

_FIRST_PAUSE = 0.5
_MAY_PASS = (None, 408, 409, 429)
_OVERFLOW = re.compile(
    r"(?i)context.{0,20}(length|size|window|limit)|too long|too many (input )?tokens|input token count"
)
# OpenAI's 429 for one request that is over the account's tokens per minute. No wait helps it.
_OVER_RATE = "Request too large"


class TooLong(BadInput):
    """The model cannot take the prompt."""


class Calls:
    """Belongs to one event loop."""

    def __init__(self, settings: JudgeSettings) -> None:
        self.settings = settings
        self._without: set[str] = set()
        self._next_start = 0.0
        self._api: Api | None = None
        self._slots, self._connecting = asyncio.Semaphore(settings.concurrency), asyncio.Lock()

    async def ask(self, question: Question) -> Reply:
        """Raises Unreachable or BadInput."""
        failures = 0
        while True:
            without = frozenset(self._without)
            try:
                return await self._request(question, without)
            except Refused as refusal:
                said = self._described(refusal)
                if _OVER_RATE in str(refusal):
                    raise TooLong(said) from None
                if refusal.status in _MAY_PASS or (refusal.status or 0) >= 500:
                    if (failures := failures + 1) > self.settings.retries:
                        raise Unreachable(
                            said + (f" ({failures} attempts)" if failures > 1 else "")
                        ) from None
                    await asyncio.sleep(self._pause(refusal, failures))
                elif refusal.status == 413 or _OVERFLOW.search(str(refusal)):
                    raise TooLong(said) from None
                elif refusal.status in (400, 422) and (feature := self._refused_feature(refusal, without)):
                    self._without.add(feature)
                else:
                    raise BadInput(said) from None

    async def aclose(self) -> None:
        if self._api:
            await self._api.aclose()

    async def _request(self, question: Question, without: frozenset[str]) -> Reply:
        settings = self.settings
        try:
            async with self._connecting:
                api = self._api = self._api or await asyncio.to_thread(api_of(settings), settings)
            async with self._slots:
                while (wait := self._next_start - time.monotonic()) > 0:
                    await asyncio.sleep(wait)
                if settings.requests_per_minute:
                    self._next_start = time.monotonic() + 60 / settings.requests_per_minute
                async with asyncio.timeout(settings.timeout):
                    return await api.ask(question, without)
        except TimeoutError:
            raise Refused(None, f"no reply in {settings.timeout:g} s") from None
        except Refused:
            raise
        except (AttributeError, LookupError, TypeError, ValueError):
            advice = "; check `base_url`" if settings.base_url else ""
            raise SpanjudgeError(f"{self._name} sent what is no reply of its API{advice}") from None
        except Exception as error:
            raise SpanjudgeError(f"{self._name}: {self._scrubbed(str(error))}") from None

    def _pause(self, refusal: Refused, failures: int) -> float:
        if refusal.retry_after is not None:  # It holds for the other requests too.
            self._next_start = max(self._next_start, time.monotonic() + refusal.retry_after)
            return 0
        return min(LONGEST_PAUSE, _FIRST_PAUSE * 2.0 ** (failures - 1)) * random.uniform(0.75, 1.25)

    def _refused_feature(self, refusal: Refused, without: frozenset[str]) -> str | None:
        optional = api_of(self.settings).optional
        named = (
            name for name, pattern in optional.items() if re.search(pattern, str(refusal), re.IGNORECASE)
        )
        return next((name for name in named if name not in without), None)

    @property
    def _name(self) -> str:
        return f"the judge {self.settings.model}" + (
            f" at {self.settings.server}" if self.settings.server else ""
        )

    def _described(self, refusal: Refused) -> str:
        how = "cannot be reached" if refusal.status is None else f"answered {refusal.status}"
        keyless = refusal.status == 401 and self.settings.base_url and not self.settings.api_key
        advice = "; with `base_url`, only the key in `api_key` is sent" if keyless else ""
        return f"{self._name} {how}: {self._scrubbed(str(refusal))}{advice}"

    def _scrubbed(self, message: str) -> str:
        url = urlsplit(self.settings.base_url or "")
        for secret in filter(None, (api_of(self.settings).key(self.settings), url.password, url.query)):
            message = message.replace(secret, "***")
        return brief(message, 300)
