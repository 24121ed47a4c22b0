"""Accounts for the evidence: what no dialect read, and could change a value, casts doubt on that value."""

import math
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...model.telemetry import Log
from ...model.values import as_text
from ...model.wording import brief
from ..attributes import amount, content, count, label, structure
from ..content.exchange import answer_in, asked_in
from ..content.key_meanings import Meanings, meanings_of
from ..observation import Observation, fetched, log_name
from ..structure.agents import scope_of
from ..structure.prompts import is_prose, quotes
from .metering import Metering
from .questions import last_turn
from .trajectory import Trajectory

_COUNTS = ("input_tokens", "output_tokens", "tokens")
_CACHES = ("cache_read_tokens", "cache_write_tokens")
_CALL_FIELDS = ("model", "input", "output", "input_tokens", "output_tokens", "cost_usd")
_USUAL = {"model", "input", "output", *_COUNTS}
_USAGE = ("llm_calls", "tokens", "cost")
_TOOL_SPAN = re.compile(r"(?:execute|call|run|invoke)[ ._]?tool|tool[ .:_/]", re.IGNORECASE)
_COUNT_IN_JSON = re.compile(r"""[tT]oken\w*["']: ?[1-9]""")
_CUT_MARK = re.compile(r"(?:[\[(<][^\[(<]*truncated[^\])>]*[\])>]|(?:\.\.\.|…) ?truncated)[. ]*$")
_FAILURES = ("error", "failed", "failure", "errored", "timeout")
_SAME_COST = 0.02


class Doubt(NamedTuple):
    gaps: Sequence[str]  # The names of the values that could change.
    reason: str
    fields: dict[str, str] | None = None  # For the settings: the attribute that seems to hold each.


def is_unread_request(seen: Observation) -> bool:
    """Whether a span that no dialect knows has both a model and a count of tokens."""
    meanings = meanings_of(seen.span.attributes)
    return "model" in meanings and bool(_counts(seen, meanings))


def find_doubts(
    nodes: list[Observation], logs: list[Log], trajectory: Trajectory, metering: Metering
) -> list[Doubt]:
    doubts = [
        Doubt([name], "the sender cut it short, and marked that")
        for name, text in (("input", trajectory.input), ("output", trajectory.output))
        if text and "trunc" in (end := text[-80:].lower()) and _CUT_MARK.search(end)
    ]
    doubts += _in_logs(logs, trajectory, metering) if logs else ()
    unknown = []
    is_told = trajectory.input is not None and trajectory.output is not None
    for seen in nodes:
        if seen.is_repeat or not (meanings := meanings_of(seen.span.attributes)):
            continue
        if seen.kind == "model":
            if is_told and seen.tokens and meanings.keys() <= _USUAL:
                continue
            doubts += _in_request(seen, meanings, trajectory, metering)
        elif seen.kind in (None, "workflow", "agent"):
            if seen.input is None or seen.output is None or meanings.keys() - {"input", "output"}:
                unknown.append((seen, meanings))
        elif seen.kind == "tool" and "failure" in meanings and (key := _failure(seen, meanings)):
            doubts.append(Doubt(["tool_failures"], _unread(seen, key)))
    if unknown:
        kin = _Kin(nodes)
        for seen, meanings in unknown:
            if seen in kin.around_models or seen.kind == "agent":
                doubts += _around_the_work(seen, meanings, trajectory, metering)
            if seen not in kin.around_models:
                doubts += _as_a_call(seen, meanings, trajectory, metering, kin)
    return doubts


def withhold(doubts: list[Doubt], trajectory: Trajectory, metering: Metering) -> None:
    """A value that is in doubt becomes unknown. The steps keep what was said."""
    if not (names := {name for doubt in doubts for name in doubt.gaps}):
        return
    if "input" in names:
        trajectory.input = None
    if "output" in names:
        trajectory.output = None
        for step in trajectory.steps:
            step.type = "assistant" if step.type == "response" else step.type
    if "llm_calls" in names:
        metering.llm_calls = None
    if "tokens" in names:
        metering.tokens = None
    if "cost" in names:
        metering.cost_usd = None
    trajectory.why = {name: reason for name, reason in trajectory.why.items() if name not in names}


