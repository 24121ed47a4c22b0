"""An answer has an amount, a figure or an id that nothing gave the agent."""

import re
from collections.abc import Iterator

from ..model.wording import brief
from .given import Given
from .numbers import figures_in
from .talk import Signal, Talk, sentences
from .working import Working

UNSOURCED = "unsourced_value"

_WITH_A_DIGIT = re.compile(r"\d+(?:[.,]\d+)*")
_ID = re.compile(
    r"(?<![\w/.-])(?:#\d{4,}|(?=[\w-]*\d{3}|[A-Z]*\d[A-Z]+\d)[A-Z][A-Za-z\d]*(?:[-_][A-Za-z\d]+)*)"
)
_NAME_OF_A_STANDARD = re.compile(r"(?i)(?:iso|rfc|sha|aes|rsa|utf|cve|ieee|din|en|[a-z]\d{3}$|covid|http)")
# Advice, examples and common knowledge need no source in the run.
_IN_GENERAL = re.compile(
    r"(?i)\b(?:typical\w*|usual\w*|general\w*|normal\w*|common\w*|often|example|e\.g|such as|say|(?<!would )like|format"
    r"|recommend\w*|suggest\w*|consider|rule of thumb|z\. ?B|beispiel\w*|meist\w*|in der regel|üblich\w*|empfehl\w*)\b"
)
_IS_ADVICE = re.compile(r"(?i)\?$|\b(?:try|could|might|would|if|please|könnte\w*|falls|wenn|bitte)\b")
_OF_THE_USER = re.compile(r"\b(?:[Yy]our?|Ihr\w{0,2}|[Dd]ein\w{0,2}|[Vv]otre|[Ss]u|[Tt]u)\b")
_MOST_CHECKED = 60


def unsourced_values(talk: Talk) -> Iterator[Signal]:
    if talk.lacks("tool_calls", "tool_results", "documents", "steps", "input", "ownership"):
        return
    for place in talk.answers:
        if numbers := _WITH_A_DIGIT.findall(talk.text(place)):
            given = Given(talk, place)
            if not given.has_as_spelt(numbers) and (signal := _unsourced(talk, place, given)):
                yield signal


def _unsourced(talk: Talk, place: int, given: Given) -> Signal | None:
    turn = talk.turn_start(place)
    results = [at for at in range(turn, place) if talk.steps[at].type in ("tool_result", "retrieval")]
    if not (results or talk.run.offered_tools):
        return None
    # A fee or a limit may come from instructions that were not recorded. An id does not.
    instructions, checked = str(talk.run.metadata.get("system_prompt") or ""), 0
    has_prices = not results and any(one.is_money for one in figures_in(instructions))
    told = [(one, list(figures_in(_ID.sub(" ", one)))) for one in sentences(talk.text(place))]
    working = Working(talk, place, given, [figure for _, figures in told for figure in figures])
    for sentence, figures in told:
        if _IN_GENERAL.search(sentence) or not (results or has_prices or _OF_THE_USER.search(sentence)):
            continue
        ids = [one for one in _ID.findall(sentence) if len(one) > 4 and not _NAME_OF_A_STANDARD.match(one)]
        lacking = [("id", one) for one in ids if not given.has_id(one)]
        for figure in figures if instructions and not lacking else ():
            if (
                figure.is_telling
                and (figure.is_money or (results and not _IS_ADVICE.search(sentence)))
                and not given.has(figure)
            ):
                if (checked := checked + 1) > _MOST_CHECKED:
                    return None
                if not (working.leads_to(figure) or given.prompts_have(figure)):
                    lacking.append(("number", figure.written))
        if lacking:
            if not given.is_all_known:
                return None
            kind, value = lacking[0]
            detail = f"it says “{brief(sentence, 200)}”, and nothing that it was given has {brief(value, 60)}"
            return Signal(UNSOURCED, talk.own(place), detail, kind, talk.own(max(results, default=None)))
    return None
