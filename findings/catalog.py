"""Which finding a symptom belongs to. Only the holder of the grouping lease uses this."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from itertools import chain
from typing import Any

from ..model.run import Run
from ..model.values import digest
from ..project.findings import (
    FINDING_FIELD,
    SILENT,
    FindingRecord,
    Kind,
    Reopening,
    add_record,
    change_record,
    delete_record,
    read_records,
    was_ignored,
)
from ..project.project import Project
from ..store.conditions import PRODUCTION, AllOf, Exists, is_production
from .symptoms import Symptom
from .templates import BLANK, is_generic

# Of each kind. Past the first number, only what recurs gets a finding of its own.
FREELY, AT_MOST, RECURRING = 100, 300, 3
# So many messages that differ in one and the same word show that word to be a name.
FAMILY = 8

_MOST_WAITING, _ID_LENGTH = 10_000, 10
_OTHERS: dict[Kind, str] = {
    "crash": "other crashes",
    "tool_error": "other tool errors",
    "score": "other failed scores",
    "feedback": "other bad feedback",
    "diagnosis": "other diagnoses",
    "signal": "other signals",
    "habit": "other broken habits",
    "shift": "other shifts",
    "topic": "other new or growing topics",
    "question": "hits of other questions",
}


class Catalog:
    """Each change is stored at once, so a run never names a finding that is not there."""

    def __init__(self, project: Project) -> None:
        self._store, self._clock = project.store, project.clock
        self.records: dict[str, FindingRecord] = {}
        self.owed_runs: set[str] = set()  # They were grouped before a finding that fits them was made.
        self.owed_looks: set[str] = set()  # Catch-all findings, whose latest runs show what is recurring.
        self._looked_at: set[str] = set()
        self._ids: dict[str, str] = {}
        self._kinds: Counter[str] = Counter()
        self._in_production: set[str] | None = None  # Read when a kind is crowded.
        self._made_for_production: set[str] = set()  # Their runs may not be written yet.
        self._waiting: dict[str, set[str]] = {}

    def load(self) -> None:
        self.records = read_records(self._store)
        self._ids = {key: record.id for record in self.records.values() for key in record.keys}
        self._kinds = Counter(record.kind for record in self.records.values())
        self._in_production = None

    def place(self, symptom: Symptom, run: Run) -> str:
        """The id of its finding, which is made if need be."""
        forms = symptom.template or ()
        keys = _own_keys(symptom)
        if known := next(
            (self._ids[key] for key in chain(keys, _family_keys(symptom)) if key in self._ids), None
        ):
            self._generalise(self.records[known], symptom, keys[0])
            return known
        if not self._admits(symptom.kind, keys[-1], run):
            key = digest([symptom.kind])
            others = self._ids.get(key) or self.add(key, symptom.kind, _OTHERS[symptom.kind], keys=[key])
            self.look_once_at(others)
            return others
        made = self.add(
            keys[-1],
            symptom.kind,
            _title(symptom, forms[0].text if forms else ""),
            scope=symptom.scope,
            keys=keys,
            words=forms[1].words if forms else (),
            is_free_text=symptom.is_free_text,
            harm=symptom.harm,
        )
        if is_production(run):
            self._made_for_production.add(made)
        return self._merge_family(self.records[made], symptom)

    def has_room(self, kind: Kind) -> bool:
        return self._kinds[kind] < AT_MOST

    def look_once_at(self, finding_id: str) -> None:
        """What waits in a catch-all finding is known only to the process that has seen it."""
        self.owed_looks |= {finding_id} - self._looked_at
        self._looked_at.add(finding_id)

    def add(self, seed: str, kind: Kind, title: str, **more: Any) -> str:
        record = FindingRecord(
            id=seed[:_ID_LENGTH], kind=kind, title=title, created_at=self._clock.now(), **more
        )
        if kind in SILENT and was_ignored(self._store, record.id):
            record.state = "ignored"
        add_record(self._store, record)
        self.records[record.id] = record
        self._ids |= dict.fromkeys(record.keys, record.id)
        self._kinds[kind] += 1
        return record.id

    def change(self, finding_id: str, **fields: Any) -> None:
        self.records[finding_id] = change_record(self._store, finding_id, lambda _: fields)

    def note_joining(self, finding_id: str, started: datetime, version: str | None) -> None:
        """A run that started after the finding was resolved reopens it."""

        def reopen(record: FindingRecord) -> dict[str, Any]:
            if record.state == "resolved" and record.resolved_at and started > record.resolved_at:
                return {"state": "open", "reopened": Reopening(at=self._clock.now(), version=version)}
            return {}

        if finding_id in self.records and reopen(self.records[finding_id]):
            self.records[finding_id] = change_record(self._store, finding_id, reopen)

    def _admits(self, kind: Kind, key: str, run: Run) -> bool:
        taken = self._kinds[kind]
        if taken >= FREELY and is_production(run):
            taken = self._taken_by_production(kind)
        if taken < FREELY:
            return True
        runs = self._waiting.pop(key, set()) | {run.id}
        if len(runs) >= RECURRING and taken < AT_MOST:
            self.owed_runs |= runs - {run.id}
            return True
        if len(runs) < RECURRING:
            self._waiting[key] = runs
        if len(self._waiting) > _MOST_WAITING:
            del self._waiting[next(iter(self._waiting))]
        return False

    def _taken_by_production(self, kind: Kind) -> int:
        """So that the findings of launches cannot crowd out a new problem in production."""
        if self._in_production is None:
            groups = self._store.groups(AllOf((PRODUCTION, Exists(FINDING_FIELD))), [FINDING_FIELD], ())
            self._in_production = {group.key[0] for group in groups}
        own = self.records.keys() & (self._in_production | self._made_for_production)
        return sum(self.records[finding_id].kind == kind for finding_id in own)

    def _generalise(self, record: FindingRecord, symptom: Symptom, exact_key: str) -> None:
        """A title keeps a name only while every run has it."""
        if symptom.template and not record.is_general and exact_key != record.keys[0]:
            title = _title(symptom, symptom.template.loose.text)
            self.change(record.id, title=title, is_general=True, is_owed_regrouping=True)

    def _merge_family(self, new: FindingRecord, symptom: Symptom) -> str:
        """Joins the open findings that differ from the new one in one word, if they are enough."""
        alike = [
            record
            for record in self.records.values()
            if (record.kind, record.scope, len(record.words)) == (new.kind, new.scope, len(new.words))
            if record.state == "open" and not record.merged
        ]
        if len(alike) < FAMILY or not symptom.template:
            return new.id
        families: defaultdict[tuple[str, ...], dict[str, str]] = defaultdict(dict)
        for record in alike:
            for rest, word in _without_a_word(record.words):
                families[rest][record.id] = word
        for rest, word in _without_a_word(new.words):
            names = [name for name in families[rest].values() if not name.endswith("ed")]  # Not "expired".
            if len(names) >= FAMILY:
                oldest, *others = families[rest]
                # The second key is that of the message when its name is recognised as one.
                keys = [_key(symptom, rest), _key(symptom, tuple(kept for kept in rest if kept != BLANK))]
                others += filter(None, [self._ids.get(keys[1])])
                title = _title(symptom, symptom.template.loose.without(word))
                self.change(
                    oldest,
                    title=title,
                    keys=keys,
                    words=rest,
                    merged=others,
                    is_general=True,
                    is_owed_regrouping=True,
                )
                for other in others:
                    delete_record(self._store, other)
                self.load()
                return oldest
        return new.id


def finding_id_of(symptom: Symptom) -> str:
    """For a symptom that has no template."""
    return _key(symptom, ())[:_ID_LENGTH]


def leads_to(symptom: Symptom, record: FindingRecord) -> bool:
    return any(key in record.keys for key in chain(_own_keys(symptom), _family_keys(symptom)))


def _key(symptom: Symptom, words: tuple[str, ...]) -> str:
    """A signal and a habit can see the same false claim."""
    return digest(["signal" if symptom.kind == "habit" else symptom.kind, symptom.scope, words])


def _own_keys(symptom: Symptom) -> list[str]:
    return [_key(symptom, form.words) for form in symptom.template or ()] or [_key(symptom, ())]


def _family_keys(symptom: Symptom) -> Iterator[str]:
    words = symptom.template.loose.words if symptom.template else ()
    return (_key(symptom, rest) for rest, _ in _without_a_word(words))


def _without_a_word(words: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each word, and the rest with a mark in its place, as long as the rest still says what failed."""
    for place, word in enumerate(words if len(words) > 2 else ()):
        if not is_generic(words[:place] + words[place + 1 :]):
            yield (*words[:place], BLANK, *words[place + 1 :]), word


def _title(symptom: Symptom, message: str) -> str:
    return ": ".join(filter(None, (symptom.heading, message)))
