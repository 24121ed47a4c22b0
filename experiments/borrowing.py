"""Results for the calls that a case has no recording of: from a suite's stubs, and from stored runs."""

import re
import threading
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ..connectors.replay import Lend, matching
from ..formats.case_editing import update_recordings
from ..formats.case_files import read_cases
from ..model.case import STUB, Case, Origin, RecordedTool
from ..model.errors import BadInput
from ..model.run import Run
from ..model.values import as_text, digest
from ..project.launches import find_launch
from ..project.project import Project
from ..store.base import Store
from ..store.conditions import AllOf, Condition, Equals, production_unless_asked
from ..store.fields import RUN_FIELDS
from .recording import recording_of

_RUNS_SEARCHED = 300
_LENT = "It lent a tool's result."


class _Stored(NamedTuple):
    recording: RecordedTool
    step: int
    user_id: str | None
    time: float


class Lender:
    """Of one launch. What it has read it keeps, so that all agents and trials get the same results."""

    def __init__(self, store: Store | None, stubs: Sequence[RecordedTool] = ()) -> None:
        self._store, self._stubs = store, stubs
        self._lock = threading.Lock()
        self._read: dict[tuple[str | None, ...], list[_Stored]] = {}

    def for_conversation(self, case: Case) -> Lend:
        """A stub answers any number of calls, and a stored call one."""
        used: set[tuple[str | None, int]] = set()

        def lend(name: str, arguments: Any, defaults: dict[str, Any]) -> dict[str, Any] | None:
            stub = next(iter(_answering(self._stubs, name, arguments, defaults)), None)
            if stub is None or self._stubs[stub].arguments is None:
                for stored in self._stored(case, name, arguments, defaults):
                    if (key := (stored.recording.borrowed_from, stored.step)) not in used:
                        used.add(key)
                        return stored.recording.model_dump(mode="json")
            if stub is None:
                return None
            return self._stubs[stub].model_dump(mode="json") | {"arguments": arguments, "borrowed_from": STUB}

        return lend

    def _stored(self, case: Case, name: str, arguments: Any, defaults: dict[str, Any]) -> list[_Stored]:
        """The same calls by the case's own agent, the best first."""
        if not self._store:
            return []
        own = [origin.run for origin in case.origin if origin.reason != _LENT]
        source = next(iter(self._store.read_runs(own[:1])), None) if own else None
        agent, user = (source.agent, source.user_id) if source else (None, None)
        # A word of the arguments finds a call that is not among the newest.
        values = arguments.values() if isinstance(arguments, dict) else [arguments]
        word = max(re.findall(r"[A-Za-z0-9]+", " ".join(map(as_text, values))), key=len, default=None)
        calls = [call for one in {word, None} for call in self._calls(self._store, name, agent, one)]
        same = [calls[at] for at in _answering([one.recording for one in calls], name, arguments, defaults)]
        # The case's own failure has been played. It says nothing of what a second try gives.
        same = [one for one in same if one.recording.error is None or one.recording.borrowed_from not in own]
        if (
            not arguments
            and len({digest(one.recording.result) for one in same if not one.recording.error}) > 1
        ):
            # The result depends on something that the call does not say, such as who asks.
            same = [one for one in same if user and one.user_id == user]
        then = _time(source) if source else max((one.time for one in same), default=0)

        def rank(one: _Stored) -> tuple[Any, ...]:
            failed, lender = one.recording.error is not None, one.recording.borrowed_from
            return failed, one.user_id != user, abs(one.time - then), lender, one.step

        return sorted(same, key=rank)

    def _calls(self, store: Store, name: str, agent: str | None, word: str | None) -> list[_Stored]:
        parts: list[Condition] = [Equals(RUN_FIELDS["tools"], name)]
        parts += [Equals(RUN_FIELDS["agent"], agent)] if agent else []
        parts += [store.parse(f'"{word}"')] if word else []
        with self._lock:
            if (name, agent, word) not in self._read:
                where = production_unless_asked(AllOf(tuple(parts)))
                self._read[name, agent, word] = [
                    _Stored(
                        one.model_copy(update={"borrowed_from": run.id}), call.step, run.user_id, _time(run)
                    )
                    for run in store.find_runs(where, limit=_RUNS_SEARCHED, steps=True)
                    for call in run.tool_calls
                    if call.name == name and call.state in ("done", "failed") and not call.kind
                    if (one := recording_of(run, call))
                ]
            return self._read[name, agent, word]


def _time(run: Run) -> float:
    return run.started_at.timestamp() if run.started_at else 0


def _answering(
    recordings: Sequence[RecordedTool], name: str, arguments: Any, defaults: dict[str, Any]
) -> list[int]:
    stated = {at: {"name": one.name, "arguments": one.arguments} for at, one in enumerate(recordings)}
    return list(matching(stated, name, arguments, defaults))


def with_borrowed(case: Case, borrowed: Sequence[RecordedTool]) -> Case:
    """The lenders join its `origin`, so that erasing a user's runs erases the replays that quote them."""
    if not borrowed:
        return case
    known = {STUB, *(origin.run for origin in case.origin)}
    lenders = dict.fromkeys(one.borrowed_from for one in borrowed if one.borrowed_from not in known)
    origin = [*case.origin, *(Origin(run=run, reason=_LENT) for run in lenders if run)]
    return case.model_copy(
        update={"recorded_tools": [*(case.recorded_tools or ()), *borrowed], "origin": origin}
    )


def keep_borrowed(case: Case, runs: Iterable[Run]) -> Case:
    """The case with what these runs of it borrowed from the store, so that it can be played without one."""

    def call_of(recording: RecordedTool) -> str:
        return digest([recording.name, recording.arguments])

    for run in runs:
        if case.recorded_tools is None or not run.case or run.case.id != case.id:
            continue
        held = Counter(call_of(one) for one in case.recorded_tools if one.borrowed_from)
        lacking = []
        for one in run.case.recorded_tools or ():
            if one.borrowed_from not in (None, STUB):
                held[call_of(one)] -= 1
                lacking += [one] if held[call_of(one)] < 0 else []
        case = with_borrowed(case, lacking)
    return case


def save_borrowed(project: Project, path: Path, experiment: str) -> int:
    """Adds what the experiment's latest launch borrowed to the file's cases. Returns how many recordings."""
    cases = read_cases(path)
    if not (launch := find_launch(project, experiment)):
        raise BadInput(f"no experiment {experiment!r} in {project.store.name}")
    if not launch.cases.keys() & {case.id for case in cases}:
        raise BadInput(f"the experiment {experiment!r} played none of the cases in {path}")
    runs = list(project.store.find_runs(Equals(RUN_FIELDS["experiment_id"], launch.id), steps=True))
    kept = [keep_borrowed(case, runs) for case in cases]
    if kept != cases:
        update_recordings(path, kept)
    after, before = (sum(len(case.recorded_tools or ()) for case in some) for some in (kept, cases))
    return after - before
