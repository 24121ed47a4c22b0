"""Notices that a server dropped part of a prompt without saying so, as Ollama does."""

import regex

from .question import Question, Reply
from .settings import ModelSettings

# A server cuts to its context or to half of it. A smaller count has another cause, such as a prompt cache.
_SMALLEST_CUT = 1024
# Tokenizers split text into such pieces first, and make at least one token of nearly each.
_PIECE = regex.compile(r"[^\p{L}\p{N}\n]?(?:[A-Za-z]{1,16}|[\p{L}\p{M}]{1,8})|\p{N}{1,3}|[^\s\p{L}\p{N}]+")
_MARGIN = 0.9
_OLLAMA_CONTEXTS = {2**power + extra for power in range(11, 21) for extra in (-1, 0, 1, 2)}


def was_cut(question: Question, reply: Reply, settings: ModelSettings) -> bool:
    """Whether the server counted fewer tokens than the prompt can have, or just what fills its context."""
    counted = reply.usage.input_tokens or 0
    if settings.api != "openai" or counted < _SMALLEST_CUT:
        return False
    if settings.provider == "ollama" and counted in _OLLAMA_CONTEXTS:
        return True
    return counted < _MARGIN * len(_PIECE.findall(question.text))
