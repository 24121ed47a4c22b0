"""Gives complete runs their signals, each read with its conversation."""

import logging
from collections.abc import Iterator, Sequence

from ..model.annotation import SIGNAL, Annotation
from ..model.redaction.redactor import Redactor
from ..signals.detection import signals_in
from ..signals.talk import Talk, talk_as_prompted, talk_of
from ..store.base import Store
from ..store.conversations import neighbours
from ..store.records import Build

_log = logging.getLogger("spanjudge.signals")


def add_signals(store: Store, redactor: Redactor, builds: Sequence[Build]) -> set[str]:
    """Gives the stored runs that must be built again, because a turn before them has only now come.

    A model's prompt usually holds the conversation. The stored turns are read only where it does not.
    """
    runs = [build.run for build in builds if build.run]
    alone = [build.run for build in builds if build.run and not build.prompted.history]
    around, overtaken = neighbours(store, alone, unstored=runs), set[str]()
    for build in builds:
        if not (run := build.run):
            continue
        if build.prompted.history:
            talk = talk_as_prompted(run, build.prompted)
        else:
            turns = around[run.id]
            talk = talk_of(run, turns.earlier)
            talk.prompted = build.prompted
            if not turns.is_stored:
                later = enumerate(turns.later)
                overtaken |= {t.id for at, t in later if not t.turns_before and (at == 0 or t.signals)}
        run.annotations += map(redactor.record, _annotations(talk))
    return overtaken - {run.id for run in runs}


def _annotations(talk: Talk) -> Iterator[Annotation]:
    try:
        found = signals_in(talk)
    except Exception as error:  # The run must still be stored, and the message may quote it.
        _log.warning("the signals of the run %s raised %s", talk.run.id, type(error).__name__)
        return
    for one in found:
        steps = [step for step in (one.step, one.against) if step is not None]
        value = {"detail": one.detail, "subject": one.subject}
        yield Annotation(kind=SIGNAL, name=one.name, value=value, steps=steps)
