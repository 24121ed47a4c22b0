"""Trajectories in Harbor's format, ATIF."""

from collections.abc import Iterator
from itertools import dropwhile, groupby
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator

from ...model.errors import BadInput
from ...model.evidence import Evidence
from ...model.lookup import first
from ...model.messages import message_text, steps_from_messages
from ...model.step import Step
from ...model.usage import Amount, Count, Usage
from ...model.validation import validated
from ...model.values import Time, digest, plain_json
from ..exports.fields import mapping
from ..transcripts import read_transcript
from ..written_spans import Trace, anthropic_extras, span_time, usage
from .shapes import Foreign, Object, read_beside

_MOST_FILES = 1000
_MOST_CALLS_IN_A_STEP = 1000
_DEEPEST = 16


class _Call(Foreign):
    tool_call_id: str | None = None
    function_name: str
    arguments: Any = None


class _Reference(Foreign):
    trajectory_id: str | None = None
    trajectory_path: str | None = None


class _Result(Foreign):
    source_call_id: str | None = None
    content: Any = None
    subagent_trajectory_ref: tuple[_Reference, ...] = ()
    extra: Object | None = None


class _Observation(Foreign):
    results: tuple[_Result, ...] = ()


class _Metrics(Foreign):
    prompt_tokens: Count | None = None
    completion_tokens: Count | None = None
    cached_tokens: Count | None = None
    cost_usd: Amount | None = None
    extra: Object | None = None


class _Totals(Foreign):
    total_prompt_tokens: Count | None = None
    total_completion_tokens: Count | None = None
    total_cached_tokens: Count | None = None
    total_cost_usd: Amount | None = None


class _Step(Foreign):
    source: Annotated[str, AfterValidator(lambda word: word.strip().lower())]
    timestamp: Time | None = None
    model_name: str | None = None
    message: Any = None
    reasoning_content: str | None = None
    tool_calls: tuple[_Call, ...] = ()
    observation: _Observation = _Observation()
    metrics: _Metrics = _Metrics()
    is_copied_context: bool = False
    llm_call_count: Count = 1
    extra: Object | None = None


class _Agent(Foreign):
    name: str | None = None
    version: str | None = None
    model_name: str | None = None
    tool_definitions: list[Any] | None = None


class Trajectory(Foreign):
    agent: _Agent = _Agent()
    steps: list[_Step]
    session_id: str | None = None
    trajectory_id: str | None = None
    final_metrics: _Totals = _Totals()
    continued_trajectory_ref: str | None = None
    subagent_trajectories: tuple["Trajectory", ...] = ()


def is_trajectory(record: Object) -> bool:
    return str(record.get("schema_version")).strip().upper().startswith("ATIF")


def read_trajectory(record: Object, path: Path | None, facts: Object) -> Evidence:
    """One run, with the files beside it that it refers to. `facts` are further keys of its transcript."""
    reader = _Reader(path)
    whole = reader.continued(validated(Trajectory, record))
    known = {
        "messages": _messages(whole.steps),
        "agent": whole.agent.name,
        "conversation_id": whole.session_id,
    }
    capture = read_transcript(known | facts)
    # Two trials may differ only in their times or their tokens.
    capture.trace_id = digest([capture.trace_id, plain_json(whole.model_dump(exclude_defaults=True))])
    capture.steps = reader.steps(whole, 0)
    trace = Trace(capture.trace_id, whole.agent.name, whole.agent.version)
    totals, times = (
        whole.final_metrics,
        [span_time(step.timestamp) for step in whole.steps if step.timestamp] or [0],
    )
    values = usage(
        totals.total_prompt_tokens,
        totals.total_completion_tokens,
        cached=totals.total_cached_tokens,
        cost=totals.total_cost_usd or None,  # Agents write 0 for a model that they have no price for.
    )
    values |= {
        "gen_ai.request.model": whole.agent.model_name,
        "gen_ai.tool.definitions": whole.agent.tool_definitions,
    }
    spans = [trace.span("run", None, "invoke_agent", (min(times), max(times)), values, None)]
    for place, (span_times, own) in enumerate(call for one in reader.read for call in _model_calls(one)):
        spans.append(trace.span(place, "run", "chat", span_times, own, None))
    if reader.lacks_a_part:  # Only the totals count a sub-agent whose file is not here.
        spans.append(trace.span("lacking", "run", "", (0, 0), {"spanjudge.sub_agent": "unknown"}, None))
        capture.usage = Usage(
            input_tokens=totals.total_prompt_tokens,
            output_tokens=totals.total_completion_tokens,
            cache_read_tokens=totals.total_cached_tokens,
            cost_usd=totals.total_cost_usd or None,
        )
    return Evidence(spans=spans, captures=[capture])


