"""Who plays a case's `user`: a function, or a model."""

import asyncio
import inspect
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

from ..connectors.base import describe
from ..connectors.transport.threads import in_thread, on_agents_loop
from ..llm.client import ModelClient
from ..model.case import Case, User
from ..model.errors import BadInput, SpanjudgeError
from ..model.step import Step
from ..model.usage import Usage
from ..model.values import as_text, plain_json
from ..model.wording import brief
from ..plugins.user_code import load_function
from ..project.project import Project
from .dialogue import Move, Player, Said
from .model_user import ModelPlayer

_FUNCTION_SECONDS = 300


class FunctionPlayer:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self.spent: list[Usage] = []

    async def move(self, seen: list[Said], questions: list[Step]) -> Move:
        try:
            async with asyncio.timeout(_FUNCTION_SECONDS) as limit:
                said = await in_thread(partial(self._function, [dict(message) for message in seen]))
                said = await on_agents_loop(said) if inspect.iscoroutine(said) else said
        except Exception as error:
            cause = f"it took more than {_FUNCTION_SECONDS} s" if limit.expired() else describe(error)
            raise SpanjudgeError(cause) from None
        if said is None:
            return Move(None, "done")
        if not isinstance(said, str) and not (questions and isinstance(said, bool | dict | list)):
            raise SpanjudgeError(f"its function returned {brief(repr(said), 60)}, not text or None")
        return Move(as_text(plain_json(said)))

    async def departure(self, seen: list[Said], last: Move) -> str | None:
        return None


class Users:
    """The players of some cases. Making it loads their functions and checks the model, or raises BadInput."""

    def __init__(
        self,
        project: Project,
        cases: Iterable[Case],
        folder: Path,
        model: Mapping[str, Any] | None,
        section: str = "judge",
    ) -> None:
        self._project = project
        self._functions: dict[str, Callable[..., Any]] = {}
        self._client: ModelClient | None = None
        for case in cases:
            if not case.user:
                continue
            if (named := case.user.function) and named not in self._functions:
                try:
                    self._functions[named] = load_function(named, folder)
                except BadInput as error:
                    raise BadInput(f"the user of the case {case.id!r}: {error}") from None
            elif not named and not self._client:
                if not model:
                    raise BadInput(
                        f"the user of the case {case.id!r} is played by a model: "
                        "name one under `simulator` or `judge`, as in `simulator: {model: openai:NAME}`"
                    )
                self._client = ModelClient(model, section)

    def player(self, user: User | None) -> Player | None:
        if user and user.function:
            return FunctionPlayer(self._functions[user.function])
        return ModelPlayer(user, self._client, self._project) if user and self._client else None

    async def aclose(self) -> None:
        if self._client:
            await self._client.aclose()
