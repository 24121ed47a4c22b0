"""Model calls that serve the application and not its user: a chat's title, a check of the answer."""

import re
from collections.abc import Sequence

from ..content.chat import read_messages
from ..observation import Observation, by_start, fetched

Exchange = list[Observation]  # The model calls of one agent, up to a reply that asks for no tool.

_WORD_STARTS = re.compile(r"(?<=[a-z])(?=[A-Z])|[_.-]")
_NAMED_ANYWHERE = re.compile(r"\b(?:titles?|guardrails?|moderation)\b")
_NAMED_AFTERWARDS = re.compile(
    r"\b(?:judge|evals?|evaluator|grader|critic|guard|follow ?ups|follow ?up questions|suggestions|tags)\b"
)
_CHAT = r"\b(?:chat|conversation|thread|dialogue|first message)"
_ASKS_FOR_TITLE = re.compile(rf"\b(?:title|tags)\b[^.]{{0,100}}{_CHAT}|{_CHAT}[^.]{{0,60}}\btitle\b")
_ASKS_FOR_FOLLOW_UPS = re.compile(r"\b(?:suggest|generate)[^.]{0,40}follow.?up questions")
_ASKS_FOR_NAME = re.compile(
    r"\b(?:title|headline|subject line|short (?:name|label)|name (?:this|the|for)"
    r"|(?:few|\d|three|four|five|six) words)\b"
)
_ASKS_FOR_NOTES = re.compile(
    r"\b(?:extract|update|store|save)\b[^.]{0,60}\b(?:memor(?:y|ies)|about the user|user's? preferences)"
    r"|\bworth remembering|\b(?:classify|detect|analy[sz]e)\b[^.]{0,40}\b(?:sentiment|toxicity)"
)
_SPEAKS_OF_ANSWER = re.compile(
    r"\b(?:is|does|did|whether|check|verify|assess|review|critique)\b[^.]{0,40}\b(?:answer|response|reply)\b"
)
_ASKS_FOR_REWRITE = re.compile(r"\b(?:rewrit|revis|improv|refin|translat|polish|correct it|final answer)")
_ASKS_FOR_VERDICT = re.compile(
    r"\b(?:you are|act as) an? (?:\w+ ){0,3}(?:judge|evaluator|grader|moderator)\b"
    r"|\b(?:evaluate|rate|grade|score|judge) (?:[\w']+ ){0,4}(?:answer|response|reply)\b"
)
_VERDICT = re.compile(
    r"""\W*(?:(?:un)?safe|pass(?:ed)?|fail(?:ed)?|yes|no|true|false|ok|(?:in)?correct|[\d./ ]+)\W*$"""
    r"""|\{.{0,400}"\w*(?:score|verdict|pass|safe|flagged|violat|policy|rating|grade)\w*":""",
    re.DOTALL,
)
_MOST_SIDE_TASKS = 4
_MOST_WORDS_OF_LABEL = 8
_READ_OF_PROMPT = 600


def mark_side_tasks(nodes: list[Observation]) -> None:
    """Sets `aside` on those before and after the exchange with the user, and on their agents' spans."""
    exchanges = own_exchanges(nodes)
    if len(exchanges) < 2:
        return
    side: list[Exchange] = []
    opening = exchanges[0][0]
    if _is_lone_reply(exchanges[0]) and _serves_any_chat(opening) and not _serves_any_chat(exchanges[1][0]):
        side.append(exchanges.pop(0))
    while len(exchanges) > 1 and len(side) < _MOST_SIDE_TASKS and _is_lone_reply(exchanges[-1]):
        earlier = [exchange[-1] for exchange in exchanges[-_MOST_SIDE_TASKS - 1 : -1]]
        if not _is_side_task_after(exchanges[-1][0], earlier):
            break
        side.append(exchanges.pop())
    scopes = {exchange[0].scope for exchange in side} - {exchange[0].scope for exchange in exchanges}
    calls = {exchange[0] for exchange in side}
    for seen in nodes if side else ():
        own_agent = seen.kind == "agent" and seen.scope in scopes and not _holds(seen, exchanges[-1][-1])
        seen.aside = seen.aside or own_agent or seen in calls or bool(seen.parent and seen.parent.aside)


def own_exchanges(nodes: list[Observation]) -> list[Exchange]:
    """Those of the run's own agents, in order of time."""
    calls = [s for s in nodes if s.kind == "model" and not s.aside and s.scope and not s.scope.depth]
    exchanges: list[Exchange] = []
    for seen in sorted(calls, key=by_start):
        last = exchanges[-1][-1] if exchanges else None
        if last is None or last.scope is not seen.scope or _ends_exchange(last):
            exchanges.append([])
        exchanges[-1].append(seen)
    return exchanges


