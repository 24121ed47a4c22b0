"""The shifts of one agent in one environment."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple, get_args

from ...analysis.changes.chance import chance_of
from ...analysis.changes.effects import Effect, explains, real_effect, successor
from ...analysis.changes.measures import (
    FEWEST_UNITS,
    OF_CALLS,
    STILL_LARGE,
    Figure,
    Measure,
    Unit,
    commonest_tools,
    readings_in,
    series_of,
    size,
    values,
)
from ...analysis.changes.onsets import FEWEST_BEFORE, Onset, onsets
from ...analysis.changes.requests import Requests
from ...analysis.changes.samples import HOUR_MS, Sampled, evenly, sample
from ...analysis.stats.groups import moment
from ...model.values import as_text, digest
from ...model.wording import brief
from ...store.base import Store
from ..templates import template
from .shift import Shift, cue, stream_of

MOST_RUNS = 12_000

_HARM: dict[Figure, float] = {"tool_errors": 0.7, "tool_empty": 0.7, "tool_use": 0.6, "cache": 0.45}
_LESSER_HARM = 0.4
_STILL_HOLDS = 0.01
_LATEST_UNITS = 30
_MOST_CUES, _TELLING = 30, 0.8


class _Found(NamedTuple):
    shift: Shift
    runs: frozenset[Sampled]
    is_news: bool = True  # Otherwise it only explains others.


class Search:
    def __init__(
        self, store: Store, agent: str | None, environment: str | None, releases: list[str | None], label: str
    ) -> None:
        self._store, self._agent, self._environment = store, agent, environment
        self._releases, self._label = releases, label
        where = stream_of(agent, environment)
        self._runs, self._requests = sample(store, where, MOST_RUNS), Requests(store, where)

    def shifts(self, known: Sequence[Shift]) -> list[Shift]:
        tools = list(dict.fromkeys([*commonest_tools(self._runs), *(one.tool for one in known if one.tool)]))
        tests = len(get_args(Figure)) + (len(OF_CALLS) + 1) * (len(tools) - 1)
        doubted: list[tuple[Measure, Onset | Shift]] = []
        unseen = {shift.key: shift for shift in known}
        for measure, units in series_of(self._runs, tools):
            doubted += ((measure, onset) for onset in onsets(measure.figure, units, self._releases, tests))
            for shift in (one for one in known if (one.measure, one.tool) == measure):
                del unseen[shift.key]
                doubted += [(measure, held)] if (held := self._if_it_holds(shift, units)) else []
        doubted += ((Measure(shift.measure, shift.tool), shift) for shift in unseen.values())
        found: list[_Found] = []
        for measure, one in sorted(doubted, key=lambda one: get_args(Figure).index(one[0].figure)):
            if isinstance(one, Shift):
                self._keep(one, measure, found)
            else:
                self._add(measure, one, known, found)
        return [one.shift for one in found if one.is_news]

    def _add(self, measure: Measure, onset: Onset, known: Sequence[Shift], found: list[_Found]) -> None:
        shift = self._draft(measure, onset)
        runs = self._covered(shift)
        if _is_explained(measure, runs, found):
            return
        before, after = onset.before, onset.after
        effect = real_effect(measure, before, after, self._requests, is_of_release=bool(onset.versions))
        if not effect or (measure.figure == "tool_use" and not self._is_lost(shift, onset, found)):
            return
        taken = {one.shift.key for one in found}
        earlier = [one for one in known if (one.measure, one.tool) == measure and one.key not in taken]
        same = max(earlier, key=lambda one: _overlap(runs, self._covered(one)), default=None)
        if same and _is_same(shift, same, runs, self._covered(same)):
            shift.key = same.key
        elif any(one.key == shift.key for one in known):
            shift.key = digest([shift.key, shift.since_ms, shift.versions])
        shift.usual, shift.now, shift.bar = effect.usual, effect.now, effect.bar
        shift.title = self._title(effect, shift, after[0].time)
        found.append(
            _Found(shift, runs, measure.figure != "tool_errors" or self._are_old_errors(measure, onset))
        )

    def _keep(self, shift: Shift, measure: Measure, found: list[_Found]) -> None:
        runs = self._covered(shift)
        if all(one.shift.key != shift.key for one in found) and not _is_explained(measure, runs, found):
            found.append(_Found(shift, runs))

    def _covered(self, shift: Shift) -> frozenset[Sampled]:
        return frozenset(filter(shift.covers, self._runs))

    def _draft(self, measure: Measure, onset: Onset) -> Shift:
        first = onset.after[0].time
        # Between two units of a sample there may be runs that it lacks.
        since = first if onset.versions else min(first, max(onset.before[-1].time + 1, first - HOUR_MS))
        retrievers = (call.name for one in readings_in(onset.before) for call in one.run.calls.retrievals)
        return Shift(
            key=digest([self._agent, self._environment, *measure, onset.versions[:1] or first]),
            title="",
            harm=_HARM.get(measure.figure, _LESSER_HARM),
            agent=self._agent,
            environment=self._environment,
            measure=measure.figure,
            tool=measure.tool,
            is_retrieval=measure.tool in retrievers,
            versions=list(onset.versions),
            since_ms=since,
            until_ms=onset.since[0].time if onset.since else None,
            usual=0,
            now=0,
            bar=0,
        )

    def _title(self, effect: Effect, shift: Shift, first_ms: int) -> str:
        named = [brief(version, 40) for version in shift.versions]
        if named:
            when = f"in version {named[0]}" if len(named) == 1 else f"in versions {named[0]} to {named[-1]}"
        else:
            when = f"since {_minute(first_ms)} UTC{_ending(shift.until_ms)}"
        return f"{brief(self._label, 80)}: " * bool(self._label) + f"{effect.sentence()} {when}"

    def _if_it_holds(self, shift: Shift, units: list[Unit]) -> Shift | None:
        """A known shift needs less evidence to stay than it did to be found. It outlives its baseline."""
        inside = [unit for unit in units if shift.covers(unit.readings[0].run)]
        first = next((at for at, version in enumerate(self._releases) if version in shift.versions), 0)
        earlier = set(self._releases[:first])
        before = [u for u in units if (u.version in earlier if shift.versions else u.time < shift.since_ms)]
        if len(before) >= FEWEST_BEFORE and len(inside) >= FEWEST_UNITS:
            old, new = values(before), values(inside)
            is_large = size(shift.measure, old, new) >= STILL_LARGE
            return shift if is_large and chance_of(old, new) < _STILL_HOLDS else None
        latest = inside[-_LATEST_UNITS:]
        if (
            shift.versions
            or shift.until_ms
            or len(latest) < _LATEST_UNITS
            or not shift.is_usual(values(latest))
        ):
            return shift
        return shift.model_copy(
            update={"until_ms": latest[0].time, "title": shift.title + _ending(latest[0].time)}
        )

    def _is_lost(self, shift: Shift, onset: Onset, found: list[_Found]) -> bool:
        """False if another tool took its place, or it only ever came with one that is lost too.

        It gives the shift what tells the runs that would have called the tool.
        """
        assert shift.tool
        before, after = ([one.run for one in readings_in(side)] for side in (onset.before, onset.after))
        if successor(shift.tool, before, after):
            return False
        some = evenly(before, 500)
        requests = self._requests.of(some)
        others = ((run, run.tool_names() - {shift.tool}) for run in before)
        shift.companions = _telling(shift.tool, others)
        shift.cues = [*map(cue, _telling(shift.tool, ((run, requests[run.id].words) for run in some)))]
        lost = (one.shift for one in found if one.shift.measure == "tool_use")
        return not any(one.tool in shift.companions or shift.tool in one.companions for one in lost)

    def _are_old_errors(self, measure: Measure, onset: Onset) -> bool:
        """A new error is a finding of its own already, which tells when it began."""
        old, new = (list(self._errors(measure.tool, side)) for side in (onset.before, onset.after))
        return len(old) > 1 and 2 * sum(error in old for error in new) > len(new)

    def _errors(self, tool: str | None, units: list[Unit]) -> Iterator[object]:
        failed = evenly([one.run.id for one in readings_in(units) if one.value], 30)
        for run in self._store.read_runs(list(dict.fromkeys(failed))):
            for call in run.tool_calls:
                if call.name == tool and call.failed:
                    yield template(call.error or as_text(call.result or "")).loose.words


def _overlap(one: frozenset[Sampled], other: frozenset[Sampled]) -> float:
    return len(one & other) / max(1, len(one | other))


def _is_same(shift: Shift, known: Shift, runs: frozenset[Sampled], its_runs: frozenset[Sampled]) -> bool:
    """A known shift that had not ended covers later ones too, so it is their starts that must agree."""
    if shift.versions and known.versions:
        return shift.versions[0] in known.versions[:2] or known.versions[0] in shift.versions[:2]
    first = sorted(its_runs, key=lambda run: run.time)[: len(runs)]
    return not runs.isdisjoint(first) and (_overlap(runs, frozenset(first)) >= 0.25 or its_runs <= runs)


def _is_explained(measure: Measure, runs: frozenset[Sampled], found: list[_Found]) -> bool:
    causes = (one for one in found if explains(Measure(one.shift.measure, one.shift.tool), measure))
    return any(_overlap(runs, one.runs) >= 0.6 for one in causes)


def _telling(tool: str, marked: Iterable[tuple[Sampled, frozenset[str]]]) -> list[str]:
    """The commonest marks whose runs nearly all called the tool."""
    runs, calling = Counter[str](), Counter[str]()
    for run, marks in marked:
        runs.update(marks)
        calling.update(sorted(marks) if tool in run.tool_names() else ())
    telling = (
        mark for mark, count in calling.most_common() if count >= max(FEWEST_UNITS, _TELLING * runs[mark])
    )
    return list(telling)[:_MOST_CUES]


def _minute(milliseconds: int) -> str:
    return f"{moment(milliseconds):%Y-%m-%d %H:%M}"


def _ending(until_ms: int | None) -> str:
    return "" if until_ms is None else f", until {_minute(until_ms)}"
