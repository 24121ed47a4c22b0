"""One call of a model: paced, tried again, and fitted to what the model accepts."""

import asyncio
import re
from urllib.parse import urlsplit

from tenacity import AsyncRetrying, RetryCallState, retry_if_exception, stop_after_attempt

from ..model.clock import Clock
from ..model.errors import BadInput, SpanjudgeError, Unreachable
from ..model.wording import brief
from .apis import api_of
from .apis.base import Api, Request
from .pace import PATIENCE_SECONDS, Pace, growing_pause
from .question import FailedRequest, Reply, TooLong
from .settings import ModelSettings

_OVERFLOW = re.compile(
    r"(?i)context.{0,20}(length|size|window|limit)|too long|too many (input )?tokens|input token count"
)
_MOST_THROTTLED = 15  # For a request that is turned away while others get through.


class Calls:
    """Makes the requests of one client. It belongs to one event loop."""

    def __init__(self, settings: ModelSettings, name: str, clock: Clock) -> None:
        self._settings, self._name, self._clock = settings, name, clock
        self._pace, self._connecting = Pace(settings, clock), asyncio.Lock()
        self._api: Api | None = None
        self._without: frozenset[str] = frozenset()

    async def make(self, request: Request) -> Reply:
        """The reply, asked for without what the model refuses. Raises Unreachable or BadInput."""
        without = self._without
        while True:
            try:
                reply = await self._with_retries(request._replace(without=without))
            except FailedRequest as failure:
                if failure.status == 413 or failure.is_too_large or _OVERFLOW.search(str(failure)):
                    raise TooLong(self._described(failure)) from None
                if not (feature := api_of(self._settings).refused_feature(failure, without)):
                    raise BadInput(self._described(failure)) from None
                without |= {feature}
            else:
                self._without |= without  # Only now is it sure that they were the cause.
                return reply

    async def aclose(self) -> None:
        if self._api:
            await self._api.aclose()

    async def _with_retries(self, request: Request) -> Reply:
        """Waits out throttling, and tries `retries` more times after any other failure that may pass."""
        while_throttled = AsyncRetrying(
            retry=retry_if_exception(self._waits_out), stop=stop_after_attempt(_MOST_THROTTLED), reraise=True
        )
        after_failures = AsyncRetrying(
            retry=retry_if_exception(lambda error: isinstance(error, FailedRequest) and error.may_pass),
            stop=stop_after_attempt(self._settings.retries + 1),
            wait=_pause,
            sleep=self._clock.asleep,
            reraise=True,
        )
        try:
            return await after_failures(while_throttled.__call__, self._request, request)
        except FailedRequest as failure:
            if not failure.may_pass:
                raise
            tried = f" ({self._settings.retries + 1} attempts)" if self._settings.retries else ""
            if failure.is_throttling and not self._pace.is_patient:
                tried = f" (throttled for over {PATIENCE_SECONDS // 60} minutes)"
            raise Unreachable(self._described(failure) + tried) from None

    def _waits_out(self, error: BaseException) -> bool:
        is_throttling = isinstance(error, FailedRequest) and error.is_throttling
        return is_throttling and self._pace.is_patient and "retries" not in self._settings.model_fields_set

    async def _request(self, request: Request) -> Reply:
        settings = self._settings
        try:
            async with self._connecting:
                api = self._api = self._api or await asyncio.to_thread(api_of(settings), settings)
            async with self._pace.turn(), asyncio.timeout(settings.timeout):
                return await api.ask(request)
        except TimeoutError:
            raise FailedRequest(None, f"no reply in {settings.timeout:g} s") from None
        except FailedRequest:
            raise
        except (AttributeError, LookupError, TypeError, ValueError):
            advice = "; check `base_url`" if settings.base_url else ""
            raise SpanjudgeError(f"{self._name} sent what is no reply of its API{advice}") from None
        except Exception as error:
            raise SpanjudgeError(f"{self._name}: {self._scrubbed(str(error))}") from None

    def _described(self, failure: FailedRequest) -> str:
        how = "cannot be reached" if failure.status is None else f"answered {failure.status}"
        keyless = failure.status == 401 and self._settings.base_url and not self._settings.api_key
        advice = "; with `base_url`, only the key in `api_key` is sent" if keyless else ""
        return f"{self._name} {how}: {self._scrubbed(str(failure))}{advice}"

    def _scrubbed(self, message: str) -> str:
        url = urlsplit(self._settings.base_url or "")
        for secret in filter(None, (api_of(self._settings).key(self._settings), url.password, url.query)):
            message = message.replace(secret, "***")
        return brief(message, 300)


def _pause(state: RetryCallState) -> float:
    """What the API asked for, or else a pause that grows."""
    failure = state.outcome and state.outcome.exception()
    assert isinstance(failure, FailedRequest)
    return growing_pause(state.attempt_number) if failure.retry_after is None else failure.retry_after