class _Kin:
    """Which spans are around the calls that were read, and which within them."""

    def __init__(self, nodes: list[Observation]) -> None:
        self.around_models: set[Observation | None] = set()
        self.around_tools: set[Observation | None] = set()
        self._within: dict[Observation | None, str | None] = {None: None}
        self._nodes = nodes
        for seen in reversed(nodes):
            if seen.kind in ("model", "embedding") or seen in self.around_models:
                self.around_models.add(seen.parent)
            if seen.kind == "tool" or seen in self.around_tools:
                self.around_tools.add(seen.parent)

    def within(self, seen: Observation) -> str | None:
        """The kind of the nearest call around it."""
        if len(self._within) == 1:
            for node in self._nodes:
                is_call = node.kind not in (None, "workflow", "agent")
                self._within[node] = node.kind if is_call else self._within[node.parent]
        return self._within[seen.parent]


def _unread(seen: Observation, *keys: str) -> str:
    return f"the span {brief(seen.span.name, 60)} has {', '.join(keys[:3])}, which was not read"


def _fields(meanings: Meanings, names: Sequence[str]) -> dict[str, str]:
    return {name: meanings[name][0] for name in names if name in meanings}


def _counts(seen: Observation, meanings: Meanings) -> list[str]:
    """The keys under which it counts some tokens."""
    attributes = seen.span.attributes
    keys = [key for meaning in _COUNTS for key in meanings.get(meaning, ())]
    return [
        key for key in keys if count(attributes, key) or _COUNT_IN_JSON.search(str(attributes[key])[:500])
    ]


def _in_request(
    seen: Observation, meanings: Meanings, trajectory: Trajectory, metering: Metering
) -> list[Doubt]:
    attributes, tokens, doubts = seen.span.attributes, seen.tokens, []
    if tokens is None and not seen.failed and metering.tokens is None and (keys := _counts(seen, meanings)):
        doubts.append(Doubt(["tokens"], _unread(seen, *keys), _fields(meanings, _COUNTS[:2])))
    for meaning in _CACHES if tokens and not (tokens.cache_read or tokens.cache_write) else ():
        if meaning in meanings and seen.billed_usd is None:
            keys = [key for key in meanings[meaning] if count(attributes, key)]
            doubts += [Doubt(["cost"], _unread(seen, key), {meaning: key}) for key in keys[:1]]
    if tokens and tokens.output and not tokens.reasoning and "reasoning_tokens" in meanings:
        keys = [key for key in meanings["reasoning_tokens"] if (count(attributes, key) or 0) > tokens.output]
        doubts += [Doubt(["tokens", "cost"], _unread(seen, key)) for key in keys[:1]]
    if "cost_usd" in meanings and seen.billed_usd is None:
        known = [call["cost_usd"] for call in metering.calls if call["span_id"] == seen.span.span_id]
        doubts += _other_cost(seen, meanings, known[0] if known else None)
    if "tool_calls" in meanings and seen not in trajectory.followed_by_tools and not seen.answers:
        keys = [key for key in meanings["tool_calls"] if _is_list_of_some(attributes[key])]
        if keys and all(draft.type != "action" for draft in seen.reply):
            is_last = seen is trajectory.last_call and "last_reply" in _rules(trajectory)
            doubts.append(Doubt(["tool_calls", *["output"] * is_last], _unread(seen, *keys)))
    if "failure" in meanings and seen is trajectory.last_call and (key := _failure(seen, meanings)):
        doubts.append(Doubt(["status"], _unread(seen, key)))
    if not seen.aside and (trajectory.input is None or trajectory.output is None):
        doubts += _missing_content(seen, meanings, trajectory)
    return doubts


def _rules(trajectory: Trajectory) -> list[str]:
    return [reason.rule for reason in trajectory.why.values()]


def _is_list_of_some(value: Any) -> bool:
    return isinstance(listed := structure(value), list) and bool(listed)


