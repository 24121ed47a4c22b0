"""A job keeps its query, and a query may name a user or quote a run. So it goes when those runs do."""

from collections.abc import Iterator
from contextlib import suppress
from functools import cache

from ..model.errors import BadInput
from ..store.conditions import AllOf, AnyOf, Condition, Equals, Not, Pattern, Phrase
from .jobs import list_jobs
from .project import Project

REMOVED = "(removed: it names something that no run has)"

_MOST_JOBS = 10_000
_OUR_OWN_WORDS = {"status", "verdict", "stop_reason", "gaps"}


def forget_unmatched_queries(project: Project) -> None:
    """Removes each finished job's query that has a name or a word which no stored run has."""
    store = project.store
    is_unmatched = cache(lambda clause: not store.count_runs(clause))
    for job in list_jobs(project, _MOST_JOBS):
        query = (job.model_extra or {}).get("where")
        if query and query != REMOVED and job.state != "running":
            with suppress(BadInput):  # Redaction has made it no query.
                if any(map(is_unmatched, _names_and_words(store.parse(query)))):
                    job.model_copy(update={"where": REMOVED}).save(project, is_alive=False)


def _names_and_words(condition: Condition) -> Iterator[Condition]:
    if isinstance(condition, AllOf | AnyOf):
        for part in condition.parts:
            yield from _names_and_words(part)
    elif isinstance(condition, Not):
        yield from _names_and_words(condition.part)
    elif isinstance(condition, Phrase):
        yield condition
    elif isinstance(condition, Equals | Pattern):
        field = condition.field
        if field.attribute or (field.kind == "keyword" and field.name not in _OUR_OWN_WORDS):
            yield condition
