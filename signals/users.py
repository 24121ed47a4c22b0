"""The user has to ask again, or corrects the agent."""

import re
from collections.abc import Iterator
from itertools import islice

from rapidfuzz.distance import OSA

from ..model.step import ToolCall
from ..model.wording import brief
from .talk import Signal, Talk, sentences
from .tools import effect_of, is_refused

ASKED_AGAIN, CORRECTED = "asked_again", "corrected"

_LONGEST = 600  # A longer message is a document, or a template that code has filled.
_FEWEST_WORDS, _RECENT = 2, 2
_WORD = re.compile(r"[\u3040-\u30ff\u4e00-\u9fff]|\w+")
_SAYS_NOTHING = frozenset(
    _WORD.findall(
        "a an the i me my you your we it is are am be do does can could would will to of for on in and so"
        " just please pls hi hello hey ok okay yes yeah no thanks thank sure go ahead proceed continue"
        " next more again really actually that this s m d ll ich mir mich mein meine meinen sie du der die"
        " das den ein eine einen ist und bitte hallo ja nein danke weiter noch mal nochmal denn doch nun"
        " jetzt sí gracias por favor oui merci"
    )
)
_ASKS_FOR_NEWS = re.compile(
    r"(?i)\b(?:now|yet|any (?:update|news)|another|one more|jetzt|inzwischen|noch ein\w*)\b"
)
_SAYS_AGAIN = re.compile(
    r"(?i)\bcomme (?:je l'ai )?déjà dit|\bj'ai déjà demandé|"
    r"\bi(?:'ve| have)? (?:already|just) (?:asked|told you)"
    r"|\bi(?:'ll| will| have to|'m)? (?:ask|asking|repeat)(?: you| this| it)? (?:again|once more"
    r"|one more time|myself)|\b(?:as|like) i (?:already |just )?asked"
    r"|\b(?:did(?:n't| not)|have(?:n't| not)|does(?:n't| not)|never) (?:really |actually )?answer"
    r"|\b(?:second|third) time(?: i| now| asking|[:,])|^\W*(?:once )?again[:,]|\bi repeat\b|\bplease answer\b"
    r"|^\W*(?:like|as) i (?:already |just )?said,? i (?:want|need|asked|would|'d)"
    r"|\bthat(?:'s| is) (?:not an|no) answer|\banswer (?:my|the) question"
    r"|\blet me (?:ask|try|repeat)(?: that| this)? again|\bstill waiting for an answer"
    r"|\bich (?:frage|wiederhole)(?: \w+)? (?:noch ?(?:ein)?mal|erneut|mich)|^\W*noch ?(?:ein)?mal[:,]"
    r"|\bfrage (?:\w+ ){0,2}nicht beantwortet|\bbeantwortet (?:\w+ ){0,3}nicht|\bzum (?:zweiten|dritten) mal"
    r"|\bhabe (?:\w+ )?(?:schon|bereits|eben|gerade) (?:\w+ )?gefragt|\bya (?:te |le |lo )?pregunt"
    r"|\bje répète"
)
_CORRECTS = re.compile(
    r"(?i)\byou(?:'ve| have)? misread|\bi never mentioned|^[^.?!]{0,20}\bi told you\b|\baucun rapport|"
    r"\b(?:that|this)(?:'s| is| was)(?: just| completely)? (?:wrong|incorrect|not (?:right|correct"
    r"|true))\b|\b(?:not|isn't|wasn't) what i (?:asked|said|meant|wanted|requested)"
    r"|\bi (?:never|didn't|did not) (?:ask|say)|\byou(?:'ve| have)? (?:\w+ ){1,3}(?:the )?wrong\b"
    r"|\byou(?:'re| are) (?:wrong|mistaken)|\byou misunderst|\b(?:that|this)(?:'s| is) the wrong\b"
    r"|^\W*(?:no\W+)?wrong \w+|^\W*no\W+(?:\w+\W+){0,2}i (?:said|asked|meant)"
    r"|\bi (?:said|asked (?:for|about)) [^.?!]{1,60}, not\b|\byou(?:'ve| have)? (?:mixed|made a mistake)"
    r"|^\W*(?:that|this)(?:'s| is) [^.?!]{1,60}[.,!] (?:but )?i (?:said|asked|meant)\b"
    r"|\bdas (?:ist|war) (?:doch |leider )?(?:falsch|nicht (?:richtig|korrekt|das,? was)|d\w\w falsche)"
    r"|\bdas stimmt (?:so |doch )?nicht|\b(?:sie haben|du hast) (?:\w+ ){0,3}(?:falsch|missverstanden"
    r"|verwechselt)|^\W*nein\W+(?:\w+\W+){0,2}ich (?:meinte|sagte|wollte)|^\W*falsch\w*\b"
    r"|\bdanach habe ich nicht gefragt|\bno es lo que (?:pedí|pregunté)"
    r"|\beso (?:es incorrecto|no es correcto)|\bce n'est pas ce que j|\bc'est faux"
    r"|^\W*(?:incorrect[oa]?|faux)\b|\bte has equivocado|\b(?:no,? |pero si )te (?:he dicho|dije|pedí)"
    r"|\byo (?:te )?dije\b|\bte repito que\b|\bread my (?:message|question) again"
    r"|^\W*that's not (?:where|when|who|the one)\b"
)
_TAKES_THE_BLAME = re.compile(r"(?i)\bmy (?:mistake|bad|fault)|\bsorry\b|\boops|\bmein fehler|\bentschuldig")