def last_words(seen: Observation) -> str | None:
    """The text that a model's reply ends with."""
    return seen.reply[-1].content if seen.reply and seen.reply[-1].type == "assistant" else None


def _ends_exchange(seen: Observation) -> bool:
    kind = seen.reply[-1].type if seen.reply else None
    return kind == "assistant" or (kind == "unread" and "stop" in str(seen.finish_reason))


def _holds(outer: Observation, inner: Observation | None) -> bool:
    while inner is not None and inner is not outer:
        inner = inner.parent
    return inner is outer


def _is_lone_reply(exchange: Exchange) -> bool:
    return len(exchange) == 1 and all(draft.type != "action" for draft in exchange[0].reply)


def _serves_any_chat(seen: Observation) -> bool:
    return bool(_NAMED_ANYWHERE.search(_names(seen)) or _ASKS_FOR_TITLE.search(_prompt(seen)[0]))


def _is_side_task_after(seen: Observation, earlier: Sequence[Observation]) -> bool:
    if any(draft.type == "action" for draft in earlier[-1].reply) and not last_words(earlier[-1]):
        return False  # It was handed the conversation.
    # An application whose own work is to judge, or to write titles, has such names throughout.
    if _serves_any_chat(seen) or _NAMED_AFTERWARDS.search(_names(seen)):
        return not all(_serves_any_chat(call) or _NAMED_AFTERWARDS.search(_names(call)) for call in earlier)
    instructions, whole, continues = _prompt(seen)
    if _ASKS_FOR_FOLLOW_UPS.search(instructions) and not continues:
        return True
    if continues:
        return False
    if _ASKS_FOR_NOTES.search(instructions) and not _ASKS_FOR_NOTES.search(_prompt(earlier[0])[0]):
        return True
    if _ASKS_FOR_NAME.search(instructions) and any(_is_label_for(seen, call) for call in earlier):
        return True
    if not seen.streamed and any(call.streamed for call in earlier):  # The user was watching that one.
        return True
    quotes = any((words := last_words(call)) and words.strip()[:60] in whole for call in earlier)
    verdict = _VERDICT.match((last_words(seen) or "").strip().lower()[:_READ_OF_PROMPT])
    return quotes and bool(verdict or _ASKS_FOR_VERDICT.search(instructions))


def may_be_afterthought(seen: Observation, before: Observation) -> bool:
    """Whether a fresh prompt after a reply may as well be about that reply as the next stage of a chain."""
    words, answer = last_words(seen) or "", (last_words(before) or "").strip()
    instructions, whole, continues = _prompt(seen)
    if continues or not whole or not is_prose(answer):
        return False
    if answer[:60] not in whole:  # A stage builds on the one before it, or has more to say.
        return not is_prose(words) and len(words) < len(answer)
    return bool(_SPEAKS_OF_ANSWER.search(instructions)) and not _ASKS_FOR_REWRITE.search(instructions)


def is_prose(words: str) -> bool:
    """Sentences, as opposed to a label or data."""
    length = len(words.split(None, _MOST_WORDS_OF_LABEL))
    is_sentence = length > 3 and words.rstrip().endswith((".", "!", "?"))
    return not words.startswith(("{", "[")) and (is_sentence or length > _MOST_WORDS_OF_LABEL)


def _is_label_for(seen: Observation, before: Observation) -> bool:
    words, answer = last_words(seen), last_words(before) or ""
    return bool(words and not is_prose(words) and is_prose(answer) and len(words) < len(answer))


def _names(seen: Observation) -> str:
    """Those of the call's agent and of the span around it, as words."""
    parent = seen.parent if seen.parent and seen.parent.parent and seen.parent.kind != "agent" else None
    names = (seen.scope and seen.scope.name, seen.agent, seen.span.name, parent and parent.span.name)
    return _WORD_STARTS.sub(" ", " ".join(name[:100] for name in names if name)).lower()


def _prompt(seen: Observation) -> tuple[str, str, bool]:
    """How the instructions and the last message begin, all the text, and whether it is a longer chat."""
    drafts = read_messages(fetched(seen.instructions), "system") + read_messages(fetched(seen.input), "user")
    orders = [draft for draft in drafts if draft.type == "system"][:1]
    orders = orders or [draft for draft in drafts if draft.type == "user"][-1:]
    instructions = " ".join((draft.content or "")[:_READ_OF_PROMPT] for draft in orders).lower()
    continues = any(draft.type in ("assistant", "action") for draft in drafts)
    return instructions, "\n".join(draft.content or "" for draft in drafts), continues
