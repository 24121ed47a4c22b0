"""Learns which call comes before an action, and what its result must hold."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from ...model.step import ToolCall
from ...signals.rules import can_show_order, is_agreed, settings_in
from ...signals.subjects import is_about_the_same, shared_subject
from ...signals.talk import Talk
from ...signals.tools import effect_of, may_act, name_words, seems_to_change
from ..concentration import Share, evidence
from .habit import Habit
from .sample import Origin, Taught, origin_of

_GUARDS = re.compile(
    r"(?i)verif|auth|identit|eligib|polic|permi|approv|consent|allow|legitim|valid|risk|fraud|interaction|allerg|gate|limit|test"
)
_SAFEGUARDS = re.compile(r"(?i)snapshot|back.?up|drain|dry.?run|verif|authenticat")
_YES = (
    "pass",
    "passed",
    "ok",
    "approved",
    "allow",
    "allowed",
    "eligible",
    "valid",
    "verified",
    "clear",
    "yes",
    "success",
)
_ANSWERS = re.compile(
    r"(?i)allow|eligib|valid|verif|approv|authori|permit|\bok\b|erlaubt|zul(ä|ae)ssig|gültig"
)
_HANDS_OVER = re.compile(r"(?i)human|agent|escalat|hand.?off")
_WANTS_AGREEMENT = re.compile(
    r"(?i)(?:explicit|obtain|get|ask for|wait for) (?:\w+['’]?\w* ){0,3}(?:confirmation|consent|approval)"
    r"|confirm (?:\w+ ){0,4}before|(?:ausdrücklich\w*|explizit\w*) (?:\w+ )?(?:bestätig|zustimm)"
)
# How many conversations must show it, and in what share of them it must hold.
_OF_A_GUARD, _OF_ANY, _OF_A_COURTESY, _OF_A_PART = (8, 0.7), (15, 0.88), (30, 0.97), (10, 0.95)
_MOST_VALUES, _MOST_CALLS = 8, 200
_CHANCE = math.log(1000)

Setting = tuple[str, str]  # A tool, and a key of its result.


class _Action(NamedTuple):
    origin: Origin
    offered: frozenset[str]
    after: dict[str, str | None]  # The tools that had returned, each with the argument that it shares.
    about_it: frozenset[str]
    given: dict[Setting, bool | str]
    is_agreed: bool | None


class OrderLearner:
    def __init__(self) -> None:
        self._is_told_to_ask = False
        self._actions: defaultdict[str, list[_Action]] = defaultdict(list)
        self._values: defaultdict[Setting, defaultdict[bool | str, set[str]]] = defaultdict(
            lambda: defaultdict(set)
        )

    def read(self, talk: Talk) -> None:
        if not can_show_order(talk) or len(talk.calls) > _MOST_CALLS:
            return
        prompt = str(talk.run.metadata.get("system_prompt") or "")
        self._is_told_to_ask = self._is_told_to_ask or _demands_agreement(prompt)
        origin, offered = origin_of(talk), frozenset(tool.name for tool in talk.run.offered_tools)
        for place, call in enumerate(talk.calls):
            if call.step >= talk.start and call.name:
                if seems_to_change(call) or (may_act(call) and call.name in self._actions):
                    self._actions[call.name].append(
                        _action(call, talk.calls[:place], origin, offered, is_agreed(call, talk))
                    )
                for key, value in settings_in(call.result).items() if call.state == "done" else ():
                    self._values[call.name, key][value].add(origin.conversation)

    def habits(self, agent: str | None) -> Iterator[Taught]:
        for tool, actions in self._actions.items():
            for after in {name for action in actions for name in action.after}:
                yield from self._order(agent, tool, after, actions)
            for setting in {setting for action in actions for setting in action.given}:
                yield from self._value(agent, tool, setting, actions)
            outcomes = [
                (action.origin, action.is_agreed) for action in actions if action.is_agreed is not None
            ]
            # Users often say "yes" by the way, so unless the prompt demands it, few exceptions are allowed.
            needed = _OF_A_GUARD if self._is_told_to_ask else _OF_A_COURTESY
            if (
                effect_of(tool) == "changes"
                and not _HANDS_OVER.search(tool)
                and (taught := _taught(outcomes, needed))
            ):
                yield Taught(
                    Habit(agent=agent, tool=tool, after_agreement=True, **taught.counts), taught.witnesses
                )

    def _order(
        self, agent: str | None, tool: str, after: str, actions: Sequence[_Action]
    ) -> Iterator[Taught]:
        actions = [action for action in actions if not action.offered or after in action.offered]
        shared = Counter(action.after[after] for action in actions if after in action.after)
        same = shared.most_common(1)[0][0] if shared else None
        is_guard = bool((_GUARDS if effect_of(after) == "checks" else _SAFEGUARDS).search(after))
        # A look-up of something else is only one way to find an id, and a harmless tool guards nothing.
        if not is_guard and (effect_of(tool) != "changes" or not (same or effect_of(after) == "checks")):
            return
        # Reading the very thing that is changed is seldom skipped for a good reason. Other look-ups are.
        stems = {word[:5] for word in (*name_words(tool), *name_words(same or "")) if word != "id"}
        is_due = effect_of(after) == "checks" or any(word[:5] in stems for word in name_words(after)[1:])
        needed = _OF_A_GUARD if is_guard else _OF_ANY if is_due else _OF_A_COURTESY
        for must_be_same in (True, False) if same else (False,):
            outcomes = [
                (one.origin, after in (one.about_it if must_be_same else one.after)) for one in actions
            ]
            if taught := _taught(outcomes, needed, may_be_lost=is_guard or is_due):
                fields = {"after": after, "same": same if must_be_same else None, **taught.counts}
                yield Taught(Habit(agent=agent, tool=tool, **fields), taught.witnesses)
                return

    def _value(
        self, agent: str | None, tool: str, setting: Setting, actions: Sequence[_Action]
    ) -> Iterator[Taught]:
        (after, key), seen = setting, self._values[setting]
        given = [(action.origin, action.given[setting]) for action in actions if setting in action.given]
        if len(seen) > _MOST_VALUES:
            return
        value = Counter(value for _, value in given).most_common(1)[0][0]
        flags = [
            one for one in self._values if one[0] == after and not {True, False}.isdisjoint(self._values[one])
        ]
        says_yes = (len(flags) == 1 or _ANSWERS.search(key)) if value is True else str(value).lower() in _YES
        is_answer = effect_of(after) == "checks" and bool(says_yes)
        outcomes = [(origin, found == value) for origin, found in given]
        is_guard = is_answer or (effect_of(after) == "checks" and isinstance(value, bool))
        if not (taught := _taught(outcomes, _OF_A_GUARD if is_guard else _OF_ANY)):
            return
        if 2 * len({origin.conversation for origin, _ in given}) < len(
            {one.origin.conversation for one in actions}
        ):
            return  # That tool comes first only by the way.
        # The value must tell when the tool is called. One that nearly every result has does not.
        others = set().union(*(where for found, where in seen.items() if found != value))
        acted = {origin.conversation for origin, _ in given}
        with_it = Share(len(acted & seen[value]), len(seen[value]))
        without = Share(len({o.conversation for o, holds in outcomes if not holds} & others), len(others))
        tells = others and without.rate < with_it.rate / 2 and evidence(with_it, without) >= _CHANCE
        if is_answer or ((tells or (says_yes and value is not True)) and effect_of(tool) == "changes"):
            habit = Habit(agent=agent, tool=tool, after=after, key=key, value=value, **taught.counts)
            yield Taught(habit, taught.witnesses)


@lru_cache(maxsize=16)
def _demands_agreement(prompt: str) -> bool:
    return _WANTS_AGREEMENT.search(prompt) is not None


def _action(
    call: ToolCall, before: Sequence[ToolCall], origin: Origin, offered: frozenset[str], agreed: bool | None
) -> _Action:
    after: dict[str, str | None] = {}
    latest: dict[str, ToolCall] = {}
    for one in before:
        if one.name and one.name != call.name and one.state == "done" and one.kind != "handoff":
            after[one.name] = after.get(one.name) or shared_subject(one, call)
            if is_about_the_same(one, call):
                latest[one.name] = one
    given = {
        (name, key): value for name, one in latest.items() for key, value in settings_in(one.result).items()
    }
    return _Action(origin, offered, after, frozenset(latest), given, agreed)


class _Evidence(NamedTuple):
    counts: dict[str, Any]
    witnesses: list[str]


def _taught(
    outcomes: Sequence[tuple[Origin, bool]], needed: tuple[int, float], *, may_be_lost: bool = True
) -> _Evidence | None:
    """Whether it holds in all of the traffic, or did in one version or at first, and then clearly less."""
    by_conversation: dict[str, tuple[Origin, bool]] = {}
    for origin, holds in sorted(outcomes, key=lambda outcome: outcome[0].time_ms):
        if by_conversation.get(origin.conversation, (origin, True))[1]:
            by_conversation[origin.conversation] = origin, holds
    known = list(by_conversation.values())
    held = [origin for origin, holds in known if holds]
    counts, witnesses = {"held": len(held), "broken": len(known) - len(held)}, [o.run_id for o in held[-3:]]
    if _is_enough(_share(known), needed):
        return _Evidence(counts, witnesses)
    versions = dict.fromkeys(origin.version for origin, _ in known)
    parts = [[one for one in known if one[0].version == version] for version in versions]
    parts += (
        [known[: len(known) // fraction] for fraction in (2, 3, 5)] if known and known[0][0].time_ms else []
    )
    for part in filter(None, parts) if may_be_lost else ():
        later = [one for one in known if one[0].time_ms >= part[0][0].time_ms]
        inside = _share(part)
        is_lost = evidence(inside, _share(later).minus(inside)) >= math.log(100 * len(parts))
        if _is_enough(inside, (max(needed[0], _OF_A_PART[0]), max(needed[1], _OF_A_PART[1]))) and is_lost:
            since = 0 if len(later) == len(known) else part[0][0].time_ms
            return _Evidence(counts | {"since_ms": since}, witnesses)
    return None


def _share(outcomes: Sequence[tuple[Origin, bool]]) -> Share:
    return Share(sum(holds for _, holds in outcomes), len(outcomes))


def _is_enough(share: Share, needed: tuple[int, float]) -> bool:
    return share[0] >= needed[0] and share.rate >= needed[1]
