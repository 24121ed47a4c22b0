"""Scores a few runs by a rubric that is not saved. No score is stored."""

import asyncio
from contextlib import aclosing
from dataclasses import replace
from pathlib import Path
from typing import Any

from ...evaluators.registry import create_evaluators
from ...model.run import Run
from ...model.score import ScoreRecord
from ...model.usage import summed_usage
from ...project.project import Project
from ...project.suite import load_suite
from ...scoring.reevaluation.tally import usages
from ...scoring.scorer import Scorer
from .channel import Channel


async def work(
    project: Project, channel: Channel, *, file: str, entry: dict[str, Any], run_ids: list[str]
) -> None:
    """The judge's replies are cached, so re-evaluating these runs by the same rubric asks it nothing."""
    settings, made = project.settings, list[ScoreRecord]()
    if Path(file).exists():
        evaluators = replace(load_suite(file, settings), evaluator_entries=[entry]).evaluators()
    else:
        with settings.located():
            evaluators = create_evaluators([entry], settings.folder, settings.judge, settings.scores)
    channel.interrupt_on_cancel()

    async def score(run: Run) -> None:
        records = await scorer.score(run)
        made.extend(records)
        shown = project.redactor.record(records[0].score) if records else None
        own = {"status", "value", "explanation"}
        channel.tell("scored", id=run.id, score=shown and shown.model_dump(mode="json", include=own))

    async with aclosing(Scorer(project, evaluators)) as scorer:
        await asyncio.gather(*map(score, project.store.read_runs(run_ids)))
    channel.tell("done", usage=summed_usage(usages(made)).model_dump(mode="json"))
