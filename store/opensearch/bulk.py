"""The `_bulk` API, which answers 200 whatever became of each item."""

import time
from collections.abc import Sequence
from enum import Enum, auto
from typing import Any, NamedTuple

import msgspec
from tenacity import Retrying, retry_if_result, stop_after_attempt, wait_exponential

from ...model.batches import batches_by_size
from ...model.errors import Unreachable
from ..records import Version
from .cluster import Answered, Cluster, Json, reason, zones_demanded

_REQUEST_BYTES = 5 * 2**20
_WHILE_DEFERRED = Retrying(
    retry=retry_if_result(bool),
    wait=wait_exponential(multiplier=0.05, exp_base=5),
    stop=stop_after_attempt(3),
    retry_error_callback=lambda state: None,
)
_FILTER = "items.*.status,items.*.error,items.*._seq_no"

# Only these are the document's own fault. A full shard limit is a 400 too, and it passes.
_DOCUMENT_FAULTS = {
    "mapper_parsing_exception",
    "document_parsing_exception",
    "strict_dynamic_mapping_exception",
    "illegal_argument_exception",
}


class Action(NamedTuple):
    target: str
    lines: bytes


class Fate(Enum):
    DONE = auto()
    CONFLICT = auto()
    REFUSED = auto()
    DEFERRED = auto()


class Result(NamedTuple):
    fate: Fate
    cause: str = ""
    sequence: int = 0


def action(verb: str, index: str, document_id: str, source: Json | None = None, **options: Any) -> Action:
    head = {verb: {"_index": index, "_id": document_id, **options}}
    return Action(index, _ENCODER.encode_lines([head] if source is None else [head, source]))


def conditional(
    verb: str, index: str, document_id: str, source: Json | None, version: Version | None
) -> Action:
    if version is None:
        return action("create", index, document_id, source)
    return action(verb, index, document_id, source, if_seq_no=version[0], if_primary_term=version[1])


def version_of(hit: Json) -> Version:
    return hit["_seq_no"], hit["_primary_term"]


_ENCODER = msgspec.json.Encoder()


def send(cluster: Cluster, actions: Sequence[Action], timeout: float | None = None) -> list[Result]:
    """One result for each action. Only the deferred ones are tried again."""
    deadline = None if timeout is None else time.monotonic() + timeout
    results = [Result(Fate.DEFERRED)] * len(actions)

    def send_deferred() -> bool:
        """Gives whether some are still put off."""
        places = [place for place, result in enumerate(results) if result.fate is Fate.DEFERRED]
        parts = batches_by_size((actions[at] for at in places), lambda one: len(one.lines), _REQUEST_BYTES)
        answers = (result for part in parts for result in _request(cluster, part, deadline))
        for place, result in zip(places, answers, strict=True):
            results[place] = result
        return any(result.fate is Fate.DEFERRED for result in results)

    _WHILE_DEFERRED(send_deferred)
    return results


def send_all(
    cluster: Cluster, actions: Sequence[Action], timeout: float | None = None, *, may_refuse: bool = False
) -> list[Result]:
    """Sends the actions, and gives a result for each.

    Raises Unreachable if one is left undone, other than by a conflict.
    """
    results = send(cluster, actions, timeout)
    for result in results:
        if result.fate is Fate.DEFERRED or (result.fate is Fate.REFUSED and not may_refuse):
            raise Unreachable(f"OpenSearch at {cluster.name} did not take a write: {result.cause}")
    return results


def _request(cluster: Cluster, actions: Sequence[Action], deadline: float | None) -> list[Result]:
    body = b"".join([item.lines for item in actions])
    timeout = None if deadline is None else max(0.1, deadline - time.monotonic())
    try:
        answer = cluster.call(
            "POST", "/_bulk", body, {"filter_path": _FILTER}, handled=[413], timeout=timeout
        )
    except Answered:
        if len(actions) == 1:
            return [Result(Fate.REFUSED, f"at {len(body):,} bytes it is larger than OpenSearch takes")]
        half = len(actions) // 2
        return _request(cluster, actions[:half], deadline) + _request(cluster, actions[half:], deadline)
    items = [outcome for item in answer.get("items", ()) for outcome in item.values()]
    if len(items) != len(actions):
        raise Unreachable(f"{cluster.name} does not answer as OpenSearch does")
    missing = {
        sent.target
        for sent, item in zip(actions, items, strict=True)
        if (error := item.get("error"))
        and (error.get("type") == "index_not_found_exception" or zones_demanded(str(error.get("reason"))))
    }
    for index in missing:  # The cluster makes no index by itself.
        cluster.create_index(index)
    return [_result(item) for item in items]


def _result(item: Json) -> Result:
    if "error" not in item:
        return Result(Fate.DONE, "", item.get("_seq_no", 0))
    status, error = item["status"], item["error"]
    if status == 409:
        return Result(Fate.CONFLICT)
    own_fault = status == 400 and error.get("type") in _DOCUMENT_FAULTS
    return Result(Fate.REFUSED if own_fault else Fate.DEFERRED, reason(error))
