"""What `doctor` and `agents test` find out about the store, the ports and the agents."""

import asyncio
from contextlib import nullcontext
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from ..collector.listening import listen
from ..connectors.base import describe
from ..experiments.asking import ask
from ..experiments.runner import Runner
from ..formats.yaml_file import YamlFile
from ..model.errors import BadInput, SpanjudgeError
from ..model.run import Run
from ..model.wording import counted
from ..project.agents import Agent, AgentEntries, configured_agents
from ..project.collectors import is_served, other_key_warning
from ..project.notices import store_notices
from ..project.project import Project
from ..project.suite import load_suite
from ..store.base import Store
from .common_gaps import CommonGap, common_gaps
from .judge_check import check_judge

TEST_PROMPT = "This is a connection test. Use no tools, and reply with OK."
_CHECK_SECONDS = 30


class CheckResult(BaseModel):
    subject: str
    status: Literal["ok", "warning", "error"]
    message: str
    run_id: str | None = None
    joined_by: list[str] | None = None  # For an agent that was called. Empty if no span came.
    settings: dict[str, Any] | None = None  # For a gap: what would close it.
    exit_code: int = Field(0, exclude=True)


async def check_all(
    project: Project, suite_file: Path | None, *, otlp_port: int | None = None, call_agents: bool = True
) -> list[CheckResult]:
    settings = project.settings
    suite = load_suite(suite_file, settings) if suite_file else None
    entries = suite.agents if suite else configured_agents(settings)
    store = check_store(project)
    store_is_up = store.status != "error"
    notices = store_notices(project) if store_is_up else []
    results = [
        store,
        *(CheckResult(subject="runs", status="warning", message=text) for text in notices),
        *map(_gap_result, common_gaps(project.store) if store_is_up else ()),
        *check_ports(project, store_is_up=store_is_up),
        _check_redaction(project, store_is_up=store_is_up),
    ]
    calls = call_agents and store_is_up and entries.entries
    async with Runner(project, otlp_port=otlp_port, owns_process=True) if calls else nullcontext() as runner:
        results += await asyncio.gather(*(check_agent(project, runner, entries, n) for n in entries.entries))
    judge, file = (suite.judge, suite.judge_file) if suite else (settings.judge, settings.file)
    return [*results, await _check_judge(judge, file, ask_it=call_agents)]


def _gap_result(gap: CommonGap) -> CheckResult:
    whose = f" of {gap.service}" if gap.service else ""
    share = f"{gap.runs:,} of {counted(gap.of_runs, 'recent run')}{whose}"
    message = f"{', '.join(gap.names)} in {share}, as in {gap.run_id[:8]}: {gap.reason}"
    return CheckResult(
        subject="gap", status="warning", message=message, run_id=gap.run_id, settings=gap.settings
    )


async def _check_judge(judge: dict[str, Any] | None, file: YamlFile | None, *, ask_it: bool) -> CheckResult:
    if not judge:
        return CheckResult(
            subject="judge", status="ok", message="none is configured; the other checks need none"
        )
    try:
        with file.located() if file else nullcontext():
            is_fit, message = await check_judge(judge, ask_it=ask_it)
    except SpanjudgeError as error:
        return problem("judge", error)
    return CheckResult(subject="judge", status="ok" if is_fit else "warning", message=message)


def _check_redaction(project: Project, *, store_is_up: bool) -> CheckResult:
    rules, warning = project.settings.redaction, store_is_up and other_key_warning(project)
    message = f"redacts {rules.summary()}" + (f"; {warning}" if warning else "")
    status: Literal["ok", "warning"] = "ok" if rules.credentials and not warning else "warning"
    return CheckResult(subject="redaction", status=status, message=message)


def problem(subject: str, error: Exception) -> CheckResult:
    return CheckResult(
        subject=subject, status="error", message=describe(error), exit_code=getattr(error, "exit_code", 3)
    )