def _other_cost(seen: Observation, meanings: Meanings, known: float | None) -> list[Doubt]:
    """A cost may be stated whole or in parts."""
    stated = {key: cost for key in meanings["cost_usd"] if (cost := amount(seen.span.attributes, key))}
    sums = [*stated.values(), sum(stated.values())]
    if not stated or (known and any(math.isclose(known, cost, rel_tol=_SAME_COST) for cost in sums)):
        return []
    key = max(stated, key=stated.__getitem__)
    return [Doubt(["cost"], _unread(seen, key), {"cost_usd": key})]


def _failure(seen: Observation, meanings: Meanings) -> str | None:
    """The key under which a span that ended well says that it did not."""
    for key in () if seen.failed or seen.stop or seen.denied else meanings["failure"]:
        value, name = str(seen.span.attributes[key])[:20].lower(), key.lower()
        if name.endswith(("success", "succeeded", "ok")):
            has_failed = value == "false"
        else:
            has_failed = value in _FAILURES or (value == "true" and name.endswith(("error", "failed")))
        if has_failed:
            return key
    return None


def _missing_content(seen: Observation, meanings: Meanings, trajectory: Trajectory) -> Iterator[Doubt]:
    for name in ("input", "output"):
        if getattr(trajectory, name) is None and name not in trajectory.unread and name in meanings:
            is_read = fetched(getattr(seen, name)) is not None
            keys = [key for key in meanings[name] if not is_read and _text(seen, key, name)]
            yield from (Doubt([name], _unread(seen, key), {name: key}) for key in keys[:1])


def _text(seen: Observation, key: str, name: str) -> str | None:
    """The question or the answer that an attribute would give."""
    if not isinstance(value := content(seen.span.attributes, key), str):
        return None
    if name == "output":
        return answer_in(value).text
    drafts = asked_in(value)
    return (
        drafts[place].content if (place := last_turn(drafts)) >= 0 and drafts[place].type == "user" else None
    )


def _around_the_work(
    seen: Observation, meanings: Meanings, trajectory: Trajectory, metering: Metering
) -> Iterator[Doubt]:
    """The application's own span knows best what it was asked and what it gave back."""
    last = trajectory.last_call
    is_step = seen.kind == "workflow" and seen.parent is not None and seen.parent.kind is not None
    if is_step or seen.aside or scope_of(seen).depth or (last and seen.end_ns < last.start_ns):
        return
    if "failure" in meanings and not (seen.parent and seen.parent.kind) and (key := _failure(seen, meanings)):
        yield Doubt(["status"], _unread(seen, key))
    if (
        "cost_usd" in meanings
        and seen.billed_usd is None
        and seen.parent is None
        and _is_about_models(meanings)
    ):
        yield from _other_cost(seen, meanings, metering.cost_usd)
    rules = _rules(trajectory)
    for name in ("input", "output"):
        if name not in meanings or f"stated_{name}" in rules or getattr(seen, name) is not None:
            continue
        known = getattr(trajectory, name)
        if known is None:
            yield from _missing_content(seen, {name: meanings[name]}, trajectory)
        elif not _begins_late(seen, trajectory, name):
            texts = {key: text for key in meanings[name] if (text := _text(seen, key, name))}
            if not any(_agrees(text, known, name) for text in texts.values()):
                keys = [key for key, text in texts.items() if _is_speech(key, text)]
                yield from (Doubt([name], _unread(seen, key), {name: key}) for key in keys[:1])


def _begins_late(seen: Observation, trajectory: Trajectory, name: str) -> bool:
    """The input of a later step is not the run's."""
    first = next((call.asked_by for call in trajectory.calls if call.asked_by), None)
    return (
        name == "input" and seen.parent is not None and first is not None and first.start_ns < seen.start_ns
    )


def _is_about_models(meanings: Meanings) -> bool:
    """A shop's own span may hold the cost of an order."""
    keys = " ".join(meanings["cost_usd"]).lower()
    return any(word in keys for word in ("llm", "gen_ai", "usage", "total_cost_usd")) or "model" in meanings


