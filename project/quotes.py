"""What scores quote of a run goes with that run."""

from collections.abc import Collection, Iterable, Sequence

from ..evaluators.erasure import may_quote, without_quotes
from ..model.batches import batches
from ..model.run import Run
from ..model.score import ScoreRecord
from ..pipeline.stored_settings import stored_sections
from ..store.base import Store
from ..store.conditions import Exists
from ..store.conversations import later_turns
from ..store.fields import SCORE_VERSIONS
from ..store.records import StoredDocument
from .findings import forget_wordings

_EXAMPLE = "judge-example"
_RUNS_AT_ONCE = 50


def erase_quotes(store: Store, runs: Sequence[Run]) -> None:
    """Cleans every version of the scores that quote one of these runs, as an earlier turn or an example."""
    erased = {run.id for run in runs}
    for ids in batches(list(later_turns(store, runs)), _RUNS_AT_ONCE):
        _clean(store, store.read_scores(ids), erased)
        forget_wordings(store, ids)
    if examples := {found.id for found in store.get_documents(_EXAMPLE, erased)}:
        store.refresh_runs()
        for ids in batches(list(store.run_ids(Exists(SCORE_VERSIONS))), _RUNS_AT_ONCE):
            shown = [
                one for one in store.read_scores(ids) if examples.intersection(one.score.quoted_runs or ())
            ]
            _clean(store, shown, examples)
            if shown:
                forget_wordings(store, {one.run_id for one in shown})


def note_examples(store: Store, run_ids: Collection[str]) -> None:
    """Before a judge sees them. Any run's score may then quote one, so deleting it looks at all scores."""
    if new := set(run_ids) - {found.id for found in store.get_documents(_EXAMPLE, run_ids)}:
        store.put_derived([StoredDocument(_EXAMPLE, run_id, {}, [run_id]) for run_id in new])


def erase_late_quotes(store: Store, records: Sequence[ScoreRecord]) -> None:
    """Cleans scores that have just been stored, if a run that they quote was deleted while they were made."""
    quoting = [record for record in records if record.score.quoted_runs]
    quoted = {run_id for record in quoting for run_id in record.score.quoted_runs or ()}
    if quoted and (erased := quoted - store.stored_builds(quoted)):
        _clean(store, quoting, erased)
        store.scrub()


def _clean(store: Store, records: Iterable[ScoreRecord], erased: Collection[str]) -> None:
    quoting = [record for record in records if may_quote(record.score, erased)]
    runs = {run.id: run for run in store.read_runs({record.run_id for record in quoting})}
    kinds = stored_sections(store).get("scores", {}) if runs else {}
    declared = {name: kind.get("categories") or () for name, kind in kinds.items()}
    cleaned = [
        one.model_copy(update={"score": without_quotes(one.score, run, declared.get(one.name, ()))})
        for one in quoting
        if (run := runs.get(one.run_id))
    ]
    if cleaned:
        store.add_scores(cleaned)
