"""The stored record of one re-evaluation, or of one day of a live rule."""

import secrets
from datetime import UTC, datetime, timedelta
from typing import Literal

from pydantic import Field

from ...model.errors import BadInput
from ...model.values import Text, Time, to_nanos
from ...store.base import Store
from ...store.records import Document
from .tally import Tally

KIND = "job"
_SILENCE = timedelta(minutes=2)

# `stopped` is by its budget. `lost` is never stored: it is a running job that has gone silent.
State = Literal["running", "done", "stopped", "interrupted", "failed", "lost"]


def now() -> datetime:
    return datetime.now(UTC)


class Job(Tally):
    id: str = Field(default_factory=lambda: secrets.token_hex(6))
    rule: str | None = None
    state: State = "running"
    cause: Text | None = None  # Why it failed.
    started_at: Time = Field(default_factory=now)
    updated_at: Time = Field(default_factory=now)
    evaluators: dict[str, str]  # Each name, with its fingerprint.
    where: Text | None = None
    sample: float = 1.0
    shard: str | None = None
    max_cost_usd: float | None = None
    matched: int = 0

    def save(self, store: Store) -> None:
        self.updated_at = now()
        store.put_document(
            Document(KIND, self.id, self.model_dump(mode="json"), [], to_nanos(self.started_at))
        )


def list_jobs(store: Store, limit: int) -> list[Job]:
    """Newest first."""
    return [_as_it_stands(document) for document in store.find_documents(KIND, limit=limit)]


def get_job(store: Store, job_id: str) -> Job:
    """By its id, or the start of it."""
    if document := store.get_document(KIND, job_id):
        return _as_it_stands(document)
    found = [job for job in list_jobs(store, 10_000) if job_id and job.id.startswith(job_id)]
    if not found:
        raise BadInput(f"no job {job_id!r} in {store.name}; `spanjudge jobs list` shows them")
    if len(found) > 1:
        raise BadInput(f"more than one job starts with {job_id!r}: give more of the id")
    return found[0]


def _as_it_stands(document: Document) -> Job:
    job = Job.model_validate(document.body)
    if job.state == "running" and job.rule:
        job.state = "running" if job.started_at.date() == now().date() else "done"
    elif job.state == "running" and now() - job.updated_at > _SILENCE:
        job.state = "lost"
    return job
