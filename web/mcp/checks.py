"""Trying a check on stored runs, before it goes into a suite."""

import asyncio
import json
from collections import Counter
from typing import Annotated, Any

from pydantic import Field

from ...evaluators.registry import create_evaluators
from ...model.errors import BadInput
from ...model.score import verdict_rank
from ...model.validation import choices
from ...project.project import Project
from ...scoring.scorer import Scorer
from ...store.conditions import production_unless_asked
from .arguments import Where
from .replies import reply

# They run no code, read no file and call no model.
_HARMLESS = (
    *("budget", "contains", "equals", "forbidden_tools", "habit", "loops", "order", "regex"),
    *("retrieval", "same_work", "signal", "sourced_arguments", "tool_errors", "trajectory"),
)
_SHOWN = 10


class CheckTools:
    def __init__(self, project: Project) -> None:
        self._project = project

    async def try_check(
        self,
        check: Annotated[
            dict[str, Any],
            Field(
                description='An evaluator, such as {"type": "habit", "tool": "refund", "after": '
                f'"verify"}}. Its type is one of {", ".join(_HARMLESS)}.'
            ),
        ],
        where: Where = "",
        limit: Annotated[int, Field(ge=1, le=1000, description="The newest runs to try it on.")] = 100,
    ) -> str:
        """Try a check on stored runs: how many pass and fail, with examples. Nothing is stored."""
        if (kind := str(check.get("type"))) not in _HARMLESS:
            raise BadInput(f"a check of the type {kind!r} cannot be tried here; {choices(kind, _HARMLESS)}")
        if "${" in json.dumps(check):
            raise BadInput("a check that is tried here cannot hold `${`, which reads the environment")
        store = self._project.store
        scorer = Scorer(self._project, create_evaluators([check], self._project.settings.folder))
        asked = production_unless_asked(store.parse(where))
        runs = await asyncio.to_thread(lambda: list(store.find_runs(asked, limit=limit, steps=True)))
        records = [record for run in runs for record in await scorer.score(run)]
        records.sort(key=lambda one: (one.score.status == "pass", verdict_rank(one.score.status)))
        examples = [
            {"id": one.run_id, "status": one.score.status, "explanation": one.score.explanation}
            for one in records[:_SHOWN]
        ]
        counts = Counter(record.score.status for record in records)
        return reply({"runs": len(runs), "counts": dict(counts), "examples": examples})
