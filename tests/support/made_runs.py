"""Runs for evaluators to score, written in a line each."""

import asyncio
import secrets
from pathlib import Path

from spanjudge.evaluators.registry import create_evaluators
from spanjudge.model import Case, Run, Step
from spanjudge.model.capture import Capture
from spanjudge.model.evidence import Evidence


def call(name, arguments=None, result="done", *, failed=False):
    return [
        Step(type="action", tool_name=name, arguments={} if arguments is None else arguments),
        Step(
            type="tool_result", tool_name=name, result=result, failed=failed, error=result if failed else None
        ),
    ]


def made_run(*calls, input="What now?", output="All done.", case=None, **fields):
    """Step 0 is the user's, each call takes two steps, and the last is the answer."""
    steps = [Step(type="user", content=input), *(step for pair in calls for step in pair)]
    steps += [Step(type="response", content=output)] if output is not None else []
    case = None if case is None else Case.model_validate({"input": input} | case)
    fields = {"id": secrets.token_hex(16), "agent": "bot", "case_id": case and case.id} | fields
    return Run(input=input, output=output, steps=steps, case=case, **fields)


def evaluator(spec, folder=Path(), judge=None):
    return create_evaluators([spec], folder, judge)[0]


async def scored_by(one, run, context=None):
    try:
        return await one.score(run, context)
    finally:
        await one.aclose()


def scored(spec, run, context=None, **more):
    return asyncio.run(scored_by(evaluator(spec, **more), run, context))


def stored(project, *runs):
    """The runs as the store gives them back, having come in as captures."""
    shared = Capture.model_fields.keys() & Run.model_fields.keys() - {"id"}
    captures = [
        Capture(trace_id=run.id, origin="transcript", **{name: getattr(run, name) for name in shared})
        for run in runs
    ]
    project.ingest(Evidence(captures=captures))
    project.assemble()
    return project.store.read_runs([run.id for run in runs])
