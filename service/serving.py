"""`serve`: the receivers, and the projects that they take evidence for."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import ExitStack, contextmanager, suppress

from ..access.recent import RecentRegister
from ..access.roles import DEFAULT_PROJECT
from ..access.sessions import forget_expired
from ..collector.server import Endpoints, in_background, receiving
from ..model.errors import BadInput, SpanjudgeError, Unreachable
from ..project.project import Project
from ..project.settings import settings_of
from .builders import Builders
from .door import KeyedDoor
from .loop import Loop
from .served import Served

_FIRST_CHECK_SECONDS = 0.7
_DISCOVERY_SECONDS, _RETRY_SECONDS, _SESSIONS_SECONDS = 3.0, 5.0, 3600
_DRAIN_ON_EXIT_SECONDS = 15

_log = logging.getLogger("spanjudge.serve")


@contextmanager
def serving(home: Project) -> Iterator[Endpoints]:
    """Runs the collector and its background work for the length of the block. `home` is the default project.

    When the block ends, requests under way are answered, and pending work is done if time allows.
    """
    register = RecentRegister(home.store, home.intake.spool.folder / "register.json")
    _check_exposure(home, register)
    with ExitStack() as opened:
        projects = _Running(home, register, opened)

        def check() -> None:
            home.store.check()
            projects.served[DEFAULT_PROJECT].publish()

        checked = _in_thread(check)
        door = KeyedDoor(register, projects.served, projects.serve)
        with ExitStack() as work, in_background(receiving(door, home.settings.collector)) as endpoints:
            try:
                checked.result(_FIRST_CHECK_SECONDS)
            except (Unreachable, TimeoutError):
                home.intake.doubt_store()
            work.enter_context(projects.working())
            yield endpoints
        finishing = [_in_thread(one.finish) for one in projects.served.values()]
        done, late = wait(finishing, _DRAIN_ON_EXIT_SECONDS)
        if late or any(one.exception() for one in done):
            _log.warning("stopped with work pending; it is on disk, and the next start does it")


class _Running:
    """Each project is started when the register first names it. A fault in its settings stops no other."""

    def __init__(self, home: Project, register: RecentRegister, opened: ExitStack) -> None:
        self._home, self._register, self._opened = home, register, opened
        self.served: dict[str, Served] = {}
        self._builders = Builders(
            home.settings, lambda: any(one.receiver.in_flight.size for one in list(self.served.values()))
        )
        self.served[DEFAULT_PROJECT] = Served(home, self._builders)
        self._faults: dict[str, tuple[float, str]] = {}  # When a project last failed to start, and why.
        self._starting = threading.Lock()
        self._loops: ExitStack | None = None

    @contextmanager
    def working(self) -> Iterator[None]:
        with ExitStack() as loops:
            loops.callback(self._builders.stop)
            self.served[DEFAULT_PROJECT].start(loops)
            loops.enter_context(Loop("builders", self._build))
            loops.enter_context(Loop("projects", self._discover))
            if self._home.settings.sign_in:
                loops.enter_context(Loop("sessions", self._forget_sessions))
            self._loops = loops
            try:
                yield
            finally:
                with self._starting:
                    self._loops = None

    def serve(self, name: str) -> Served:
        with self._starting:
            if name not in self.served:
                if not self._loops:
                    raise Unreachable("`serve` is starting or stopping")
                self.served[name] = self._started(name, self._loops)
            return self.served[name]

    def _started(self, name: str, loops: ExitStack) -> Served:
        failed_at, fault = self._faults.get(name, (float("-inf"), ""))
        if time.monotonic() - failed_at < _RETRY_SECONDS:
            raise Unreachable(fault)
        try:
            served = Served(Project(settings_of(self._home.settings, name), self._home.clock), self._builders)
        except SpanjudgeError as error:
            if str(error) != fault:
                _log.warning("the project %s is not served: %s", name, error)
            self._faults[name] = (time.monotonic(), str(error))
            raise
        self._opened.enter_context(served.project)
        served.project.intake.doubt_store()  # So its indices are checked, as the default project's are.
        self._builders.add(served.project.settings)
        served.start(loops)
        return served

    def _discover(self) -> float:
        self._register.refresh()
        for name in self._register.known.projects if self._register.known else ():
            with suppress(SpanjudgeError):
                self.serve(name)
        return _DISCOVERY_SECONDS

    def _build(self) -> float:
        return self._builders.step(
            [one.name for one in list(self.served.values()) if one.activity.has_news()]
        )

    def _forget_sessions(self) -> float:
        forget_expired(self._home.store, self._home.clock.now())
        return _SESSIONS_SECONDS


def _check_exposure(home: Project, register: RecentRegister) -> None:
    """Off loopback, a sender needs a token or a key, so a server that has neither could take nothing."""
    collector = home.settings.collector
    if collector.token or collector.takes_anonymous or home.settings.sign_in:
        return
    register.refresh()
    if register.is_current and register.known and not register.known.has_had_keys:
        raise BadInput(
            f"other machines could send to {collector.host}: set SPANJUDGE_TOKEN to a bearer token for them, "
            "make a key with `spanjudge keys create`, or pass --allow-anonymous"
        )


def _in_thread(work: Callable[[], None]) -> Future[None]:
    """Calls a function on a daemon thread.

    Unlike an executor's, this thread does not keep the process alive.
    """
    future: Future[None] = Future()

    def run() -> None:
        try:
            work()
            future.set_result(None)
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return future
