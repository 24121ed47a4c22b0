"""One module for each annotator, with a function `annotate(run)` that gives or yields `Annotation`s.

It is a pure function of a complete run. Each is found by itself, and runs before the run is written.
"""

import logging
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from importlib import import_module

from ...model.annotation import Annotation
from ...model.run import Run

Annotator = Callable[[Run], Iterable[Annotation]]

_log = logging.getLogger("spanjudge.annotators")


def find_annotators() -> dict[str, Annotator]:
    found = {}
    for module in pkgutil.iter_modules(__path__):
        try:
            found[module.name] = import_module(f"{__name__}.{module.name}").annotate
        except Exception:
            _log.exception("the annotator %s cannot be loaded", module.name)
    return found


def annotations_of(run: Run, annotators: Mapping[str, Annotator]) -> list[Annotation]:
    """An annotator that raises adds nothing. They read a copy, so that none can change the run."""
    found: list[Annotation] = []
    copy = None
    for name, annotate in annotators.items():
        copy = copy or run.model_copy(deep=True)
        try:
            found += [Annotation.model_validate(dict(one)) for one in annotate(copy)]
        except Exception as error:  # Its message may quote the run.
            _log.warning("the annotator %s raised %s on the run %s", name, type(error).__name__, run.id)
            copy = None
    return found
