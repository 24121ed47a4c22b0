"""`serve`: the receivers, and the loops that work off what they leave behind."""

import logging
import os
import secrets
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress
from functools import cache, partial

from ..collector.metrics import Metrics
from ..collector.receiver import Receiver
from ..collector.server import Endpoints, in_background, receiving
from ..model.errors import SpanjudgeError, Unreachable
from ..model.redaction.known_secrets import inherited_secrets
from ..project.collectors import COLLECTOR, HEARTBEAT_SECONDS, KEY_MARK, is_alive, other_key_warning
from ..project.deletion import expire
from ..project.project import Project
from ..store.records import StoredDocument
from .agent_metrics import AgentMetrics
from .builders import Builders
from .loop import Loop
from .watching import watching_steps

_FIRST_CHECK_SECONDS = 0.7
_RETENTION_SECONDS = 3600
_SHORTEST_OWN_KEY = 16  # A shorter one could be a word in the traffic of agents that never saw it.
_DRAIN_ON_EXIT_SECONDS = 15

_log = logging.getLogger("spanjudge.serve")


@contextmanager
def serving(project: Project) -> Iterator[Endpoints]:
    """Runs the collector and its background work for the length of the block.

    When the block ends, requests under way are answered, and pending work is done if time allows.
    """
    settings, store, intake = project.settings, project.store, project.intake
    settings.collector.check_exposure()
    # An agent that was started beside it inherits the same keys, and may export its spans here.
    project.redactor.mask({key for key in inherited_secrets(os.environ) if len(key) >= _SHORTEST_OWN_KEY})
    live_scoring = _live_scoring(project)
    publish_prices = cache(
        partial(project.stored_settings.publish, "collector")
    )  # Once, when the store first answers.

    def check() -> None:
        store.check()
        publish_prices()

    checked = _in_thread(check)
    token = settings.collector.token
    receiver = Receiver(intake, settings.limits, token.get_secret_value() if token else None)
    builders = Builders(settings, lambda: bool(receiver.in_flight.size))
    watching = watching_steps(project, receiver, builders)
    heartbeat = StoredDocument(COLLECTOR, secrets.token_hex(8), {})

    def drain() -> float:
        intake.drain()
        return 1.0

    def beat() -> float:
        publish_prices()
        if not heartbeat.time_ns and (warning := other_key_warning(project)):
            _log.warning("%s", warning)
        heartbeat.time_ns, heartbeat.body = time.time_ns(), {KEY_MARK: project.redactor.key_mark}
        store.put_document(heartbeat)
        return HEARTBEAT_SECONDS

    def retain() -> float:
        if deleted := expire(project):
            _log.info("retention deleted %d runs", deleted)
        intake.forget_deleted()  # What the store refused is never drained.
        for old in store.find_documents(heartbeat.kind):
            if not is_alive(old):
                store.delete_document(old.kind, old.id)
        return min(_RETENTION_SECONDS, max(1.0, (settings.retention.days or 1) * 86_400 / 10))

    def finish() -> None:
        store.delete_document(heartbeat.kind, heartbeat.id)
        project.assemble()

    metrics = Metrics(receiver, store, builders.stalled, AgentMetrics(store))
    receivers = receiving(receiver, settings.collector, metrics)
    with ExitStack() as loops, in_background(receivers) as endpoints:
        try:
            checked.result(_FIRST_CHECK_SECONDS)
        except (Unreachable, TimeoutError):
            intake.doubt_store()
        loops.callback(builders.stop)
        for name, step in (
            ("builders", builders.step),
            ("spool", drain),
            ("heartbeat", beat),
            ("retention", retain),
            *watching.items(),
        ):
            loops.enter_context(Loop(name, step))
        loops.enter_context(live_scoring)
        yield endpoints
    with suppress(TimeoutError, SpanjudgeError):
        _in_thread(finish).result(_DRAIN_ON_EXIT_SECONDS)
        return
    _log.warning("stopped with work pending; it is on disk, and the next start does it")


def _live_scoring(project: Project) -> AbstractContextManager[None]:
    """The live scoring that the settings ask for, if any.

    Raises BadInput for a faulty rule. Without rules, no evaluator is even imported.
    """
    if not project.settings.live:
        return nullcontext()
    from ..scoring.live.service import LiveScoring

    return LiveScoring(project)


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
