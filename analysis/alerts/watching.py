"""Fires each alert once, and reports its recovery.

What is firing, and what is still to be sent, is kept in the store. So it survives a restart, and whichever
collector holds the lease goes on with it. A message is repeated only after a kill just as it was sent.
"""

import logging
from datetime import datetime, timedelta
from typing import Literal
from urllib.parse import urlencode

from pydantic import BaseModel, Field

from ...collector.listening import url_of
from ...model.values import digest
from ...project.findings import read_records, read_wordings
from ...project.lease import Lease
from ...project.project import Project
from ..findings.views import title_of
from .delivery import deliver, inert, service_name
from .readings import Reading, fresh_findings, read
from .rules import AlertRule, load_rules

_KIND, _WHOLE_RULE = "alert", ""
_MOST_UNSENT, _MOST_AT_ONCE, _LONGEST_PAUSE_SECONDS = 100, 5, 300

_log = logging.getLogger("spanjudge.alerts")


class _Message(BaseModel):
    """It holds no text of a run. A finding's title is looked up when it is sent."""

    is_recovery: bool
    text: str
    where: str
    at: datetime
    finding: str | None = None
    owed_to: list[str]  # Hashes of addresses.


class _Retry(BaseModel):
    failures: int
    not_before: datetime


class _State(BaseModel):
    watched_since: datetime
    firing: dict[str, datetime] = Field(default_factory=dict)  # By finding, or else one for the whole rule.
    near_since: datetime | None = None
    unsent: list[_Message] = Field(default_factory=list)
    retries: dict[str, _Retry] = Field(default_factory=dict)


class AlertStatus(BaseModel):
    name: str
    when: str
    state: Literal["firing", "ok", "too_few_runs"]
    since: datetime | None  # When it fired.
    now: str
    where: str
    unsent: int


class Delivery(BaseModel):
    alert: str
    service: str
    delivered: bool


