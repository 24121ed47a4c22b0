"""The causes that need no model."""

import re
from contextlib import suppress
from typing import Any

from ...model.case import ExpectedTool
from ...model.diagnosis import Category, Diagnosis
from ...model.run import Run, failed_scores
from ...model.score import Score
from ...model.step import counted_calls, pair_results
from ...model.values import as_text
from ...model.wording import brief
from ..context import Context
from ..evidence import answer_step, stated
from ..json_values import difference
from ..tool_errors import ToolErrors, left_failing
from ..trajectory import Trajectory
from ..verdicts import MissingEvidence, call_at

_QUOTED, _READ = 200, 2000
# The checks whose failure is one step's fault, by their type.
_BLAMING: dict[str | None, Category] = {
    "forbidden_tools": "agent_wrong_tool",
    "loops": "agent_loop",
    "order": "agent_broke_rule",
    "sourced_arguments": "agent_wrong_arguments",
}
_LOOKS_UP = re.compile(r"get|list|search|find|look_?up|read|fetch|query|check|think|calculate", re.I)
_STEP_LIMIT = re.compile(r"recursion.?limit|GraphRecursion|max(imum)?.?(turns|iterations|steps)", re.I)
# Only what names a model's service. A bare 429 or 503 could be any server's.
_MODEL_SERVICE = re.compile(
    r"\b(openai|anthropic|litellm|genai|groq|mistralai)\.[\w.]*(Error|Exception)\b|overloaded_error|"
    r"insufficient_quota|rate_limit_(error|exceeded)|Model(HTTP|Throttled)\w+|"
    r"\b(RateLimitError|APIConnectionError|APITimeoutError|OverloadedError)\b|"
    r"calling the (Converse|InvokeModel)\w* operation"
)
# What goes wrong in a tool whatever it was asked. A refusal may be the right answer to a wrong call.
_TOOLS_OWN_FAULT = re.compile(
    r"(?i)timed.?out|(?<![\w/])time.?out(?! (must|should|is|has)|\.\w)|Timeout(Error|Exception)"
    r"|deadline.?exceeded|(?<!['\"])internal.?(server.?)?error|bad.?gateway|unreachable|no healthy|on our end"
    r"|\b(status|status_?code|http|code|error|returned)[\"': =(]{0,4}(5\d\d|429)\b|^(5\d\d|429)\b"
    r"|(service|server|system|temporarily|backend|upstream|database|\bdb|\bapi).{0,12}(unavailable|\bdown\b)"
    r"|connect(ion)?.?(error|refused|reset|closed|lost|failed)|\bE(CONN\w+|NOTFOUND|PIPE|AI_AGAIN)\b|hang up"
    r"|(can ?not|could not|unable to|failed to) (connect|reach)|not (currently )?responding|gone away"
    r"|rate.?limit|too many (requests|clients|connections)|overloaded|circuit.?breaker|maintenance"
    r"|out of memory|no space left|SIGSEGV|certificate (verify failed|has expired)"
)


def at_step(run: Run, place: int | None, category: Category, reason: str, quote: str | None) -> Diagnosis:
    step = None if place is None else run.steps[place]
    agent = None if step and step.type == "user" else (step and step.agent) or run.agent
    return Diagnosis(step=place, agent=agent, category=category, reason=reason, evidence=quote or None)


def crash(run: Run) -> Diagnosis:
    """For a run that ended with an error or timed out. Its step is the last that it reached."""
    error, last = (run.error or "").strip(), len(run.steps) - 1 if run.steps else None
    step, call = run.steps[-1] if run.steps else None, run.model_calls[-1] if run.model_calls else None
    category: Category
    if step and step.failed and _is_same_error(as_text(step.error or step.result or ""), error):
        category = "tool_error" if _is_tools_own(step.error, step.result) else "agent_crash"
        reason = f"the failure of {step.tool_name or 'a tool'} ended the run"
    elif run.status == "timeout":
        category, reason = "agent_timeout", "the agent timed out"
    elif _STEP_LIMIT.search(error):
        category, reason = "agent_loop", "the agent reached its limit of steps"
    elif (call and call.error) or _MODEL_SERVICE.search(error):
        category, reason = "model_service", "a call to the model failed"
    else:
        category, reason = "agent_crash", "the agent crashed"
    telling = error.rpartition("\n")[2] if error.startswith("Traceback") else error
    found = at_step(run, last, category, reason + f": {brief(telling, 300)}" * bool(error), telling[:_QUOTED])
    caller = call.agent if call and category == "model_service" else None
    return found.model_copy(update={"agent": caller or found.agent or run.agent})


