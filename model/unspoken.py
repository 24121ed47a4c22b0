"""Text that stands where words would, and that nobody said: a redaction's mark, or a harness's note."""

import re

LONGEST_MARK = 120
_MARK = re.compile(
    # In brackets, as in [Scrubbed due to 'session'] or <fully masked>.
    r"(?:[\[<(]{1,2}|\*{2,}|_{2,}) ?(?:[a-z]+[ _-]){0,3}"
    r"(?:redacted|scrubbed|masked|filtered|hidden|omitted|elided|censored|obfuscated|suppressed|saniti[sz]ed)"
    r"(?![a-z]|:[0-9a-f]{12}\])[^\[\]<>\n]*(?:[\]>)]{1,2}|\*{2,}|_{2,})"
    r"|redacted[_-]by[_-]\w+|(?-i:REDACTED|SCRUBBED|MASKED)|\*{3,}|█+",
    re.IGNORECASE,
)
_MARK_STARTS = frozenset("[<(*_rRSM█")
# The tags in which coding agents add their own notes to the user's turn.
_NOTE_TAGS = (
    *("system-reminder", "system_reminder", "environment_context", "environment_details"),
    *("user_instructions", "turn_aborted", "local-command-caveat", "local-command-stdout"),
    *("ide_opened_file", "ide_selection", "task-notification", "user-prompt-submit-hook"),
    *("session_context", "state_snapshot", "reminderInstructions"),
)
_QUOTE_TAGS = ("user_query", "user_message", "user_input", "userRequest", "task", "question", "query")
_COMMAND = re.compile(r"^(?:```|Action:|<[\w=-]+>)", re.MULTILINE)
# As ReAct, SWE-agent, AutoGen and Cline begin a result.
_RESULT_START = re.compile(r"\s*(?:Observation:|OBSERVATION:|exitcode: |\[\w+[^\]\n]{0,200}\] Result:)")
_NOTE_START = re.compile(rf"^[ \t]*<({'|'.join(_NOTE_TAGS)})>", re.MULTILINE)
_ELEMENT_START = re.compile(r"\s*<([A-Za-z][\w-]{0,60})[ >]")


def is_hidden(value: object) -> bool:
    """Whether another tool's redaction wrote this in place of a whole value. Ours still tell values apart."""
    return (
        type(value) is str
        and len(value) <= LONGEST_MARK
        and value[:1] in _MARK_STARTS
        and _MARK.fullmatch(value) is not None
    )


def without_notes(text: str) -> str:
    """A user's message without what their harness added. It is the same object if nothing was."""
    kept, place = [], 0
    while (start := _NOTE_START.search(text, place)) and (
        end := text.find(f"</{start[1]}>", start.end())
    ) > 0:
        kept.append(text[place : start.start()])
        place = end + len(start[1]) + 3
    return "".join([*kept, text[place:]]).strip() if kept else text


def is_one_element(text: str) -> bool:
    """Whether all of it is within one tag, and not one in which programs pass the user's words on."""
    start = _ELEMENT_START.match(text)
    return start is not None and start[1] not in _QUOTE_TAGS and text.rstrip().endswith(f"</{start[1]}>")


def is_commands_result(said: str | None, told: str | None) -> bool:
    """Whether a model wrote a command as text, and a program answered it in the user's role."""
    if not (said and told and _COMMAND.search(said)):
        return False
    is_markup = (
        (start := _ELEMENT_START.match(told)) and start[1] not in _QUOTE_TAGS and told.rstrip()[-1] == ">"
    )
    return bool(is_markup or _RESULT_START.match(told))
