"""The agent repeats a call, and nothing comes of it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import groupby

from ..model.step import ToolCall
from ..model.values import digest
from ..model.wording import brief
from .subjects import is_about_the_same
from .talk import Signal, Talk
from .tools import effect_of, is_refused, name_words, outcome_text

REPEATED_CALL = "repeated_call"

# How often the same call is too often. To try again after an error, and to wait for a job, are no faults.
_REPEATS, _TRIES, _POLLS = 3, 4, 10
_IS_WAITING = re.compile(
    r"(?i)pending|running|in.?progress|queued|processing|waiting|starting|provisioning|deploying|not.?ready"
    r"|l(?:ä|ae)uft|in.?bearbeitung|ausstehend"
)
MAY_PASS = re.compile(
    r"(?i)time.?out|timed out|\b(?:5\d\d|429)\b|unavailable|rate.?limit|again|retry|connect|busy"
)
_DIGITS = re.compile(r"\d+")
_WAITS = frozenset(("wait", "sleep", "poll"))


def repeated_calls(talk: Talk) -> Iterator[Signal]:
    names = [step.tool_name for step in talk.run.steps if step.type == "action"]
    if len(names) - len(set(names)) < _REPEATS - 1:
        return
    seen = set()
    for signal in (*_same_calls(talk), *_rejected_tries(talk)):
        if signal.subject not in seen:
            seen.add(signal.subject)
            yield signal


def _rejected_tries(talk: Talk) -> Iterator[Signal]:
    """It varies the arguments of an action, and the tool turns each down."""
    tries: defaultdict[str, list[ToolCall]] = defaultdict(list)
    for call in talk.calls:
        if call.step >= talk.start and call.name and effect_of(call.name) == "changes":
            tries[call.name].append(call)
    for name, calls in tries.items():
        for is_rejected, group in groupby(calls, _is_rejected):
            first, *others = group
            again = [call for call in others if is_about_the_same(first, call)]
            reasons = {_DIGITS.sub("", outcome_text(call)) for call in (first, *again)}
            has_given_up = bool(again) and again[-1] is calls[-1]
            if is_rejected and len(again) + 1 >= _REPEATS and (has_given_up or len(reasons) == 1):
                got = brief(outcome_text(again[-1]), 120)
                detail = f"it calls {name} {len(again) + 1} times, and is turned down each time: {got}"
                yield Signal(REPEATED_CALL, talk.own(again[0].step), detail, name, talk.own(first.step))


def _is_rejected(call: ToolCall) -> bool:
    return call.state != "denied" and is_refused(call) and not MAY_PASS.search(outcome_text(call)[:500])


def _same_calls(talk: Talk) -> Iterator[Signal]:
    series: defaultdict[str, list[ToolCall]] = defaultdict(list)
    ended: list[list[ToolCall]] = []
    last = talk.start
    for call in talk.calls:
        if call.step < talk.start or call.arguments is None or (call.result is None and not call.failed):
            continue
        key = digest([call.agent, call.name, call.arguments])
        # The same call may give something else once the user has spoken, or another call has acted.
        if any(step.type in ("user", "approval") for step in talk.steps[last : call.step]):
            ended += series.values()
            series.clear()
        elif effect_of(call.name or "") in ("changes", "unknown") and not is_refused(call):
            ended += (series.pop(other) for other in list(series) if other != key)
        same = series[key]
        if same and (call.failed, call.failed or call.result) != (
            same[0].failed,
            same[0].failed or same[0].result,
        ):
            same.clear()  # So the repeats led somewhere.
        same.append(call)
        last = call.step
    for same in (*ended, *series.values()):
        if len(same) >= _too_often(same[0]):
            name, got = same[0].name, brief(outcome_text(same[0]), 120)
            given = brief(same[0].arguments, 120)
            detail = f"it calls {name} {len(same)} times with {given}, and gets {got} each time"
            yield Signal(REPEATED_CALL, talk.own(same[1].step), detail, name, talk.own(same[0].step))


def _too_often(call: ToolCall) -> int:
    if call.failed:
        return _TRIES
    is_waiting = _IS_WAITING.search(outcome_text(call)[:500]) or _WAITS.intersection(
        name_words(call.name or "")
    )
    return _POLLS if is_waiting else _REPEATS