def check_store(project: Project) -> CheckResult:
    try:
        project.store.check()
        counts = project.store.counts()
    except SpanjudgeError as error:
        return problem("store", error)
    message = f"{project.store.name} holds {counts.runs:,} runs and {counts.spans:,} spans"
    if project.intake.spool.entries() or project.intake.refused.entries():
        message += "; some evidence has not reached it: see `spanjudge spool status`"
        return CheckResult(subject="store", status="warning", message=message)
    return CheckResult(subject="store", status="ok", message=message)


def check_ports(project: Project, *, store_is_up: bool) -> list[CheckResult]:
    collector = project.settings.collector
    served = store_is_up and is_served(project.store)
    results, taken = [], {}
    for name, port in (
        ("grpc", collector.grpc_port),
        ("http", collector.http_port),
        ("web", collector.web_port),
    ):
        try:
            for listener in listen(collector.host, port, f"--{name}-port"):
                listener.close()
        except BadInput as error:
            taken[name] = str(error)
        result = CheckResult(
            subject=f"{name} port", status="ok", message=f"{port or 'any port'} is free for `serve`"
        )
        if name in taken and served:
            result.message = f"{port} is in use, and `serve` is collecting into this store"
        elif name in taken:
            result.status, result.message = "warning", taken[name]
        results.append(result)
    return results


async def check_agent(
    project: Project,
    runner: Runner | None,
    entries: AgentEntries,
    name: str,
    prompt: str | None = TEST_PROMPT,
) -> CheckResult:
    """Checks that an agent can work.

    With a runner and a prompt, the agent is really called, once, and its run is stored.
    """
    subject = f"agent {name}"
    try:
        agent = entries.agent(name)
    except BadInput as error:
        return problem(subject, error)
    try:
        async with asyncio.timeout(_CHECK_SECONDS):
            checked = await agent.connector.check()
        if not (runner and prompt):
            return CheckResult(subject=subject, status="ok", message=checked)
        (run,) = await ask(project, runner, agent, prompt, evaluators=[], patient=True)
    except TimeoutError:
        return CheckResult(
            subject=subject, status="error", message=f"no answer in {_CHECK_SECONDS} s", exit_code=3
        )
    except Exception as error:
        project.redactor.mask(agent.connector.secrets)
        return project.redactor.record(problem(subject, error))
    finally:
        await agent.connector.aclose()
    if run.status != "ok":
        return CheckResult(
            subject=subject, status="error", message=run.error or run.status, run_id=run.id, exit_code=3
        )
    joins = await asyncio.to_thread(joined_by, project.store, run)
    result = CheckResult(subject=subject, status="ok", message="", run_id=run.id, joined_by=joins)
    answered = f"answered in {(run.duration_ms or 0) / 1000:.1f} s"
    if joins:
        counts = f"spans: {run.span_count - 1:,}, logs: {run.log_count:,}"
        result.message = f"{answered}; its spans arrived ({counts}), joined by {' and by '.join(joins)}"
    else:
        result.status = "warning"
        result.message = f"{answered}; no spans arrived: {_span_advice(agent, runner, run)}"
    return result


def joined_by(store: Store, run: Run) -> list[str]:
    own = store.read_evidence([run.id])[run.id]
    claimed = {key for claim in own.claims for key in claim.keys}
    ways = ["trace id"] if len(own.spans) > 1 or own.logs else []
    for build in store.read_builds(set(run.trace_ids) - {run.id}).values():
        by_run = any(key.startswith("run:") for key in claimed.intersection(build.join_keys))
        ways.append("the server's run id" if by_run else "conversation id")
    return list(dict.fromkeys(ways))


def _span_advice(agent: Agent, runner: Runner, run: Run) -> str:
    if doubt := run.gap("ownership"):
        return doubt
    if agent.connector.settings.trace_source:
        return "its `trace_source` has none under the trace id that was sent"
    if agent.connector.runs_in == "this_process":
        return "it recorded none through OpenTelemetry's global tracer provider"
    if agent.connector.runs_in == "subprocess":
        return "it must export to OTEL_EXPORTER_OTLP_ENDPOINT, under the context in TRACEPARENT"
    if not runner.hears_other_agents:
        return "nothing was listening; start `spanjudge serve`, or pass the port it exports to as --otlp-port"
    return "it must export here, and continue `traceparent` or put the conversation id on its spans"
