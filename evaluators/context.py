"""What an evaluator may need besides the run."""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from ..model.run import Run
from ..model.usage import Tokens


class Context:
    """This one knows nothing beyond the run. spanjudge passes one that is backed by the store."""

    workspace: Path | None = None
    """The folder that the agent worked in. It exists only while the experiment runs."""

    async def earlier_turns(self) -> list[Run]:
        """The runs before this one in its conversation, oldest first. It gives all of them, or raises."""
        return []

    async def _recent_turns(self) -> list[Run]:
        """The last of the earlier turns, as background for a model."""
        return await self.earlier_turns()

    async def _example_runs(self, ids: Sequence[str]) -> list[Run]:
        """Those of a judge's examples that are still stored."""
        return []

    async def call(self, function: Callable[[], Any]) -> Any:
        """The result of a user's function, sync or async, which may block."""
        result = await asyncio.to_thread(function)
        return await result if inspect.isawaitable(result) else result

    async def run_in_workspace(self, command: Sequence[str], pass_env: Sequence[str] = ()) -> tuple[int, str]:
        """The exit code, and the end of the output. Of credentials it gets only the variables `pass_env`."""
        raise LookupError("there is no workspace")

    async def cached_reply(self, key: str) -> dict[str, Any] | None:
        return None

    async def cache_reply(self, key: str, reply: dict[str, Any]) -> None:
        return None

    def price(self, provider: str, model: str, tokens: Tokens) -> float | None:
        """In US dollars, if the model's price is known."""
        return None
