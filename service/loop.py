"""Background work that goes on whatever goes wrong."""

import logging
import threading
from collections.abc import Callable

from ..model.errors import SpanjudgeError

_log = logging.getLogger("spanjudge.serve")


class Loop:
    """Repeats `step` until the block ends. `step` gives the seconds to rest."""

    def __init__(self, name: str, step: Callable[[], float]) -> None:
        self._name, self._step = name, step
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name=f"spanjudge-{name}", daemon=True)

    def __enter__(self) -> None:
        self._thread.start()

    def __exit__(self, *exception: object) -> None:
        self._stop.set()
        self._thread.join(2)  # What it leaves half done is still marked.

    def _run(self) -> None:
        rest, last_problem = 0.0, None
        while not self._stop.wait(rest):
            try:
                rest, last_problem = self._step(), None
            except Exception as error:
                if str(error) != last_problem:
                    _log.warning(
                        "%s waits: %s", self._name, error, exc_info=not isinstance(error, SpanjudgeError)
                    )
                rest, last_problem = 2.0, str(error)
