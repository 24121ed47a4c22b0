"""One project of `serve`: its receiver, and the loops that work off what that leaves behind."""

import logging
import os
import secrets
import time
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, nullcontext
from functools import partial

from ..access import audit
from ..access.roles import DEFAULT_PROJECT
from ..collector.metrics import Metrics
from ..collector.receiver import Receiver
from ..model.redaction.known_secrets import inherited_secrets
from ..model.values import digest, plain_json
from ..model.wording import counted
from ..project.collectors import COLLECTOR, HEARTBEAT_SECONDS, KEY_MARK, is_alive, other_key_warning
from ..project.deletion import expire
from ..project.project import Project
from ..store.records import StoredDocument
from .activity import Activity
from .agent_metrics import AgentMetrics
from .builders import Builders
from .loop import Loop
from .watching import watching_steps

_RETENTION_SECONDS = 3600
_SHORTEST_OWN_KEY = 16  # A shorter one could be a word in the traffic of agents that never saw it.
_OF_THE_MACHINE = {
    "store",
    "index_prefix",
    "opensearch",
    "collector",
    "web",
}  # Collectors may differ in these.

_log = logging.getLogger("spanjudge.serve")


class Served:
    """Making one does not touch the store. It raises BadInput for faulty settings."""

    def __init__(self, project: Project, builders: Builders) -> None:
        self.project, self.name = project, project.settings.project
        # An agent that was started beside it inherits the same keys, and may export its spans here.
        project.redactor.mask({key for key in inherited_secrets(os.environ) if len(key) >= _SHORTEST_OWN_KEY})
        self._live_scoring = _live_scoring(project)
        is_home = self.name == DEFAULT_PROJECT
        self.receiver = Receiver(project.intake, project.settings.limits)
        self.metrics = Metrics(
            self.receiver,
            project.store,
            partial(builders.stalled, self.name),
            AgentMetrics(project.store),
            with_process=is_home,
        )
        self.activity = Activity(lambda: sum(self.receiver.accepted.values()), may_doze=not is_home)
        self._watching = watching_steps(project, self.receiver, builders)
        self._heartbeat = StoredDocument(COLLECTOR, secrets.token_hex(8), {})
        self._is_published = False

    def publish(self) -> None:
        """Once, when the store first answers."""
        if not self._is_published:
            self.project.stored_settings.publish("collector")
            self._is_published = True

    def start(self, loops: ExitStack) -> None:
        def add(name: str, step: Callable[[], float], doze: Callable[[], None] | None = None) -> None:
            loops.enter_context(
                Loop(name if self.name == DEFAULT_PROJECT else f"{name} of {self.name}", step, doze)
            )

        add("heartbeat", self._beat)
        add("retention", self._retain)
        for name, step in {"spool": self._drain, **self._watching}.items():
            add(name, step, self.activity.doze)
        loops.callback(self.activity.stay_awake)
        loops.enter_context(self._live_scoring)

    def finish(self) -> None:
        self.project.store.delete_document(self._heartbeat.kind, self._heartbeat.id)
        self.project.assemble()

    def _drain(self) -> float:
        self.project.intake.drain()
        return 1.0

    def _beat(self) -> float:
        project, heartbeat = self.project, self._heartbeat
        self.publish()
        if not heartbeat.time_ns:
            _audit_settings(project)
            if warning := other_key_warning(project):
                _log.warning("%s", warning)
        heartbeat.time_ns, heartbeat.body = time.time_ns(), {KEY_MARK: project.redactor.key_mark}
        project.store.put_document(heartbeat)
        return HEARTBEAT_SECONDS

    def _retain(self) -> float:
        project, store = self.project, self.project.store
        if deleted := expire(project):
            _log.info("retention deleted %d runs", deleted)
            audit.record(store, "runs.expire", counted(deleted, "run"), who="retention")
        project.intake.forget_deleted()  # What the store refused is never drained.
        for old in store.find_documents(COLLECTOR):
            if not is_alive(old):
                store.delete_document(old.kind, old.id)
        return min(_RETENTION_SECONDS, max(1.0, (project.settings.retention.days or 1) * 86_400 / 10))


def _audit_settings(project: Project) -> None:
    """Names the sections that differ from those of the last start. Values may be secrets."""
    sections = project.settings.model_dump(exclude=_OF_THE_MACHINE, exclude_defaults=True)
    now = {name: digest(plain_json(section))[:8] for name, section in sections.items()}
    stored = project.store.get_document("meta", "served-settings")
    before = stored.body if stored else {}
    if changed := sorted(name for name in {*now, *before} if now.get(name) != before.get(name)):
        audit.record(project.store, "settings.change", ", ".join(changed), who=audit.local_user("serve"))
        project.store.put_document(StoredDocument("meta", "served-settings", now))


def _live_scoring(project: Project) -> AbstractContextManager[None]:
    """The live scoring that the settings ask for, if any.

    Raises BadInput for a faulty rule. Without rules, no evaluator is even imported.
    """
    if not project.settings.live:
        return nullcontext()
    from ..scoring.live.service import LiveScoring

    return LiveScoring(project)
