"""Background work that goes on whatever goes wrong."""

import logging
import threading
import time
from collections.abc import Callable

from ..model.errors import SpanjudgeError

_log = logging.getLogger("spanjudge.serve")


class Loop:
    """Repeats `step` until the block ends. `step` gives the seconds to rest.

    `doze` may wait for longer, unless the step was in a hurry to go on.
    """

    def __init__(self, name: str, step: Callable[[], float], doze: Callable[[], None] | None = None) -> None:
        self._name, self._step, self._doze = name, step, doze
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
            if self._doze and rest >= 1 and not self._stop.is_set():
                began = time.monotonic()
                self._doze()
                rest = max(0.0, rest - (time.monotonic() - began))