async def first_fault(run: Run, context: Context) -> Diagnosis | None:
    """The earliest of a wrong call, a step that a check blames, and a tool's own fault left unrecovered."""
    faults = [
        _quoting(run, place, _BLAMING[score.evaluator], score.explanation)
        for score in failed_scores(run).values()
        if score.evaluator in _BLAMING and (place := _blamed(score, run)) is not None
    ]
    if (mismatch := await _mismatch(run, context)) and (wrong := _wrong_call(run, mismatch)):
        faults.append(wrong)
    with suppress(MissingEvidence):
        for call in ToolErrors().unrecovered([run]):
            if _is_tools_own(call.error, call.result):
                place = pair_results(run.steps)[call.step] or call.step
                faults.append(_quoting(run, place, "tool_error", left_failing(call)))
    return min(faults, key=lambda fault: fault.step or 0, default=None)


async def missing_call(run: Run, context: Context) -> Diagnosis | None:
    """An expected call that was never made. Code cannot tell where it was due, so this names the answer."""
    mismatch, place = await _mismatch(run, context), answer_step(run)
    if not mismatch or not _never_called(run, mismatch) or place is None:
        return None
    return _quoting(run, place, "agent_missed_action", mismatch.explanation)


async def _mismatch(run: Run, context: Context) -> Score | None:
    """A failed comparison with `expected_tools`: by the user's settings, if the run was scored on them."""
    own = [score for score in run.scores.values() if score.evaluator == Trajectory.type and not score.stale]
    if not own:
        score = await Trajectory(skip_failed=False).score(run, context)
        return score if score and score.status == "fail" else None
    return next((score for score in own if score.status == "fail"), None)


def _wrong_call(run: Run, mismatch: Score) -> Diagnosis | None:
    expected = _expected(run)
    if (place := _blamed(mismatch, run)) is not None:
        made = run.steps[place]
        wanted = [tool.arguments for tool in expected if tool.name == made.tool_name]
        if mismatch.details.get("call_failed"):
            return None  # It was the expected call, so this is no fault of the agent's.
        is_misfit = wanted and all(
            one is not None and difference(one, made.arguments, subset=True) for one in wanted
        )
        return _quoting(
            run, place, "agent_wrong_arguments" if is_misfit else "agent_wrong_tool", mismatch.explanation
        )
    if not (missing := _never_called(run, mismatch)):
        return None
    # The one tool that is not expected was used in its place, unless that only looked something up first.
    others = [
        call
        for call in counted_calls(run.tool_calls)
        if not call.kind and all(call.name != tool.name for tool in expected)
        if _LOOKS_UP.match(missing) or not _LOOKS_UP.match(call.name or "")
    ]
    if len({call.name for call in others}) == 1:
        reason = f"{call_at(others[0])}, and {missing} is never called"
        return _quoting(run, others[0].step, "agent_wrong_tool", reason)
    has_one_request = sum(step.type == "user" for step in run.steps) <= 1
    if not others and has_one_request and (answer := answer_step(run)) is not None:
        return _quoting(run, answer, "agent_missed_action", mismatch.explanation)
    return None


def _expected(run: Run) -> list[ExpectedTool]:
    return stated(run, "expected_tools") or []


def _never_called(run: Run, mismatch: Score) -> str | None:
    """The expected tool whose absence the comparison failed on."""
    return next(
        (tool.name for tool in _expected(run) if tool.name == mismatch.details.get("missing_tool")), None
    )


def _is_tools_own(error: str | None, result: Any) -> bool:
    return any(_TOOLS_OWN_FAULT.search(as_text(said)[:_READ]) for said in (error, result) if said)


def _blamed(score: Score, run: Run) -> int | None:
    place = score.details.get("step")
    return place if isinstance(place, int) and 0 <= place < len(run.steps) else None


def _quoting(run: Run, place: int, category: Category, reason: str | None) -> Diagnosis:
    step = run.steps[place]
    arguments = step.arguments if category == "agent_wrong_arguments" else None
    said = step.error or step.result or arguments or step.content or step.tool_name or ""
    return at_step(run, place, category, reason or "", as_text(said)[:_QUOTED])


def _is_same_error(of_tool: str, of_run: str) -> bool:
    return bool(of_tool and of_run) and (of_tool.strip() in of_run or of_run in of_tool)
