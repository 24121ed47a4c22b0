"""The tools that change something. They are offered only if writing is allowed."""

import asyncio
import itertools
import json
import os
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import anyio
from mcp.server.mcpserver import Context
from pydantic import Field

from ...access import audit
from ...analysis.experiments.report import Report
from ...experiments.cases_from_runs import Expectation, made_cases, made_from_finding
from ...findings.updating import Updater
from ...formats.case_writer import append_cases, saved_cases, written_format
from ...model.errors import BadInput
from ...model.run import labels_of
from ...model.wording import counted
from ...project.findings import find_record
from ...project.project import Project
from ...scoring import labels
from .arguments import RunId, Where
from .figures import report_page
from .replies import reply

_AUTHOR = "coding assistant"
_PROGRESS_SECONDS, _ENDING_SECONDS = 5, 30
_KEPT_OF_STDERR = 800


class ChangeTools:
    def __init__(self, project: Project, variables: Mapping[str, str]) -> None:
        """`variables` lead another spanjudge process to the same store and settings."""
        self._project, self._variables = project, variables

    def label_run(
        self,
        id: RunId,
        verdict: Annotated[
            bool | float | str, Field(description="pass or fail, or a value of the label's scale.")
        ],
        note: Annotated[str, Field(description="Why.")] = "",
        name: Annotated[
            str,
            Field(description="Judges are measured against `human`: use that only for a person's verdict."),
        ] = "assistant",
    ) -> str:
        """Store a verdict on a run, in place of your earlier one of that name."""
        # A label without an author is anyone's to replace, but it was most likely a person's.
        if any(not label.details.get("by") for label in labels_of(self._project.store.get_run(id), name)):
            raise BadInput(f"the run has a label {name!r} that this would replace: give another `name`")
        run = labels.label_run(self._project, id, verdict, name=name, note=note, by=_AUTHOR)
        return reply({"id": run.id, "name": name, "by": _AUTHOR, "status": run.scores[name].status})

    def save_cases(
        self,
        file: Annotated[
            str, Field(description="A .yaml or .jsonl file in the project, to make or to add to.")
        ],
        where: Where = "",
        finding: Annotated[str, Field(description="A finding's id, for varied cases from its runs.")] = "",
        expect: Annotated[
            Sequence[Expectation], Field(description="What to expect again. Only for runs that went well.")
        ] = (),
        record_tools: Annotated[
            bool, Field(description="Replay the run's tool results, and call no tool.")
        ] = False,
        limit: Annotated[int, Field(ge=1, le=1000)] = 10,
    ) -> str:
        """Turn runs into regression cases. Then add to each what should have happened."""
        project, path = self._project, self._in_project(file)
        written_format(path)
        saved_cases(path)
        if finding and expect:
            raise BadInput("a finding's runs went wrong, so there is nothing of them to `expect` again")
        if finding:
            Updater(project).catch_up()
            cases, left_out = made_from_finding(project, finding, where, limit, record_tools, None)
        else:
            cases, left_out = made_cases(project, where, expect, limit, record_tools, None)
        if not cases:
            reasons = "; ".join(f"{counted(count, 'run')}: {why}" for why, count in left_out.most_common(5))
            raise BadInput(f"no run gives a case ({reasons})" if left_out else "no runs match")
        path.parent.mkdir(parents=True, exist_ok=True)
        new = append_cases(path, cases)
        audit.record(project.store, "case.save", counted(len(new), "case"))
        listed = [{"id": case.id, "lacks": case.origin[-1].lacks} for case in new]
        counts = {"written": len(new), "already_there": len(cases) - len(new), "left_out": dict(left_out)}
        return reply({"file": str(path), **counts, "cases": listed})

    async def run_suite(
        self,
        suite: Annotated[str, Field(description="A suite's YAML file in the project.")],
        context: Context,
        agents: Annotated[Sequence[str], Field(description="Default: all of the suite's.")] = (),
        trials: Annotated[int | None, Field(ge=1, le=100, description="Plays of each case.")] = None,
        experiment: Annotated[str, Field(description="Default: the suite's name.")] = "",
    ) -> str:
        """Run a suite, and report. It really calls the agents and the judge, which may cost money."""
        named = [*(("agent", agent) for agent in agents), ("trials", trials), ("experiment", experiment)]
        flags = [f"--{flag}={value}" for flag, value in named if value]
        audit.record(self._project.store, "suite.run", str(self._in_project(suite)))
        printed = await self._command(context, "run", "--json", *flags, str(self._in_project(suite)))
        return report_page(Report.model_validate_json(printed))

    async def prove(
        self,
        finding: Annotated[str, Field(description="A finding's id.")],
        agent: Annotated[str, Field(description="An agent of the settings, or of `suite`.")],
        context: Context,
        baseline: Annotated[
            str, Field(description="The agent as it was. Default: `agent`, with the recorded prompt.")
        ] = "",
        suite: Annotated[str, Field(description="A suite whose agents, stubs and evaluators to use.")] = "",
        cases: Annotated[int, Field(ge=1, le=50, description="Of the finding, and as many healthy.")] = 5,
        trials: Annotated[int, Field(ge=1, le=100)] = 3,
        max_cost_usd: Annotated[float, Field(gt=0)] = 5,
        save: Annotated[str, Field(description="A .yaml file in the project, to keep it as a suite.")] = "",
    ) -> str:
        """After you edit an agent: replay a finding's runs and healthy ones on it. It calls the agent's
        model, and no tool. The verdict is `fixed`, `not fixed`, `broke others` or `cannot tell`."""
        files = {flag: self._in_project(name) for flag, name in (("suite", suite), ("save", save)) if name}
        named = {
            "agent": agent,
            "baseline": baseline,
            "cases": cases,
            "trials": trials,
            "max-cost": max_cost_usd,
        }
        flags = [f"--{flag}={value}" for flag, value in (named | files).items() if value]
        record = find_record(self._project.store, finding)
        audit.record(self._project.store, "finding.prove", record.id)
        return reply(
            json.loads(await self._command(context, "findings", "prove", "--json", *flags, record.id))
        )

    async def _command(self, context: Context, *arguments: str) -> bytes:
        """What it prints. A new process tests the agent's code as it is now, not as it was first imported."""
        child = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-m", "spanjudge.cli", *arguments),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            env={**os.environ, **self._variables},
        )
        assert child.stdout and child.stderr
        ended = asyncio.gather(child.stdout.read(), _last_words(child.stderr), child.wait())
        try:
            for seconds in itertools.count(_PROGRESS_SECONDS, _PROGRESS_SECONDS):
                if (await asyncio.wait([ended], timeout=_PROGRESS_SECONDS))[0]:
                    break
                await context.report_progress(seconds, message=f"Running for {seconds} s")
        finally:
            if child.returncode is None:  # It ends its agents, and stores what they did.
                with suppress(ProcessLookupError):
                    child.terminate()
                with anyio.move_on_after(_ENDING_SECONDS, shield=True):
                    await asyncio.wait([ended])
        printed, said, code = ended.result()
        if code and not (code == 1 and printed):  # With 1, it has printed its verdict.
            raise BadInput(said or f"the run ended with code {code}")
        return printed

    def _in_project(self, name: str) -> Path:
        folder = self._project.settings.folder.resolve()
        if "\0" in name or not (path := (folder / name).resolve()).is_relative_to(folder):
            raise BadInput(f"{name!r} is outside the project's folder, {folder}")
        return path


async def _last_words(stream: asyncio.StreamReader) -> str:
    kept = b""
    while chunk := await stream.read(65_536):
        kept = (kept + chunk)[-_KEPT_OF_STDERR:]
    return kept.decode(errors="replace").strip()
