"""OpenLLMetry's instrumentations of vector stores, which give each hit as an event."""

from typing import Any

from ...model.telemetry import Event
from ..content.chat import read_data
from ..observation import Dialect, Observation

_HITS = ("db.query.result", "db.search.result")
_STORES = ("chromadb", "pinecone", "milvus", "qdrant", "weaviate", "lancedb", "marqo")


def _read(seen: Observation) -> None:
    if hits := [_hit(event) for event in seen.events if event.name in _HITS]:
        seen.kind, seen.output = "retrieval", hits


def _hit(event: Event) -> dict[str, Any]:
    hit = {key.rpartition(".")[2]: value for key, value in event.attributes.items()}
    return hit | {"metadata": read_data(hit.get("metadata") or hit.get("entity"))}


DIALECT = Dialect(marks=frozenset(f"opentelemetry.instrumentation.{store}" for store in _STORES), read=_read)