def unhappy_users(talk: Talk) -> Iterator[Signal]:
    before = None
    for place, step in enumerate(talk.steps):
        if step.type == "user" and not step.depth:
            if before is not None and place >= talk.start and (signal := _complaint(talk, before, place)):
                yield signal
            before = place


def _complaint(talk: Talk, before: int, place: int) -> Signal | None:
    text = talk.text(place).replace("’", "'")
    answers = [at for at in range(before, place) if talk.steps[at].type in ("assistant", "response")]
    if not answers or len(text) > _LONGEST:
        return None
    said, answered = f"“{brief(text, 200)}”", talk.own(answers[-1])
    if _CORRECTS.search(text) and not _TAKES_THE_BLAME.search(text):
        return Signal(CORRECTED, talk.own(place), f"the user corrects the agent: {said}", None, answered)
    if _SAYS_AGAIN.search(text) or _repeats(talk, text, place):
        return Signal(ASKED_AGAIN, talk.own(place), f"the user asks again: {said}", None, answered)
    return None


def _repeats(talk: Talk, text: str, place: int) -> bool:
    """Whether some of its sentences say what a recent message did, and the others add no fact."""
    again = _meaning(text)
    for before in islice(talk.requests_before(place), _RECENT):
        asked = _meaning(talk.text(before)[: _LONGEST + 1])
        if len(asked) >= _FEWEST_WORDS and all(_is_among(word, again) for word in asked):
            break
    else:
        return False
    added = {word for word in again if not _is_among(word, asked)}
    if any(not word.isalpha() for word in added) or _ASKS_FOR_NEWS.search(text):
        return False
    if any(
        added & (words := _meaning(one)) and len(words - added) > len(words) / 2 for one in sentences(text)
    ):
        return False
    # To ask for the same again is no complaint, if something was changed in between.
    end = place if talk.shows_earlier_calls else len(talk.steps)
    return not any(before < call.step < end and _has_changed(call) for call in talk.calls)


def _has_changed(call: ToolCall) -> bool:
    return effect_of(call.name or "") == "changes" and not is_refused(call)


def _meaning(text: str) -> set[str]:
    return set(_WORD.findall(text.lower())) - _SAYS_NOTHING


def _is_among(word: str, words: set[str]) -> bool:
    """But for one slip in a long word."""
    return word in words or (
        len(word) > 5 and word.isalpha() and any(OSA.distance(word, o) == 1 for o in words)
    )
