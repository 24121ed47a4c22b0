"""Which words are the answer: what the caller got."""

import re

from ...model.draft import Draft, is_unread
from ...model.values import as_text
from ..attributes import structure
from ..content.agreement import same_arguments
from ..content.chat import read_messages
from ..content.exchange import answer_in
from ..observation import Observation, fetched
from ..structure.agents import scope_of
from ..structure.calls import TrackedCall
from ..structure.side_tasks import last_words, may_be_afterthought, own_exchanges
from .ending import Ending
from .trajectory import Trajectory

_NOT_WORDS = re.compile(r"\\+[nrt]|[\W_]+")
_COMPARED = 40
_MOST_COMPARED = 20


def settle_answer(trajectory: Trajectory, nodes: list[Observation], ending: Ending) -> None:
    """Sets the output and its `response` step, or says in `unread` why there is none."""
    carried = _without_answer_tools(trajectory)
    if ending.stop in ("paused", "cancelled") or ending.error is not None:
        return
    last, printed, is_cut = trajectory.last_call, None, False
    for seen in sorted(trajectory.speakers, key=lambda seen: -seen.end_ns):
        if seen.output is None or seen.failed or (last and seen.end_ns < last.start_ns):
            continue
        answer = answer_in(fetched(seen.output))
        if answer.text:
            _respond(trajectory, answer.text, seen)
            return
        printed = printed or answer.printed
        if answer.unread and "output" not in trajectory.unread:
            trajectory.unread["output"], is_cut = answer.unread, answer.is_cut
    if ending.stop == "blocked" and any(s.stop == "blocked" or s.kind == "guardrail" for s in nodes):
        return
    step = carried or _quoted(trajectory.steps, printed) or _last_said(trajectory, nodes, is_cut)
    if step is not None:
        step.type, trajectory.output = "response", step.content
        trajectory.unread.pop("output", None)


def _without_answer_tools(trajectory: Trajectory) -> Draft | None:
    """Turns each call that only carries an answer into words. Returns them, if the run ended so."""
    carriers = [call for call in trajectory.calls if call.executed_by and call.executed_by.answers]
    for call in carriers:
        data = call.action.arguments
        lone = isinstance(data, dict) and [*data] == ["answer"]
        call.action.type = "assistant"
        call.action.content = None if data is None else as_text(data["answer"] if lone else data)
        call.action.tool_name = call.action.tool_call_id = call.action.arguments = None
    if not carriers:
        return None
    _remove(trajectory, carriers, keep_actions=True)
    last = carriers[-1]
    return last.action if last.executed_by is trajectory.last_call and last.action.content else None


def _remove(trajectory: Trajectory, calls: list[TrackedCall], keep_actions: bool = False) -> None:
    gone = {id(call.result) for call in calls} | {id(call.action) for call in calls if not keep_actions}
    kept: list[Draft] = []
    for step in trajectory.steps:
        silent = step.type == "assistant" and step.content is None
        echo = kept and step.type == kept[-1].type == "assistant" and step.content == kept[-1].content
        if id(step) not in gone and not silent and not echo:
            kept.append(step)
    trajectory.steps = kept
    removed = set(calls)
    trajectory.calls = [call for call in trajectory.calls if call not in removed]


def _respond(trajectory: Trajectory, answer: str, seen: Observation) -> None:
    # Structured output is asked for as a call of a tool that does not exist.
    data = structure(answer)
    if isinstance(data, dict) and trajectory.calls:
        last = trajectory.calls[-1]
        arguments = last.action.arguments
        if (
            last.executed_by is None
            and isinstance(arguments, dict)
            and arguments
            and same_arguments(arguments, data)
        ):
            name = last.action.tool_name
            _remove(
                trajectory, [c for c in trajectory.calls if c.action.tool_name == name and not c.executed_by]
            )
    wanted = answer.strip()
    for step in reversed(trajectory.steps):
        if step.type == "assistant" and _is_same_or_cut(wanted, (step.content or "").strip(), data):
            step.type, trajectory.output = "response", step.content
            return
        if step.type not in ("assistant", "guardrail", "thinking"):
            break
    agent = scope_of(seen).name
    trajectory.steps.append(Draft("response", answer, span_id=seen.span.span_id or None, agent=agent))
    trajectory.output = answer


def _is_same_or_cut(answer: str, said: str, data: object) -> bool:
    """An instrumentation that shortens a value ends it with dots."""
    start = answer.removesuffix("...").removesuffix("…")
    if answer == said or (start != answer and len(start) > _COMPARED and said.startswith(start)):
        return True
    return isinstance(data, dict) and structure(said) == data


def _quoted(steps: list[Draft], printed: str | None) -> Draft | None:
    """The latest words that a printed object holds, unless it is cut or holds a whole conversation."""
    if printed is None or printed.endswith("...") or not printed.endswith((")", "}", "]", "'", '"')):
        return None
    letters = _NOT_WORDS.sub("", printed)
    said = [step for step in steps if step.type == "assistant" and not step.depth][-_MOST_COMPARED:]
    found = (
        s
        for s in reversed(said)
        if (start := _NOT_WORDS.sub("", s.content or "")[:_COMPARED]) and start in letters
    )
    step = next(found, None)
    return step if step is not None and step is not said[-1] and len(step.content or "") > _COMPARED else None


def _last_said(trajectory: Trajectory, nodes: list[Observation], is_cut: bool) -> Draft | None:
    """The model's last words, unless something casts doubt on their being the answer."""
    last = trajectory.last_call
    if last is None or last.kind != "model" or last.failed:
        return None
    if unread := next((draft for draft in last.reply if draft.type == "unread"), None):
        trajectory.unread["output"], is_cut = unread.content or "", is_unread(unread, "cut_json")
    if not last_words(last):
        return None
    if asks_for_tools(last):
        trajectory.unread["output"] = "a last reply that asks for tools, by its finish reason"
        return None
    if _follows_an_answer(last, trajectory, nodes, is_cut):
        trajectory.unread["output"] = "an answer and then a separate model call, and either may be the output"
        return None
    return last.reply[-1]


def asks_for_tools(seen: Observation) -> bool:
    """By its finish reason. A reply that ends with words after a hosted call does not."""
    reason = str(seen.finish_reason or "").lower()
    return ("tool" in reason or "function" in reason) and not seen.answers


def _follows_an_answer(
    last: Observation, trajectory: Trajectory, nodes: list[Observation], is_cut: bool
) -> bool:
    """Whether the last call may be an afterthought. `is_cut`: the stated output is JSON that was cut off."""
    exchanges = own_exchanges(nodes)
    if scope_of(last).depth:
        return bool(exchanges and last_words(exchanges[-1][-1]))
    if len(exchanges) < 2 or len(exchanges[-1]) > 1:
        return False
    if is_cut and exchanges[-2][0].scope is last.scope:
        return True
    before = exchanges[-2]
    answer, words = last_words(before[-1]), last_words(last) or ""
    if not answer or sum(step.type == "user" for step in trajectory.steps) > 1:
        return False
    if before[-1].scope is last.scope and may_be_afterthought(last, before[-1]):
        return True
    if len(words.split()) < 3 and len(words) * 2 < len(answer):  # A word or two about what it was shown.
        prompt = read_messages(fetched(last.input), "user")
        if any(answer[:_COMPARED] in (draft.content or "") for draft in prompt if draft.type != "assistant"):
            return True
    # A call outside any agent follows an agent, or a loop of tools, that had answered.
    worked = scope_of(before[-1]).entered or any(draft.type == "action" for draft in before[0].reply)
    return worked and not scope_of(last).entered
