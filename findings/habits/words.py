"""Learns the words that an agent says only after a tool has succeeded."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from ...model.values import parse_json
from ...signals.phrases import SaidAfter, Words, is_negative, phrases_in, shown_in, statements
from ...signals.talk import Talk
from ...signals.tools import is_refused, seems_to_change
from ...store.words import texts_in
from .habit import Habit
from .sample import Origin, Taught, origin_of

_FEWEST_SUCCESSES, _FEWEST_USES = 10, 2
# A false claim has the words of a true one. So some uses without the tool are expected: those are the point.
_EXCLUSIVE, _NEARLY_ALWAYS = 0.55, 0.95
_MOST_PHRASES, _MOST_EXCEPTIONS = 400, 100


class _Answer(NamedTuple):
    origin: Origin
    statements: list[Words]
    succeeded: frozenset[str]  # In its turn.
    ever_succeeded: frozenset[str]
    called: frozenset[str]  # In its conversation.
    called_now: frozenset[str]
    values: frozenset[str]  # The words of names and other data, which are no part of a phrase.
    shown: frozenset[str]  # Those of its words that its turn's results hold.


class WordsLearner:
    def __init__(self) -> None:
        self._answers: list[_Answer] = []

    def read(self, talk: Talk) -> None:
        if talk.lacks("tool_calls", "steps", "ownership"):
            return
        for place in talk.answers:
            turn, calls = talk.turn_start(place), [call for call in talk.calls if call.step < place]
            done = [call for call in calls if seems_to_change(call) and not is_refused(call)]
            said, now = (
                [words for _, words in statements(talk.text(place))],
                [c for c in calls if c.step > turn],
            )
            self._answers.append(
                _Answer(
                    origin_of(talk),
                    said,
                    frozenset(call.name or "" for call in done if call.step > turn),
                    frozenset(call.name or "" for call in done),
                    frozenset(call.name or "" for call in calls),
                    frozenset(call.name or "" for call in now),
                    frozenset(
                        re.findall(
                            r"\w+",
                            " ".join(
                                texts_in(
                                    [call.arguments for call in done]
                                    + [_names_in(call.result) for call in now if call not in done]
                                )
                            ).lower(),
                        )
                    ),
                    frozenset(shown_in(now, {word for words in said for word in words})),
                )
            )

    def habits(self, agent: str | None) -> Iterator[Taught]:
        uses: defaultdict[str, list[_Answer]] = defaultdict(list)
        for answer in sorted(self._answers, key=lambda one: -one.origin.time_ms):
            for phrase in {phrase for words in answer.statements for _, phrase in phrases_in(words)}:
                uses[phrase].append(answer)
        common = {phrase: said for phrase, said in uses.items() if len(said) >= _FEWEST_USES}
        for tool, count in Counter(tool for answer in self._answers for tool in answer.succeeded).items():
            if count >= _FEWEST_SUCCESSES and (taught := self._of_tool(agent, tool, common, uses)):
                yield taught

    def _of_tool(
        self, agent: str | None, tool: str, common: dict[str, list[_Answer]], uses: dict[str, list[_Answer]]
    ) -> Taught | None:
        successes = [answer for answer in self._answers if tool in answer.succeeded]
        others = [answer for answer in self._answers if tool not in answer.ever_succeeded]
        if len(others) < len(successes):  # Then any word is mostly said after it.
            return None
        called = Counter(name for answer in successes for name in answer.called)
        companions = sorted(
            name for name, count in called.items() if count >= len(successes) / 5 and name != tool
        )
        usual, witnesses = {tool, *companions}, dict[str, list[str]]()
        for phrase, said in common.items():
            after = [
                answer
                for answer in said
                if tool in answer.succeeded and answer.values.isdisjoint(phrase.split())
            ]
            if len(speakers := {a.origin.speaker: a.origin.run_id for a in after}) >= _FEWEST_USES:
                without = [
                    one
                    for one in said
                    if tool not in one.ever_succeeded and _is_open_to_doubt(one, phrase, usual)
                ]
                if phrase.strip("# ") and _is_exclusive(after, without):
                    witnesses[phrase] = list(speakers.values())
        ranked = sorted(witnesses, key=lambda p: (-len(witnesses[p]), -len(p), p))[:_MOST_PHRASES]
        if not ranked:
            return None
        rule, unless = SaidAfter(tool, ranked), list[str]()

        # A word that goes with these phrases only where nothing was done makes an offer or a report of them.
        beside = {
            word for one in others for words in one.statements if rule.is_claimed_in(words) for word in words
        }
        for word in sorted(beside, key=lambda word: (-len(uses[word]), word)):
            speakers = {answer.origin.speaker: answer.origin.run_id for answer in uses[word]}
            is_apart = sum(tool in answer.succeeded for answer in uses[word]) <= len(uses[word]) / 50
            if is_apart and len(speakers) > _FEWEST_USES and len(unless) < _MOST_EXCEPTIONS:
                unless.append(word)
                witnesses[word] = list(speakers.values())

        rule = SaidAfter(tool, ranked, unless)
        held = {one.origin.conversation for one in successes if any(map(rule.is_claimed_in, one.statements))}
        if len(held) < _FEWEST_SUCCESSES:
            return None
        phrases = _telling_first(ranked)
        habit = Habit(
            agent=agent,
            tool=tool,
            phrases=phrases,
            unless=unless,
            companions=companions,
            held=len(held),
            broken=0,
        )
        return Taught(habit, sorted({witnesses[one][0] for one in (*ranked, *unless)}))


def _names_in(result: Any) -> list[Any]:
    data = parse_json(result)
    return (
        [value for value in data.values() if isinstance(value, str) and len(value) < 40]
        if isinstance(data, dict)
        else []
    )


def _is_open_to_doubt(answer: _Answer, phrase: str, usual: set[str]) -> bool:
    """An answer that could never be taken for a false claim says nothing against a phrase."""
    if answer.succeeded:  # But what is said after any success is no tool's own.
        return True
    has_it = (words for words in answer.statements if f" {phrase} " in f" {' '.join(words)} ")
    return (
        answer.called_now <= usual
        and answer.shown.isdisjoint(phrase.split())
        and not all(map(is_negative, has_it))
    )


def _is_exclusive(after: Sequence[_Answer], without: Sequence[_Answer]) -> bool:
    """In all of the traffic, or nearly always in one version, so that a bad one cannot spoil it."""
    if len(after) >= _EXCLUSIVE * (len(after) + len(without)):
        return True
    against = Counter(answer.origin.version for answer in without)
    return any(
        count >= _FEWEST_SUCCESSES / 2 and count >= _NEARLY_ALWAYS * (count + against[version])
        for version, count in Counter(answer.origin.version for answer in after).items()
    )


def _telling_first(ranked: list[str]) -> list[str]:
    """A habit is shown by its first phrases, which should not repeat each other."""
    first: list[str] = []
    for phrase in ranked:
        if (
            "#" not in phrase
            and len(phrase) > 5
            and not any(set(phrase.split()) & set(one.split()) for one in first)
        ):
            first.append(phrase)
    return list(dict.fromkeys([*first, *ranked]))