class Watcher:
    """Making one reads the rules."""

    def __init__(self, project: Project) -> None:
        self._project, self._store, self.rules = project, project.store, load_rules(project)
        self._lease = Lease(project.store, "alerts", seconds=60)

    def check(self) -> None:
        """One round, unless another collector is at it."""
        with self._lease.if_free() as is_held:
            for rule in self.rules if is_held else ():
                state = self._state(rule)
                if rule.when == "finding":
                    self._follow_findings(rule, state)
                else:
                    self._follow(rule, state)
                if not self._lease.take():
                    return
                self._save(rule, state)
                self._send(rule, state)

    def statuses(self) -> list[AlertStatus]:
        """`state` is what `serve` last found, and `now` what the runs say at this moment."""
        found = []
        for rule in self.rules:
            state, now = self._state(rule), self._project.clock.now()
            if rule.when == "finding":
                reading = Reading("good", ", ".join(state.firing) or "no finding is new", rule.where or "")
            else:
                reading = read(self._store, rule, now)
            found.append(
                AlertStatus(
                    name=rule.name,
                    when=rule.when,
                    state="firing"
                    if state.firing
                    else "too_few_runs"
                    if reading.level == "too_few_runs"
                    else "ok",
                    since=min(state.firing.values(), default=None),
                    now=reading.text,
                    where=reading.where,
                    unsent=len(state.unsent),
                )
            )
        return found

    def test(self, rule: AlertRule) -> list[Delivery]:
        body = f"This is a test of the alert {rule.name}.\n{self._link('/runs', rule.where)}"
        return [
            Delivery(
                alert=rule.name,
                service=service_name(url),
                delivered=deliver(url, f"Test: {rule.name}", body, "info"),
            )
            for url in _addresses(rule).values()
        ]

    def _follow(self, rule: AlertRule, state: _State) -> None:
        now, window = self._project.clock.now(), timedelta(milliseconds=rule.window_ms)
        reading = read(self._store, rule, now)
        state.near_since = (state.near_since or now) if reading.level == "near" else None
        if not state.firing:
            # A new rule has not yet listened for long enough to call it silence.
            if reading.level == "bad" and (rule.when != "silence" or now - state.watched_since >= window):
                self._announce(rule, state, _WHOLE_RULE, reading)
        elif reading.level == "good" or (state.near_since and now - state.near_since >= window):
            self._announce(rule, state, _WHOLE_RULE, reading, is_recovery=True)

    def _follow_findings(self, rule: AlertRule, state: _State) -> None:
        records = read_records(self._store)
        for finding_id, since in list(state.firing.items()):
            if not (record := records.get(finding_id)) or (record.reopened and record.reopened.at > since):
                del state.firing[finding_id]
            elif record.state != "open":
                reading = Reading("good", f"it is now {record.state}", rule.where or "")
                self._announce(rule, state, finding_id, reading, is_recovery=True)
        fresh = fresh_findings(self._store, rule, records, self._project.clock.now())
        new = [(record, reading) for record, reading in fresh if record.id not in state.firing]
        for record, reading in new[:_MOST_AT_ONCE]:
            self._announce(rule, state, record.id, reading)
        if rest := new[_MOST_AT_ONCE:]:
            more = Reading("bad", f"{len(rest):,} more findings are new or back", rule.where or "")
            self._announce(rule, state, _WHOLE_RULE, more)
            state.firing |= dict.fromkeys((record.id for record, _ in rest), state.firing.pop(_WHOLE_RULE))

    def _announce(
        self, rule: AlertRule, state: _State, key: str, reading: Reading, *, is_recovery: bool = False
    ) -> None:
        now = self._project.clock.now()
        if is_recovery:
            state.firing.pop(key, None)
        else:
            state.firing[key] = now
        message = _Message(
            is_recovery=is_recovery,
            text=reading.text,
            where=reading.where,
            at=now,
            finding=key or None,
            owed_to=list(_addresses(rule)),
        )
        state.unsent = [*state.unsent, message][-_MOST_UNSENT:]

    def _send(self, rule: AlertRule, state: _State) -> None:
        """Each address gets its messages in order, and one that is down holds up no other."""
        addresses = _addresses(rule)
        for key, url in addresses.items():
            for message in [one for one in state.unsent if key in one.owed_to]:
                now, retry = self._project.clock.now(), state.retries.get(key)
                if (retry and now < retry.not_before) or not self._lease.take():
                    break
                if deliver(
                    url, *self._worded(rule, message), "success" if message.is_recovery else "failure"
                ):
                    message.owed_to.remove(key)
                    state.retries.pop(key, None)
                else:
                    failures = retry.failures + 1 if retry else 1
                    pause = min(2 ** min(failures, 10), _LONGEST_PAUSE_SECONDS)
                    state.retries[key] = _Retry(failures=failures, not_before=now + timedelta(seconds=pause))
                    _log.warning(
                        "the alert %s did not reach %s; trying again in %d s",
                        rule.name,
                        service_name(url),
                        pause,
                    )
                state.unsent = [one for one in state.unsent if addresses.keys() & one.owed_to]
                self._save(rule, state)

    def _worded(self, rule: AlertRule, message: _Message) -> tuple[str, str]:
        title = f"{'Recovered' if message.is_recovery else 'Firing'}: {rule.name}"
        text, link = (
            message.text,
            self._link("/overview" if rule.when == "finding" else "/runs", message.where),
        )
        if message.finding:
            record = read_records(self._store).get(message.finding)
            wording = read_wordings(self._store, [message.finding]).get(message.finding)
            named = f'"{inert(title_of(record, wording))}"' if record else "its runs were deleted"
            if record and record.reopened and record.reopened.version and not message.is_recovery:
                text += f", with version {inert(record.reopened.version)}"
            text, link = (
                f"finding {message.finding}, {named}: {text}",
                self._link(f"/findings/{message.finding}", rule.where),
            )
        return title, f"At {message.at:%Y-%m-%d %H:%M} UTC, {text}.\n{link}"

    def _link(self, path: str, where: str | None) -> str:
        settings = self._project.settings
        site = settings.web.url or url_of(settings.collector, settings.collector.web_port)
        return site.rstrip("/") + path + (f"?{urlencode({'where': where})}" if where else "")

    def _state(self, rule: AlertRule) -> _State:
        stored = self._store.get_document(_KIND, _place(rule))
        return (
            _State.model_validate(stored.body) if stored else _State(watched_since=self._project.clock.now())
        )

    def _save(self, rule: AlertRule, state: _State) -> None:
        self._store.change_document(_KIND, _place(rule), lambda _: state.model_dump(mode="json"))


def _place(rule: AlertRule) -> str:
    return f"{rule.when}:{rule.name}"


def _addresses(rule: AlertRule) -> dict[str, str]:
    """By their hash, because an address is a secret."""
    return {digest(url)[:12]: url for url in (secret.get_secret_value() for secret in rule.notify)}
