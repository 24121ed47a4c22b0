"""Which runs are still to be labelled, and which to try a rubric on."""

from collections.abc import Iterator

from ...model.errors import BadInput
from ...model.run import Run
from ...store.base import Store
from ...store.conditions import Phrase, leaves
from ...store.fields import RUN_FIELDS
from ...store.query import both, clause

VERDICTS = ("pass", "fail")

_RUNS_AT_ONCE = 100
_CHANGED_BY_LABELS = (RUN_FIELDS["verdict"], RUN_FIELDS["labelled"])


def has_score(name: str, status: str | None = None) -> str:
    """The query for runs whose score of that name is current, and has that status or any."""
    exists = clause(f"scores.{name}.status", None).removeprefix("NOT ")
    current = f"NOT {clause(f'scores.{name}.stale', True)}"
    return both(clause(f"scores.{name}.status", status) if status else exists, current)


def has_verdict(name: str) -> str:
    """The query for runs whose score of that name is a current pass or fail."""
    decided = " OR ".join(clause(f"scores.{name}.status", status) for status in VERDICTS)
    return both(decided, f"NOT {clause(f'scores.{name}.stale', True)}")


def lacks_label(name: str) -> str:
    return f"NOT ({has_score(name)})"


def check_calibration(store: Store, where: str, score: str, label: str) -> None:
    """Under `verdict:pass`, a run that a person fails would leave the query, and the rest all agree."""
    if score == label:
        raise BadInput(f"{score!r} cannot be calibrated against itself")
    for field in (one.field for one in leaves(store.parse(where)) if not isinstance(one, Phrase)):
        if field.score == label or field in _CHANGED_BY_LABELS:
            name = f"scores.{label}" if field.score else field.name
            raise BadInput(
                f"a label changes `{name}`, so a query that uses it would bias the agreement; "
                f"leave it out, or use scores.{score}.status"
            )


def newest_first(store: Store, where: str) -> Iterator[Run]:
    """Read a page at a time, for a caller that may want only the first."""
    condition, after = store.parse(where), None
    while runs := list(store.find_runs(condition, limit=_RUNS_AT_ONCE, after=after)):
        yield from runs
        after = runs[-1].id


def rubric_sample(store: Store, where: str | None, score: str, label: str, size: int) -> list[Run]:
    """Runs on which the score and people differ, then other labelled ones, then failures and passes in turn.

    Runs that crashed are left out, since no rubric is asked about them.
    """

    def newest(*queries: str) -> list[Run]:
        return list(store.find_runs(store.parse(both(where, "status:ok", *queries)), limit=size))

    def in_turn(one: list[Run], other: list[Run]) -> list[Run]:
        return [runs[place] for place in range(size) for runs in (one, other) if place < len(runs)]

    def candidates() -> Iterator[Run]:
        # The label comes first, since few runs have one, and SQLite tests conditions in order.
        false_passes = newest(has_score(label, "fail"), has_score(score, "pass"))
        false_fails = newest(has_score(label, "pass"), has_score(score, "fail"))
        yield from in_turn(false_passes, false_fails)[: size // 2]
        for name in (label, score):
            yield from in_turn(newest(has_score(name, "fail")), newest(has_score(name, "pass")))
        yield from newest()

    chosen: dict[str, Run] = {}
    for run in candidates():
        chosen.setdefault(run.id, run)
        if len(chosen) == size:
            break
    return list(chosen.values())
