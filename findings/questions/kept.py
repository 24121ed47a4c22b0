"""Questions that are kept. Each one's hits are a finding."""

import time
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from pydantic import BaseModel

from ...access import audit
from ...model.errors import BadInput
from ...model.run import Run
from ...model.values import digest
from ...model.wording import brief
from ...project.findings import has_finding
from ...project.project import Project
from ...project.topics import HIT
from ...store.base import Store
from ...store.queues import FINDINGS, READERS
from ...store.records import StoredDocument
from ..catalog import finding_id_of
from ..symptoms import Symptom

if TYPE_CHECKING:
    from .reader import Reading

_KIND = "question"


class KeptQuestion(BaseModel):
    id: str
    question: str
    where: str | None
    daily_budget_usd: float | None  # None for a model without a price, which reads a fixed number of runs.
    since_ns: int
    finding: str

    @property
    def queue(self) -> str:
        return f"question-{self.id}"


def kept_questions(store: Store) -> list[KeptQuestion]:
    return [KeptQuestion.model_validate(one.body) for one in store.find_documents(_KIND)]


def keep_question(
    project: Project, question: str, where: str | None, daily_usd: float | None
) -> KeptQuestion:
    """Keeping it again only changes its budget."""
    question_id, store = digest([question, where or ""])[:10], project.store
    if project.redactor.value([question, where]) != [question, where]:
        raise BadInput("the question or its query holds something that is redacted, so it cannot be kept")
    earlier = store.get_document(_KIND, question_id)
    kept = KeptQuestion(
        id=question_id,
        question=question,
        where=where or None,
        daily_budget_usd=daily_usd,
        since_ns=earlier.body["since_ns"] if earlier else time.time_ns(),
        finding=finding_id_of(_symptom(question_id, question)),
    )
    store.put_document(StoredDocument(_KIND, kept.id, kept.model_dump(), [], kept.since_ns))
    audit.record(store, "question.keep", kept.id)
    return kept


def drop_question(project: Project, question_id: str) -> KeptQuestion:
    """By its id, or the start of it. Its hits and its finding go too."""
    store = project.store
    found = [one for one in kept_questions(store) if question_id and one.id.startswith(question_id)]
    if len(found) != 1:
        count = "more than one" if found else "no"
        raise BadInput(f"{count} kept question {question_id!r}; `spanjudge questions list` shows them")
    (kept,) = found
    store.delete_document(_KIND, kept.id)
    store.change_document(*READERS, lambda readers: {q: one for q, one in readers.items() if q != kept.queue})
    while markers := store.pending(2**63 - 1, 5000, queue=kept.queue):
        store.clear(markers, kept.queue)
    store.delete_documents(HIT, [one for one in store.document_ids(HIT) if one.startswith(kept.id)])
    store.mark(list(store.run_ids(has_finding(kept.finding))), FINDINGS)
    audit.record(store, "question.drop", kept.id)
    return kept


def note_hits(store: Store, question_id: str, readings: Sequence["Reading"]) -> None:
    """A hit is erased with any run that the model saw."""
    hits = {one.hit.id: (one.hit, one.quoted) for one in readings if one.hit}
    if hits:
        store.put_derived(
            [
                StoredDocument(HIT, f"{question_id}-{id_}", hit.model_dump(), runs)
                for id_, (hit, runs) in hits.items()
            ]
        )
        store.mark(hits.keys(), FINDINGS)


def hit_symptoms(
    store: Store, questions: Sequence[KeptQuestion], runs: Sequence[Run]
) -> Iterator[tuple[str, Symptom]]:
    steps = {run.id: len(run.steps) for run in runs}
    for kept in questions:
        for hit in (one.body for one in store.get_documents(HIT, [f"{kept.id}-{id_}" for id_ in steps])):
            step = hit["step"] if hit["step"] is not None and hit["step"] < steps[hit["id"]] else None
            said = f"“{hit['quote']}” {hit['reason']}"
            yield hit["id"], _symptom(kept.id, kept.question)._replace(step=step, said=said)


def _symptom(question_id: str, question: str) -> Symptom:
    return Symptom("question", (question_id,), brief(question, 200), "", None, harm=0.7)