def _agrees(text: str, known: str, name: str) -> bool:
    """A prompt that merely holds the question is a template. An output may be cut, or sit within data."""
    text, known = " ".join(text.split()).rstrip(".…"), " ".join(known.split()).rstrip(".…")
    if name == "input":
        return known.startswith(text) or known in text
    return (
        quotes(text, known) or known.startswith(text) or as_text(structure(text)) == as_text(structure(known))
    )


def _is_speech(key: str, text: str) -> bool:
    return is_prose(text) or key.lower().endswith(("question", "answer", "reply"))


def _as_a_call(
    seen: Observation, meanings: Meanings, trajectory: Trajectory, metering: Metering, kin: _Kin
) -> Iterator[Doubt]:
    within = kin.within(seen)
    if (
        seen.tokens is None
        and within not in ("model", "embedding")
        and _is_other_request(seen, meanings, metering)
    ):
        fields = _fields(meanings, _CALL_FIELDS)
        gaps, rules, last = [*_USAGE], _rules(trajectory), trajectory.last_call
        if within is None and not seen.aside:
            is_later = last is None or last.start_ns < seen.start_ns
            gaps += ["output"] * (is_later and "stated_output" not in rules)
            gaps += ["input"] * (trajectory.input is None)
        yield Doubt(
            gaps, f"the span {brief(seen.span.name, 60)} looks like a model call, and was not read", fields
        )
    elif seen.kind != "agent" and within != "tool" and seen not in kin.around_tools:
        names = [label(seen.span.attributes, key) for key in meanings.get("tool_name", ())]
        has_data = not meanings.keys().isdisjoint(("arguments", "input", "output"))
        if not (any(names) or (has_data and _TOOL_SPAN.match(seen.span.name))):
            return
        told = " ".join(filter(None, (seen.span.name, *names)))
        if not any(name in told for name in {call.action.tool_name for call in trajectory.calls} if name):
            own = _fields(meanings, ("tool_name", "arguments")) if any(names) else {}
            own |= {"result": meanings["output"][0]} if own and "output" in meanings else {}
            reason = f"the span {brief(seen.span.name, 60)} looks like a tool call, and was not read"
            yield Doubt(["tool_calls"], reason, own)


def _in_logs(logs: list[Log], trajectory: Trajectory, metering: Metering) -> Iterator[Doubt]:
    """A log may tell of a call that the run does not have."""
    called = {call.action.tool_name or "" for call in trajectory.calls}
    written = {call.get("output_tokens") for call in metering.calls} | {
        metering.tokens and metering.tokens.output
    }
    written |= {
        (call.get("output_tokens") or 0) - (call.get("reasoning_tokens") or 0) for call in metering.calls
    }
    for log in logs:
        meanings, name = meanings_of(log.attributes), brief(log_name(log), 60)
        tools = [tool for key in meanings.get("tool_name", ()) if (tool := label(log.attributes, key))]
        if tools and "arguments" in meanings and not any(tool in own for tool in tools for own in called):
            yield Doubt(["tool_calls"], f"the log {name} looks like a tool call, and was not read")
        # Some senders count reasoning apart from the output.
        counts = {count(log.attributes, key) for key in meanings.get("output_tokens", ())} - {None, 0}
        if counts and "model" in meanings and metering.tokens and counts.isdisjoint(written):
            yield Doubt(_USAGE, f"the log {name} looks like a model call, and was not read")


def _is_other_request(seen: Observation, meanings: Meanings, metering: Metering) -> bool:
    """A span may also just report the counts of a call that was read, or their sum."""
    keys = _counts(seen, meanings)
    if not keys:
        return seen.kind is None and {"model", "input", "output"} <= meanings.keys()
    if "model" not in meanings and not {"input_tokens", "output_tokens"} <= meanings.keys():
        return False
    counts = {count(seen.span.attributes, key) for key in meanings.get("output_tokens", ())}
    known = {call.get("output_tokens") for call in metering.calls} | {
        metering.tokens and metering.tokens.output
    }
    return (counts - {None}).isdisjoint(known)
