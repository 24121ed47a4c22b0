"""What a run asks for, as the text that is embedded."""

import re
from collections.abc import Sequence

from ...model.run import Run
from ...store.base import Store
from ...store.conversations import neighbours

_LONGEST = 600
_GREETING_BYTES = 12
# Addresses, numbers and ids. With them, requests would be grouped by the form of their order's id.
_DETAIL = re.compile(
    r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+|https?://[!-~]+|(?<![\w#-])[\w#-]*\d(?:[\w-]|[.,:/]\d)*",
    re.ASCII,
)
_SEVERAL = re.compile(r"…(?:[\s.,]*…)+")


def request_of(run: Run) -> str:
    return masked(run.input)


def masked(text: str | None) -> str:
    """With "…" for each detail. Empty if it has no word."""
    text = " ".join(_SEVERAL.sub("…", _DETAIL.sub("…", (text or "")[:_LONGEST])).split())
    return text if any(map(str.isalpha, text)) else ""


def turns_so_far(store: Store, runs: Sequence[Run]) -> dict[str, list[Run]]:
    """For each run, the turns from its conversation's first request up to itself. "Hi" is no request."""
    around, found = neighbours(store, runs), {}
    for run in runs:
        turns = [turn for turn in (*(around[run.id].earlier or ()), run) if request_of(turn)]
        long = (at for at, turn in enumerate(turns) if len(request_of(turn).encode()) >= _GREETING_BYTES)
        first = next(long, len(turns) if around[run.id].later else 0)
        found[run.id] = turns[first:]
    return found
