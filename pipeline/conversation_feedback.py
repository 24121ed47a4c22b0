"""Feedback that names a conversation waits under a trace id of its own, and then moves to the latest turn.

Both the feedback and the conversation's runs look for each other once their builds are written. So whichever
comes second finds the first.
"""

from collections.abc import Sequence

from ..model.capture import ABOUT_CONVERSATION, Capture
from ..model.evidence import Evidence
from ..model.run import Run
from ..model.values import digest, to_nanos
from ..store.base import Store
from ..store.conditions import AllOf, Equals, Range
from ..store.fields import KEYWORD_LENGTH, RUN_FIELDS
from ..store.records import Build

_KEY = "feedback:"


def waiting_keys(evidence: Evidence) -> list[str]:
    """The join keys of a trace that is only such feedback."""
    if len(evidence) != len(evidence.captures):
        return []
    waiting = [
        one for one in evidence.captures if any(ABOUT_CONVERSATION in s.details for s in one.scores.values())
    ]
    return sorted({_key(capture.conversation_id) for capture in waiting if capture.conversation_id})


def deliver_feedback(store: Store, written: Sequence[Build]) -> set[str]:
    """Gives the runs that got some, which must be built again."""
    keys = {key for build in written for key in build.join_keys if key.startswith(_KEY)}
    is_feedback = bool(keys)  # That refreshes after its own write, so runs need not.
    keys |= {_key(build.run.conversation_id) for build in written if build.run and build.run.conversation_id}
    if not (waiting := [build.id for build in store.builds_with(keys, refresh=is_feedback)] if keys else []):
        return set()
    store.refresh_runs()
    moved, delivered = Evidence(), set()
    for trace_id, evidence in store.read_evidence(waiting).items():
        if evidence.captures and (turn := _latest_turn(store, evidence.captures[0])):
            moved.captures += [
                Capture(trace_id=turn.id, origin="api", scores=one.scores) for one in evidence.captures
            ]
            moved.received_ns = max(moved.received_ns, evidence.received_ns)
            delivered.add(trace_id)
    if not moved or (left := store.write(moved)).refused or left.deferred:
        return set()
    store.delete_traces(delivered)
    return moved.trace_ids()


def _latest_turn(store: Store, feedback: Capture) -> Run | None:
    """Of those that had begun when it was given. If clocks disagree and none had, the latest of all."""
    same = Equals(RUN_FIELDS["conversation_id"], (feedback.conversation_id or "")[:KEYWORD_LENGTH])
    given_ns = max(
        (to_nanos(score.scored_at) for score in feedback.scores.values() if score.scored_at), default=0
    )
    begun = AllOf((same, Range(RUN_FIELDS["time"], (("lte", given_ns // 10**6),))))
    return next(store.find_runs(begun, limit=1), None) or next(store.find_runs(same, limit=1), None)


def _key(conversation_id: str) -> str:
    return _KEY + digest(conversation_id)
