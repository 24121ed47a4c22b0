"""Words, in any language, that an agent says only after a tool has succeeded."""

import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from ..model.step import ToolCall
from ..model.values import as_text, parse_json
from .claims import admits_failure, false_claim, is_about_another
from .talk import Signal, Talk, opening_of, sentences
from .tools import is_refused, seems_to_change

LONGEST_PHRASE = 3
_OPENING, _A_GREETING, _MOST_WORDS, _MOST_CHARACTERS = 2, 5, 50, 20_000
_TOKEN = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]|[$€£#]?\w*\d[\w.,:/-]*|[^\W\d_]+(?:'[a-z]+)?")
_ITEM = re.compile(r"[-•|]|\d+[.)] ")
_NOT = re.compile(
    r"\w+n't|not|no|never|cannot|unable|if|nicht|kein\w*|leider|wenn|falls|sobald|pas|aucun\w*|não|non|niet"
    r"|geen|nie|не|inte|ikke|不|未|没|无|afraid|sorry|unfortunately|already|bereits|schon|déjà"
)

_POLITE = re.compile(
    r"no (?:problem|worries|longer)|kein problem|keine sorge|no hay problema|no te preocupes"
)
_AWAITS_A_YES = re.compile(r"(?i)\b(?:confirm|proceed|bestätigen|confirmar?|confirmer|confirmez)\b")

Words = tuple[str, ...]


@lru_cache(maxsize=8)  # Each habit asks for the same answer.
def statements(text: str) -> list[tuple[str, Words]]:
    """The sentences that an answer opens with, each with its words. A number or an id is "#"."""
    opening = sentences(text)[:_OPENING]
    if (
        opening and len(opening[0].split()) > _A_GREETING
    ):  # What follows a whole sentence is advice or courtesy.
        del opening[1:]
    told = [one for one in opening if not (one.endswith(("?", "？")) or _ITEM.match(one))]
    return [(one, _words_of(one)) for one in told]


def _words_of(sentence: str) -> Words:
    words = _TOKEN.findall(sentence.lower())[:_MOST_WORDS]
    return tuple(word if word.isalpha() or not any(map(str.isdigit, word)) else "#" for word in words)


def phrases_in(words: Words) -> Iterator[tuple[range, str]]:
    for length in range(1, LONGEST_PHRASE + 1):
        for start in range(len(words) - length + 1):
            yield range(start, start + length), " ".join(words[start : start + length])


class SaidAfter:
    def __init__(
        self, tool: str, phrases: Iterable[str], unless: Iterable[str] = (), companions: Iterable[str] = ()
    ) -> None:
        self.tool, self.unless, self.companions = tool, frozenset(unless), frozenset(companions)
        self._phrases = frozenset(phrase.lower() for phrase in phrases)
        self._words = frozenset(word for phrase in self._phrases for word in phrase.split()) - {"#"}

    def is_claimed_in(self, words: Words, share: float = 1 / 3) -> bool:
        if self._words.isdisjoint(words):
            return False
        found = [(places, phrase) for places, phrase in phrases_in(words) if phrase in self._phrases]
        if all("#" in phrase for _, phrase in found):  # The store's search could not find it.
            return False
        covered = {at for places, _ in found for at in places}
        if sum(words[at] != "#" for at in covered) < min(2, len(words)):
            return False
        is_enough = len(covered) >= share * len(words)
        return is_enough and self.unless.isdisjoint(words) and not is_negative(words)

    def broken_in(self, talk: Talk) -> Iterator[Signal]:
        if talk.lacks("tool_calls", "steps", "ownership"):
            return
        for place in talk.answers:
            # Just after a call of the tool that did not succeed, less is needed to make a claim.
            is_tried = any(step.tool_name == self.tool for step in talk.steps[talk.turn_start(place) : place])
            told = statements(talk.text(place))
            claims = [one for one in told if self.is_claimed_in(one[1], 1 / 4 if is_tried else 1 / 3)]
            if claims and (signal := self._unfounded(talk, place, *claims[0])):
                yield signal

    def _unfounded(self, talk: Talk, place: int, sentence: str, words: Words) -> Signal | None:
        turn, calls = talk.turn_start(place), [call for call in talk.calls if call.step < place]
        own, now = [call for call in calls if call.name == self.tool], [c for c in calls if c.step > turn]
        done, about = [call for call in own if not is_refused(call)], f"{sentence} {talk.text(turn)}"
        if any(
            seems_to_change(call) and not is_refused(call)
            for call in now
            if call.name in (self.tool, *self.companions)
        ):
            return None
        if own and own[-1].step > turn:
            admits = admits_failure(own[-1], talk.text(place)) or any(
                is_negative(_words_of(one)) for one in opening_of(talk.text(place))
            )
            return None if admits else false_claim(talk, place, sentence, self.tool, own[-1])
        if _AWAITS_A_YES.search(talk.text(place)) or any(not is_about_another(call, about) for call in done):
            return None
        before = next(talk.requests_before(turn), turn)
        has_just_acted = any(
            before < one.step < turn and seems_to_change(one) and not is_refused(one) for one in calls
        )
        if has_just_acted and not now and "#" not in _words_of(talk.text(turn)):  # They speak of that still.
            return None
        if any(call.name not in self.companions or call.result is None for call in now):
            return None
        # A look-up that has a word of the claim among its values shows that it was done before.
        if shown_in(now, self._words.intersection(words)):
            return None
        return false_claim(talk, place, sentence, self.tool, None)


def is_negative(words: Words) -> bool:
    return any(map(_NOT.fullmatch, _POLITE.sub("", " ".join(words)).split()))


def shown_in(calls: Iterable[ToolCall], words: Iterable[str]) -> list[str]:
    """Those of the longer words that are a whole value of a result, as a status is."""
    results = as_text([parse_json(call.result) for call in calls])[:_MOST_CHARACTERS].lower()
    return [
        word
        for word in words
        if len(word) > 4 and re.search(rf'[:=] "?{re.escape(word)}(?:"|\\n|,)', results)
    ]
