"""Free text that says the same as other free text gets a finding of its own.

A text waits in the finding of its score, criterion or category until another is like it.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from ..model.run import Run
from ..model.values import digest
from ..model.wording import brief
from ..project.findings import Kind, Wording, has_finding, put_wording, read_wordings
from ..store.base import Store
from .catalog import Catalog
from .meaning import Embedder, Vector
from .symptoms import Symptom, symptoms

ALIKE = 0.55  # The cosine from which two texts count as saying the same.

_MOST_IN_SCOPE, _MOST_WAITING, _MOST_SCOPES, _SEEDS = 30, 300, 100, 8

Scope = tuple[Kind, tuple[str, ...]]


class _Text(NamedTuple):
    run_id: str
    said: str
    vector: Vector


class MeaningGroups:
    def __init__(self, store: Store, catalog: Catalog, embedder: Embedder) -> None:
        self._store, self._catalog, self._embedder = store, catalog, embedder
        self._centres: defaultdict[Scope, dict[str, Vector]] = defaultdict(dict)
        self._waiting: dict[Scope, dict[str, _Text]] = {}

    def load(self) -> None:
        self._centres.clear()
        records = [record for record in self._catalog.records.values() if not record.keys]
        wordings = read_wordings(self._store, [record.id for record in records])
        for record in records:
            scope, wording = (record.kind, record.scope), wordings.get(record.id)
            if wording and wording.vector and wording.embedding_model == self._embedder.name:
                self._centres[scope][record.id] = self._embedder.unpacked(wording.vector)
            else:  # A run that it was made from has been deleted.
                runs = self._store.find_runs(has_finding(record.id), limit=_SEEDS, steps=True)
                own = [(run, one) for run in runs for one in symptoms(run) if _scope(one) == scope]
                if texts := self._embedded(own):
                    self._word(record.id, scope, texts)

    def place(self, found: Sequence[tuple[Run, Symptom]]) -> dict[tuple[str, Symptom], str]:
        """The finding of each text that is like others, by its run's id and its symptom."""
        found = [(run, one) for run, one in found if one.is_free_text and one.said]
        texts = self._embedded(found)
        unplaced: defaultdict[Scope, list[_Text]] = defaultdict(list)
        headings = {_scope(one): one.heading for _, one in found}
        for (run, one), text in zip(found, texts, strict=True):
            if not self._nearest(_scope(one), text, run):
                unplaced[_scope(one)].append(text)
        for scope, new in unplaced.items():
            self._gather(scope, headings[scope], new)
        return {
            (run.id, one): nearest
            for (run, one), text in zip(found, texts, strict=True)
            if (nearest := self._nearest(_scope(one), text, run))
        }

    def _embedded(self, found: Sequence[tuple[Run, Symptom]]) -> list[_Text]:
        vectors = self._embedder.vectors([one.said for _, one in found])
        return [_Text(run.id, one.said, vectors[one.said]) for run, one in found]

    def _nearest(self, scope: Scope, text: _Text, run: Run) -> str | None:
        """A run stays in a finding that still fits it."""
        fits = [
            (finding_id in run.findings, likeness, finding_id)
            for finding_id, centre in self._centres[scope].items()
            if (likeness := centre @ text.vector) >= ALIKE
        ]
        return max(fits)[2] if fits else None

    def _gather(self, scope: Scope, heading: str, new: list[_Text]) -> None:
        """Makes findings of the texts that are alike, the largest first."""
        waiting = self._waiting.pop(scope, {}) | {text.run_id: text for text in new}
        while len(self._centres[scope]) < _MOST_IN_SCOPE and self._catalog.has_room(scope[0]):
            texts = list(waiting.values())
            alike = [texts[place] for place in self._embedder.densest([t.vector for t in texts], ALIKE)]
            if len(alike) < 2:
                break
            kept = self._store.stored_builds([text.run_id for text in alike[:_SEEDS]])
            if len(seeds := [text for text in alike if text.run_id in kept]) >= 2:
                seed = digest([scope, seeds[0].run_id, seeds[0].said])
                made = self._catalog.add(seed, scope[0], heading, scope=scope[1], is_free_text=True)
                self._word(made, scope, seeds)
                self._catalog.owed_runs |= {text.run_id for text in alike} - {text.run_id for text in new}
            for text in alike:
                del waiting[text.run_id]
        self._waiting[scope] = dict(list(waiting.items())[-_MOST_WAITING:])
        if len(self._waiting) > _MOST_SCOPES:
            del self._waiting[next(iter(self._waiting))]

    def _word(self, finding_id: str, scope: Scope, texts: list[_Text]) -> None:
        centre = self._centres[scope][finding_id] = self._embedder.centre([text.vector for text in texts])
        typical = max(texts, key=lambda text: centre @ text.vector)
        wording = Wording(
            title=f"“{brief(typical.said)}”",
            run_ids=[text.run_id for text in texts],
            vector=self._embedder.packed(centre),
            embedding_model=self._embedder.name,
        )
        put_wording(self._store, finding_id, wording)


def _scope(symptom: Symptom) -> Scope:
    return symptom.kind, symptom.scope
