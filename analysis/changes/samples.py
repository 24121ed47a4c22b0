"""A bounded sample of runs, with their figures and no text."""

import re
from collections.abc import Sequence
from typing import TypeVar

import msgspec

from ...model.run import Run
from ...model.values import to_nanos
from ...store.base import Store
from ...store.call_figures import CallFigures, call_figures
from ...store.conditions import AllOf, AnyOf, Condition, Equals, Exists, Not, Pattern, Range, Wildcard
from ...store.fields import KEYWORD_LENGTH, RUN_FIELDS, STORED_FIELDS, Field

HOUR_MS, DAY_MS = 3_600_000, 86_400_000
LOOKS_BACK_MS = 30 * DAY_MS

_REHEARSAL = re.compile(
    r"(?i)(?<![a-z])(stag(e|ing)|stg|dev(elop(ment)?)?|test(ing)?|qa|uat|ci|local|preview|sandbox"
    r"|(pre|non)[-_ ]?prod(uction)?)(?![a-z])"
)
_Item = TypeVar("_Item")


class Sampled(msgspec.Struct, eq=False):
    """`time` is in milliseconds since 1970."""

    id: str
    calls: CallFigures
    time: int
    version: str | None
    status: str
    conversation_id: str | None
    user_id: str | None
    step_count: int
    input_tokens: int | None
    output_tokens: int | None
    cache_read_tokens: int | None
    cost_usd: float | None
    prompt_id: str | None = None
    toolset_id: str | None = None
    models: Sequence[str] = ()
    case_id: str | None = None
    member_prompt_ids: Sequence[str] = ()
    topic: str | None = None

    @property
    def cluster(self) -> str:
        """The same for runs that resemble each other: a case's trials, or a conversation's turns."""
        return self.case_id or self.conversation_id or self.id

    def tool_names(self) -> frozenset[str]:
        return frozenset(call.name for call in (*self.calls.tools, *self.calls.retrievals) if call.name)


_FIELDS = [
    STORED_FIELDS.get(name) or STORED_FIELDS[f"usage.{name}"] for name in Sampled.__struct_fields__[2:]
]


def sampled(run: Run) -> Sampled:
    usage = run.usage
    return Sampled(
        run.id,
        call_figures(run),
        to_nanos(run.started_at) // 10**6 if run.started_at else 0,
        run.version and run.version[:KEYWORD_LENGTH],
        run.status,
        run.conversation_id,
        run.user_id,
        len(run.steps),
        *(usage.input_tokens, usage.output_tokens, usage.cache_read_tokens, usage.cost_usd),
    )


def sample(store: Store, where: Condition, most: int) -> list[Sampled]:
    """Oldest first. Of more than `most` runs it takes the newest, and an even share of the 30 days before.

    The share is chosen by the ids' last digits, so every process takes the same runs.
    """
    if store.count_runs(where) <= most:
        return _read(store, where, most)
    if not (newest := _read(store, where, most * 2 // 5)):
        return []
    room, times = most - len(newest), (("gte", newest[-1].time - LOOKS_BACK_MS), ("lt", newest[0].time))
    older = AllOf((where, Range(RUN_FIELDS["time"], times)))
    if (count := store.count_runs(older)) > room:
        older = AllOf((older, _share_of_ids(room / count)))
    return _read(store, older, 2 * room) + newest


def _share_of_ids(share: float) -> Condition:
    digits = next(digits for digits in range(1, 33) if share * 16**digits >= 1)
    endings = (f"{number:0{digits}x}" for number in range(int(share * 16**digits)))
    return AnyOf(tuple(Pattern(RUN_FIELDS["id"], (Wildcard.ANY, ending)) for ending in endings))


def _read(store: Store, where: Condition, limit: int) -> list[Sampled]:
    return [Sampled(one.id, one.calls, *one.values) for one in store.run_values(where, _FIELDS, limit)][::-1]


def evenly(items: Sequence[_Item], most: int) -> Sequence[_Item]:
    return items if len(items) <= most else [items[place * len(items) // most] for place in range(most)]


def having(field: Field, value: str | None) -> Condition:
    return Not(Exists(field)) if value is None else Equals(field, value)


def real_environments(environments: set[str | None]) -> set[str | None]:
    """Without staging and its like, unless there is nothing else."""
    return {one for one in environments if not (one and _REHEARSAL.search(one))} or environments


def without_rehearsals(store: Store, where: Condition) -> Condition:
    field = RUN_FIELDS["environment"]
    environments = {group.key[0] for group in store.groups(where, [field], ())}
    rehearsals = sorted(environments - real_environments(environments), key=str)
    return AllOf((where, *(Not(having(field, one)) for one in rehearsals)))
