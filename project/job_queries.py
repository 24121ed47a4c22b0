"""A job keeps its query, and a query may name a user or quote a run. So it goes when those runs do."""

from contextlib import suppress
from functools import cache

from ..model.errors import BadInput
from ..store.conditions import Condition, Equals, Pattern, Phrase, leaves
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
                if any(map(is_unmatched, filter(_is_a_name_or_a_word, leaves(store.parse(query))))):
                    job.model_copy(update={"where": REMOVED}).save(project, is_alive=False)


def _is_a_name_or_a_word(clause: Condition) -> bool:
    if isinstance(clause, Equals | Pattern):
        field = clause.field
        return field.attribute or (field.kind == "keyword" and field.name not in _OUR_OWN_WORDS)
    return isinstance(clause, Phrase)
