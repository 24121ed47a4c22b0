"""What a model was told and what it said, by form and by what quotes what. No rule here knows a language."""

import re
from typing import NamedTuple

from ...model.draft import Draft, answers_command
from ..content.chat import read_messages
from ..observation import Observation, fetched

_MOST_WORDS_OF_LABEL = 8
_SENTENCE_ENDS = tuple(".!?。！？؟।")
_QUESTION_ENDS = tuple("?？؟")
_UNSPACED = re.compile(r"[\u0e00-\u0e7f\u3040-\u30ff\u4e00-\u9fff]{1,2}")  # About a word of Thai or Chinese.
_ESCAPED = re.compile(r"""[\n"'\\<>&]""")  # A template may write these otherwise.
_READ, _COMPARED, _SHORTEST_QUOTE = 2000, 60, 12


class Prompt(NamedTuple):
    drafts: list[Draft]
    system: str
    turn: str  # The last message in the user's role.
    context: str  # All the other text.

    @property
    def is_chat(self) -> bool:
        return any(draft.type in ("assistant", "action") for draft in self.drafts)

    @property
    def ends_with_result(self) -> bool:
        last = len(self.drafts) - 1
        return last >= 0 and (self.drafts[last].type == "tool_result" or answers_command(self.drafts, last))

    def holds(self, words: str | None) -> bool:
        return quotes(self.turn, words) or quotes(self.context, words)

    def follows(self, words: str) -> bool:
        """Whether it has these words as the model's own, so that it goes on with that conversation."""
        return any(d.type == "assistant" and quotes(d.content or "", words) for d in self.drafts)


def prompt_of(seen: Observation) -> Prompt:
    drafts = read_messages(fetched(seen.instructions), "system") + read_messages(fetched(seen.input), "user")
    turn = next((draft for draft in reversed(drafts) if draft.type == "user"), None)
    system = "\n".join(draft.content or "" for draft in drafts if draft.type == "system")
    context = "\n".join(draft.content or "" for draft in drafts if draft is not turn)
    return Prompt(drafts, system, ((turn and turn.content) or "").strip(), context)


def quotes(text: str, words: str | None) -> bool:
    """Whether the text holds the words, or one of their longest pieces."""
    if not (words := (words or "").strip()[:_READ]):
        return False
    pieces = sorted((piece.strip()[:_COMPARED] for piece in _ESCAPED.split(words)), key=len)[-3:]
    return words in text or any(len(piece) >= _SHORTEST_QUOTE and piece in text for piece in pieces)


def last_words(seen: Observation) -> str | None:
    """The text that a model's reply ends with."""
    return seen.reply[-1].content if seen.reply and seen.reply[-1].type == "assistant" else None


def ends_sentence(words: str) -> bool:
    return words.rstrip().endswith(_SENTENCE_ENDS)


def is_prose(words: str) -> bool:
    """Sentences, as opposed to a label or data."""
    words = words.strip()
    start = words[:_READ] if words.isascii() else _UNSPACED.sub(" x ", words[:_READ])
    length = len(start.split(None, _MOST_WORDS_OF_LABEL))
    is_sentence = length > 3 and ends_sentence(words)
    is_data = words.startswith(("{", "[", "```json"))
    return not is_data and (is_sentence or length > _MOST_WORDS_OF_LABEL)


def is_minor(words: str) -> bool:
    """A label, data, or nothing but several questions: the forms of a title, a verdict and suggestions."""
    sentences = re.split(r"\n+|(?<=[?？؟])\s*|(?<=\w\w[.!。！])\s", words.strip()[:_READ])
    said = [one.strip(' "*') for one in sentences if one.strip(' "*') and not one.endswith(":")]
    return not is_prose(words) or (len(said) > 1 and all(one.endswith(_QUESTION_ENDS) for one in said))
