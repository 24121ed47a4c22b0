"""Words, in any language, that an agent says only after a tool has succeeded."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache

from ..model.values import as_text
from .claims import false_claim, is_about_another
from .talk import Signal, Talk, sentences
from .tools import is_refused, may_act, name_words

LONGEST_PHRASE = 3
_OPENING, _MOST_WORDS, _STEM = 3, 50, 5
_TOKEN = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]|[$€£#]?\w*\d[\w.,:/-]*|[^\W\d_]+(?:'[a-z]+)?")
_ITEM = re.compile(r"[-•|]|\d+[.)] ")
_NOT = re.compile(
    r"\w+n't|not|no|never|cannot|unable|if|nicht|kein\w*|leider|wenn|falls|sobald|pas|aucun\w*|não|non|niet|geen"
    r"|nie|не|inte|ikke|不|未|没|无|already|bereits|schon|déjà"
)

Words = tuple[str, ...]


@lru_cache(maxsize=8)  # Each habit asks for the same answer.
def statements(text: str) -> list[tuple[str, Words]]:
    """The sentences that an answer opens with, each with its words. A number or an id is "#"."""
    told = [one for one in sentences(text)[:_OPENING] if not (one.endswith(("?", "？")) or _ITEM.match(one))]
    found = [(one, _TOKEN.findall(one.lower())[:_MOST_WORDS]) for one in told]
    return [
        (one, tuple(w if w[-1].isalpha() and not _has_digit(w) else "#" for w in words))
        for one, words in found
    ]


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

    def is_claimed_in(self, words: Words) -> bool:
        if self._words.isdisjoint(words):
            return False
        covered = {at for places, phrase in phrases_in(words) if phrase in self._phrases for at in places}
        is_enough = len(covered) >= max(min(2, len(words)), len(words) / 3, 1)
        return is_enough and not any(word in self.unless or _NOT.fullmatch(word) for word in words)

    def broken_in(self, talk: Talk) -> Iterator[Signal]:
        if talk.lacks("tool_calls", "steps", "ownership"):
            return
        for place in talk.answers:
            claims = [one for one in statements(talk.text(place)) if self.is_claimed_in(one[1])]
            if claims and (signal := self._unfounded(talk, place, *claims[0])):
                yield signal

    def _unfounded(self, talk: Talk, place: int, sentence: str, words: Words) -> Signal | None:
        turn, calls = talk.turn_start(place), [call for call in talk.calls if call.step < place]
        own, now = [call for call in calls if call.name == self.tool], [c for c in calls if c.step > turn]
        done, about = [call for call in own if not is_refused(call)], f"{sentence} {talk.text(turn)}"
        if any(call.step > turn for call in done):
            return None
        if own and own[-1].step > turn:
            admits = any(_NOT.fullmatch(word) for _, one in statements(talk.text(place)) for word in one)
            return None if admits else false_claim(talk, place, sentence, self.tool, own[-1])
        if any(not is_about_another(call, about) for call in done):
            return None
        if any(call.name not in self.companions and not (may_act(call) and is_refused(call)) for call in now):
            return None
        stems = self._stems(words)
        if any(call.result is None or _has_any(_values(call.result), stems) for call in now):
            return None
        return false_claim(talk, place, sentence, self.tool, None)

    def _stems(self, words: Words) -> list[str]:
        """A look-up that has one of these among its values shows that it was done before."""
        own = [word for word in words if word in self._phrases and len(word) > _STEM]
        named = name_words(self.tool)
        return [*own, *(word[:_STEM] for word in named if any(word[:_STEM] in said for said in own))]


def _has_digit(word: str) -> bool:
    return not word.isalpha() and any(map(str.isdigit, word))


def _values(result: object) -> str:
    return re.sub(r'"[^"]*":', "", as_text(result)).lower()


def _has_any(text: str, parts: Sequence[str]) -> bool:
    return any(part in text for part in parts)
