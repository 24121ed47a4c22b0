"""The stored record of one launch of a suite."""

import time
from typing import Any, Literal

from pydantic import BaseModel, Field

from ..store.base import Store
from ..store.records import Document

KIND = "experiment"


class Launch(BaseModel):
    """It says what was meant to run, so that what is missing can be counted. Runs hold the cases."""

    id: str
    name: str
    state: Literal["running", "interrupted", "done"] = "running"
    started_ns: int = Field(default_factory=time.time_ns)
    agents: list[str]  # The names that the runs have.
    cases: dict[str, str]  # Each id, with a hash of the case.
    trials: int
    evaluators: dict[str, str]  # Each name, with its fingerprint.
    choice: dict[str, Any]  # The agents and models that were asked for.
    suite: dict[str, Any]  # Its agents, judge and evaluators as written, without secrets.

    def save(self, store: Store) -> None:
        store.put_document(
            Document(KIND, self.id, self.model_dump(mode="json"), [self.name], self.started_ns)
        )


def find_launch(store: Store, name_or_id: str) -> Launch | None:
    """A name means its latest launch."""
    found = store.find_documents(KIND, tag=name_or_id, limit=1)
    document = found[0] if found else store.get_document(KIND, name_or_id)
    return Launch.model_validate(document.body) if document else None


def latest_names(store: Store) -> list[str]:
    """The names of the experiments that were launched, newest first."""
    return list(dict.fromkeys(tag for document in store.find_documents(KIND) for tag in document.tags))
