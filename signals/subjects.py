"""What a call is about: the ids, names and queries among its arguments."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from rapidfuzz.distance import OSA

from ..model.run import Run
from ..model.step import ToolCall
from ..model.values import as_text, parse_json
from .sources import PIECE, background, finder, sources_in, sources_of_turn

# These arguments say how, how much or why. Any other is taken to say what the call is about.
_NOT_THE_SUBJECT = re.compile(
    r"(?:.*_)?(?:amount|price|total|quantity|count|limit|size|timeout|attempt|date|time|format|unit|currency"
    r"|language|locale|sort|mode|option|reason|note|comment|message|text|content|body|summary|description"
    r"|cents|usd|seconds|ms)s?|per_page|(?:max_|min_|idempotency|retry).*"
)
# These are the subject only where nothing else is: `refund(payment_id)`, but not `book(flight, payment_id)`.
_MEANS = re.compile(r"payment.*|request|version|etag")
_QUERY = re.compile(r"(?:.*_)?(?:query|q|sql|command|cmd|script|expression)|code")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_REJECTS_A_VALUE = re.compile(
    r"(?i)not.found|no (such|match)|unknown|invalid|not valid|does ?n[o']t exist|\b404\b|unsupported|must be"
    r"|unexpected|occupied|taken"
)
_LONGEST = 2000
_SHORTEST_MISSPELT = 5


def is_about_the_same(one: ToolCall, other: ToolCall) -> bool:
    """Whether no id or name that both calls have differs."""
    before, after = _subjects(one), _subjects(other)
    return all(_is_same(key, before[key], after[key]) for key in before.keys() & after.keys())


def shared_subject(one: ToolCall, other: ToolCall) -> str | None:
    """An argument that says what both calls are about, by the name that the first call has for it."""
    shared, arguments = _subjects(one).keys() & _subjects(other).keys(), parse_json(one.arguments)
    given = arguments if shared and isinstance(arguments, dict) else {}
    return next((key for key in given if not shared.isdisjoint(dict(_named({key: given[key]}, "")))), None)


def is_retry(failure: ToolCall, later: ToolCall, turns: Sequence[Run]) -> bool:
    """Whether `later` is about the same things, or corrects a value that the tool rejected.

    `turns` is the conversation, and its last run has both calls.
    """
    if _is_dry_run(later) and not _is_dry_run(failure):
        return False
    before, after = _subjects(failure), _subjects(later)
    changed = [key for key, old in before.items() if key in after and not _is_same(key, old, after[key])]
    pairs = [(before[key], after[key]) for key in changed]
    # One thing in place of another, as an e-mail address and then a phone number.
    dropped, added = (
        {*one.values()} - {*other.values()} for one, other in ((before, after), (after, before))
    )
    if before.keys() - after.keys() and after.keys() - before.keys():
        pairs += zip(sorted(dropped), sorted(added), strict=False)
    if not pairs:
        return True
    is_rejected = _REJECTS_A_VALUE.search(as_text([failure.error, failure.result]))
    return (
        bool(is_rejected)
        and not any(map(_QUERY.fullmatch, changed))
        and _are_corrected(pairs, failure, turns)
    )


def _is_dry_run(call: ToolCall) -> bool:
    arguments = parse_json(call.arguments)
    return isinstance(arguments, dict) and any(arguments.get(key) is True for key in ("dry_run", "dryRun"))


def _subjects(call: ToolCall) -> dict[str, str]:
    found = dict(_named(parse_json(call.arguments), ""))
    return {key: name for key, name in found.items() if not _MEANS.fullmatch(key)} or found


def _named(value: Any, path: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, item in value.items():
            if not _NOT_THE_SUBJECT.fullmatch(name := _CAMEL_HUMP.sub("_", key).lower()):
                yield from _named(item, f"{path}_{name.removesuffix('_id')}".lstrip("_"))
    elif isinstance(value, list):
        names = sorted(name for item in value for _, name in _named(item, ""))
        yield from [(path, " ".join(names))] * bool(names)
    elif type(value) in (str, int) and PIECE.search(text := str(value)[:_LONGEST]):
        yield path, text


def _is_same(key: str, old: str, new: str) -> bool:
    """Apart from punctuation, a prefix such as "ORD-", or one slip in a word. Digits never slip.

    A query or a command may also gain or lose words.
    """
    one, other = (PIECE.findall(name.casefold()) for name in (old, new))
    shorter, longer = sorted((one, other), key=len)
    if "".join(one) == "".join(other) or (shorter == longer[1:] and longer[0].isalpha()):
        return True
    if _QUERY.fullmatch(key):
        changed = [word for word in shorter if word not in longer]
        return all(word.isalpha() and any(OSA.distance(word, to) == 1 for to in longer) for word in changed)
    is_word = len(one) == len(other) == 1 and len(old) >= _SHORTEST_MISSPELT and (old + new).isalpha()
    return is_word and OSA.distance(one[0], other[0]) == 1


def _are_corrected(pairs: Sequence[tuple[str, str]], failure: ToolCall, turns: Sequence[Run]) -> bool:
    """If both values were known before the failure, they are two things, such as two orders of the user's."""
    *earlier, run = turns
    if any(turn.gap(name) for turn in turns for name in ("input", "tool_results")):
        return False
    known = [*background(run), *(text for turn in earlier for text in sources_of_turn(turn))]
    known += (text for step in run.steps[: failure.step] for text in sources_in(step))

    def was_known(value: str) -> bool:
        return all(any(map(finder(part).search, known)) for part in value.split() if PIECE.search(part))

    return not any(was_known(old) and was_known(new) for old, new in pairs)
