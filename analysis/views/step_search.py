"""The steps of one run that hold a text."""

import re
from collections.abc import Iterator

from pydantic import BaseModel

from ...model.run import Run
from ...model.step import Step
from ...store.words import texts_in
from .shown import shown

_MOST_LISTED = 1000
_AROUND = 60


class Match(BaseModel):
    place: int
    before: str
    text: str
    after: str


class Matches(BaseModel):
    steps: int
    matches: list[Match]  # The first in each step.


def search_steps(run: Run, text: str) -> Matches:
    """The steps that hold the text, whatever its case and spacing. Long values are searched whole."""
    wanted = re.compile(r"\s+".join(map(re.escape, text.split())), re.IGNORECASE)
    result = Matches(steps=0, matches=[])
    for place, step in enumerate(run.steps if text.strip() else ()):
        if found := next(filter(None, map(wanted.search, _texts(step))), None):
            result.steps += 1
            if len(result.matches) < _MOST_LISTED:
                start, end = found.span()
                before, after = (
                    found.string[max(0, start - _AROUND) : start],
                    found.string[end : end + _AROUND],
                )
                result.matches.append(Match(place=place, before=before, text=found[0][:500], after=after))
    return result


def _texts(step: Step) -> Iterator[str]:
    yield from filter(None, (step.content, step.error, step.tool_name, step.name))
    for value in (step.arguments, step.result):
        if laid_out := shown(value, whole=True):
            yield laid_out.text
            if laid_out.is_json and "\\" in laid_out.text:  # A quote or a line break is escaped there.
                yield from texts_in(value)
    for document in step.documents or ():
        yield from filter(None, (document.content, document.id, document.source))
