"""An answer has an amount, a figure or an id that nothing gave the agent."""

import re
from collections.abc import Iterator, Sequence

from ..model.wording import brief
from .given import Given
from .numbers import ID, WITH_DIGITS, Figure, figures_in, figures_of_prompt
from .results import Results
from .talk import Signal, Talk, sentences
from .tools import name_words
from .working import Working

UNSOURCED = "unsourced_value"

_NAME_OF_A_STANDARD = re.compile(r"(?i)(?:iso|rfc|sha|aes|rsa|utf|cve|ieee|din|en|[a-z]\d{3}$|covid|http)")
# Advice, examples and common knowledge need no source in the run.
_IN_GENERAL = re.compile(
    r"(?i)\b(?:typical\w*|usual\w*|general\w*|normal\w*|common\w*|often|example|e\.g|such as|say"
    r"|(?<!would )like|format|recommend\w*|suggest\w*|consider|rule of thumb|z\. ?B|beispiel\w*|meist\w*"
    r"|in der regel|üblich\w*|empfehl\w*)\b"
)
_IS_ADVICE = re.compile(r"(?i)\?$|\b(?:try|could|might|would|if|please|könnte\w*|falls|wenn|bitte)\b")
_OF_THE_USER = re.compile(r"\b(?:[Yy]our?|Ihr\w{0,2}|[Dd]ein\w{0,2}|[Vv]otre|[Ss]u|[Tt]u)\b")
_LABELLED = re.compile(r"(?:[-•|]|\d+\.)? ?[^:–|]{2,30} ?[:–|] ?\W?\d")
_MOST_FIGURES = 100


def unsourced_values(talk: Talk) -> Iterator[Signal]:
    if talk.lacks("tool_calls", "tool_results", "documents", "steps", "input", "ownership"):
        return
    for place in talk.answers:
        if numbers := WITH_DIGITS.findall(talk.text(place)):
            given = Given(talk, place)
            if (unseen := given.lacks_as_spelt(numbers)) and (
                signal := _unsourced(talk, place, given, unseen)
            ):
                yield signal


def _unsourced(talk: Talk, place: int, given: Given, unseen: set[str]) -> Signal | None:
    turn = talk.turn_start(place)
    results = [at for at in range(turn, place) if talk.steps[at].type in ("tool_result", "retrieval")]
    if not (results or talk.run.offered_tools):
        return None
    # A fee or a limit may come from instructions that were not recorded. An id does not.
    instructions = str(talk.run.metadata.get("system_prompt") or "")
    has_prices = not results and any(one.is_money for one in figures_of_prompt(instructions))
    told = [(one, list(figures_in(one)) if instructions else []) for one in sentences(talk.text(place))]
    working = Working(
        talk, place, given, [figure for _, figures in told for figure in figures][:_MOST_FIGURES]
    )
    checked = 0
    for at, (sentence, figures) in enumerate(told):
        if (checked := checked + len(figures)) > _MOST_FIGURES:
            return None
        if unseen.isdisjoint(WITH_DIGITS.findall(sentence)) or _IN_GENERAL.search(sentence):
            continue
        if not (results or has_prices or _OF_THE_USER.search(sentence)):
            continue
        ids = [one for one in ID.findall(sentence) if len(one) > 4 and not _NAME_OF_A_STANDARD.match(one)]
        lacking = [("id", one) for one in ids if not given.has_id(one)]
        for figure in figures if not lacking else ():
            if figure.is_telling and not unseen.isdisjoint(WITH_DIGITS.findall(figure.written)):
                is_a_report = figure.is_money or (results and _reports(figure, at, told, working.of_the_turn))
                if is_a_report and not (working.leads_to(figure) or given.prompts_have(figure)):
                    lacking.append(("number", figure.written))
        if lacking:
            if not given.is_all_known:
                return None
            kind, value = lacking[0]
            detail = f"it says “{brief(sentence, 200)}”, and nothing that it was given has {brief(value, 60)}"
            return Signal(UNSOURCED, talk.own(place), detail, kind, talk.own(max(results, default=None)))
    return None


def _reports(figure: Figure, at: int, told: Sequence[tuple[str, list[Figure]]], results: Results) -> bool:
    """Whether its sentence tells what was looked up, and is neither advice nor common knowledge."""
    sentence = figure.sentence
    if _IS_ADVICE.search(sentence):
        return False
    if at == 0 or any(name in sentence for record in results.records for name in record.names):
        return True
    if not figure.is_percentage and any(figure.unit in name_words(key) for key in results.keys):
        return True
    beside = [one for text, figures in told[at - 1 : at + 2] if _LABELLED.match(text) for one in figures]
    return bool(_LABELLED.match(sentence)) and any(one.is_among(results.numbers) for one in beside)
