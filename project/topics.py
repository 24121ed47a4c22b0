"""Topics as they are stored. Which runs a topic has is kept on the runs."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from ..store.base import Store
from ..store.conditions import Condition, Equals, Exists
from ..store.fields import RUN_FIELDS
from ..store.records import StoredDocument
from .short_ids import only_match

TOPIC_FIELD = RUN_FIELDS["topic"]
# Kinds of documents that go with their runs.
MEANING, VECTOR, HIT = "topic-meaning", "request-vector", "question-hit"

_RECORD, _MOST = "topic", 10_000


class News(BaseModel):
    """That a topic appeared, or grew fast, at that time."""

    kind: Literal["new", "growing"]
    since_ms: int


class TopicRecord(BaseModel):
    """It holds no word of any run, so it can stay until the last of them is deleted."""

    id: str
    created_at: datetime
    name: str | None = None  # A person's.
    merged_into: str | None = None
    news: News | None = None
    seeds: list[str] = Field(default_factory=list)  # The runs that its meaning came from.


class Meaning(BaseModel):
    """What a topic takes from particular runs. It is deleted with any of them, and then made again."""

    centre: str
    model: str
    title: str
    run_ids: list[str]  # The most typical first.
    by_model: bool = False  # Whether the judge's model was asked for the title.
    is_restored: bool = False


def has_topic(topic_id: str) -> Condition:
    return Equals(TOPIC_FIELD, topic_id)


def read_topics(store: Store) -> dict[str, TopicRecord]:
    found = store.find_documents(_RECORD, limit=_MOST)
    return {one.id: TopicRecord.model_validate(one.body) for one in sorted(found, key=lambda one: one.id)}


def read_meanings(store: Store, records: Mapping[str, TopicRecord]) -> dict[str, Meaning]:
    found = store.get_documents(MEANING, records) if records else []
    return {one.id: Meaning.model_validate(one.body) for one in sorted(found, key=lambda one: one.id)}


def topic_titles(store: Store) -> dict[str, str]:
    meanings = read_meanings(store, records := read_topics(store))
    return {
        id_: record.name or (meanings[id_].title if id_ in meanings else f"topic {id_}")
        for id_, record in records.items()
    }


def standing_for(records: Mapping[str, TopicRecord], topic_id: str) -> str:
    """The topic that it was merged into, or else itself."""
    for _ in records:
        if (target := records[topic_id].merged_into) is None or target not in records:
            break
        topic_id = target
    return topic_id


def find_topic(store: Store, topic_id: str) -> TopicRecord:
    """By its id, or the start of it. The id of a merged topic leads to the one that took it in."""
    records, wanted = read_topics(store), topic_id.strip().lower().removeprefix("topic:")
    found = {standing_for(records, known) for known in records if wanted and known.startswith(wanted)}
    return records[only_match(found, "topic", topic_id, store)]


def add_topic(store: Store, record: TopicRecord) -> None:
    store.put_document(StoredDocument(_RECORD, record.id, record.model_dump(mode="json")))


def change_topic(store: Store, topic_id: str, **fields: Any) -> None:
    """Nobody else's change is lost, and a topic that was deleted stays so."""

    def changed(body: dict[str, Any]) -> dict[str, Any]:
        return body and TopicRecord.model_validate(body | fields).model_dump(mode="json")

    store.change_document(_RECORD, topic_id, changed)


def put_meaning(store: Store, topic_id: str, meaning: Meaning) -> None:
    store.put_derived([StoredDocument(MEANING, topic_id, meaning.model_dump(), meaning.run_ids)])


def forget_empty_topics(store: Store) -> None:
    """Those whose runs were all deleted, with the names that people gave them."""
    if records := read_topics(store):
        store.refresh_runs()
        used = {group.key[0] for group in store.groups(Exists(TOPIC_FIELD), [TOPIC_FIELD], ())}
        meant = read_meanings(store, records)
        empty = [id_ for id_ in records if id_ not in meant and standing_for(records, id_) not in used]
        store.delete_documents(_RECORD, empty)