class _Reader:
    def __init__(self, path: Path | None) -> None:
        self._path, self._names = path, {path.name} if path else set()
        self.read: list[Trajectory] = []
        self.lacks_a_part = False

    def continued(self, whole: Trajectory) -> Trajectory:
        """After a summary the agent goes on in a new file, which repeats some steps and has the totals."""
        while whole.continued_trajectory_ref and (more := self._beside(whole.continued_trajectory_ref)):
            whole.steps += dropwhile(
                lambda step: step.is_copied_context or step.source != "agent", more.steps
            )
            whole.subagent_trajectories += more.subagent_trajectories
            whole.continued_trajectory_ref, whole.final_metrics = (
                more.continued_trajectory_ref,
                more.final_metrics,
            )
        if missing := whole.continued_trajectory_ref:
            raise BadInput(f"it goes on in {missing[:80]!r}, which is not in the same folder")
        return whole

    def steps(self, trajectory: Trajectory, depth: int) -> list[Step]:
        """A sub-agent's come before the result of the call that started it."""
        self.read.append(trajectory)
        within: dict[str | None, list[Step]] = {}
        embedded = {one.trajectory_id: one for one in trajectory.subagent_trajectories}
        for step in trajectory.steps if depth < _DEEPEST else ():
            for result in step.observation.results:
                for one in result.subagent_trajectory_ref:
                    found = embedded.pop(one.trajectory_id, None) or self._beside(one.trajectory_path)
                    own = self.steps(found, depth + 1) if found else []
                    self.lacks_a_part = self.lacks_a_part or not found
                    if step.source == "agent":  # Otherwise it wrote a summary for the harness.
                        within.setdefault(_call_of(result, step), []).extend(own)
        steps: list[Step] = []
        for is_sidechain, group in groupby(trajectory.steps, _is_sidechain):
            for own_step in steps_from_messages(_messages(list(group))):
                steps += within.pop(own_step.tool_call_id, []) if own_step.type == "tool_result" else []
                own_step.depth = depth + is_sidechain
                own_step.agent = trajectory.agent.name if depth else None
                if not (own_step.depth and own_step.type == "user"):
                    steps.append(own_step)
        last = next((one for one in reversed(steps) if one.depth == depth and one.type != "user"), None)
        for own_step in steps:
            if own_step.type == "response" and (depth or own_step is not last):
                own_step.type = "assistant"
        return steps

    def _beside(self, reference: str | None) -> Trajectory | None:
        name = (reference or "").replace("\\", "/").rpartition("/")[2]
        if not name or name in self._names or len(self._names) > _MOST_FILES:
            return None
        self._names.add(name)
        record = read_beside(self._path.parent / name) if self._path else None
        return None if record is None else validated(Trajectory, record)


def _is_sidechain(step: _Step) -> bool:
    return (step.extra or {}).get("is_sidechain") is True


def _call_of(result: _Result, step: _Step) -> str | None:
    """A terminal's screen is shown once, after all the commands of a step."""
    is_shared = len(step.observation.results) == 1 and step.tool_calls
    return result.source_call_id or (step.tool_calls[-1].tool_call_id if is_shared else None)


def _messages(steps: list[_Step]) -> list[Object]:
    messages: list[Object] = []
    for step in steps:
        if step.is_copied_context:
            continue
        calls = [
            {"id": c.tool_call_id, "name": c.function_name, "arguments": c.arguments} for c in step.tool_calls
        ]
        if step.source == "system" and any(message["role"] != "system" for message in messages[-1:]):
            continue  # A notice on the way, and no part of the prompt.
        said = {"content": _content(step.message), "reasoning": step.reasoning_content, "tool_calls": calls}
        messages.append({"role": step.source} | said)
        for result in step.observation.results if step.source == "agent" else ():
            extra = result.extra or step.extra or {}
            failed = first(extra, "is_error", "tool_result_is_error") is True
            answer = {"content": _content(result.content), "tool_call_id": _call_of(result, step)}
            messages.append({"role": "tool", "is_error": failed} | answer)
    return messages


def _content(content: Any) -> Any:
    """Pictures and recordings are files beside the trajectory."""
    if not isinstance(content, list):
        return content
    marks = [f"[{mapping(part, 'source').get('media_type')}]" for part in content if _is_media(part)]
    return "\n".join(filter(None, [message_text(content), *marks]))


def _is_media(part: Any) -> bool:
    return isinstance(part, dict) and bool(mapping(part, "source"))


def _model_calls(trajectory: Trajectory) -> Iterator[tuple[tuple[int, int], Object]]:
    for step in trajectory.steps:
        if step.source != "agent" or step.is_copied_context:
            continue
        metrics, extra = step.metrics, step.metrics.extra or {}
        values = {"gen_ai.request.model": step.model_name or trajectory.agent.model_name}
        if step.llm_call_count == 1:  # For several calls there is only their sum, which the totals hold too.
            values |= anthropic_extras(extra) | usage(
                metrics.prompt_tokens,
                metrics.completion_tokens,
                cached=metrics.cached_tokens,
                kept=first(extra, "cache_creation_input_tokens", "cache_write_input_tokens"),
                thought=first(extra, "reasoning_tokens", "reasoning_output_tokens"),
                cost=metrics.cost_usd or None,
            )
        yield from [((span_time(step.timestamp), span_time(step.timestamp)), values)] * min(
            step.llm_call_count, _MOST_CALLS_IN_A_STEP
        )
