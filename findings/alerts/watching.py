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
from ...project.findings import FindingRecord, has_runs, read_records
from ...project.project import Project
from ...store.lease import Lease
from .delivery import Tone, deliver, deliver_test, service_name
from .new_findings import described, fresh_findings
from .readings import Reading, read, rule_query
from .rules import AlertRule, built_in_rules, load_rules
from .stopped_scoring import ScoringWatch, scoring_of

_KIND, _WHOLE_RULE = "alert", ""
_MOST_UNSENT, _MOST_AT_ONCE, _LONGEST_PAUSE_SECONDS = 100, 5, 300

_log = logging.getLogger("spanjudge.alerts")


class _Message(BaseModel):
    """It holds no value from a run."""

    is_recovery: bool
    text: str
    where: str
    at: datetime
    finding: str | None = None
    score: str | None = None  # Whose scoring has stopped.
    owed_to: list[str]  # Hashes of addresses.


class _Retry(BaseModel):
    failures: int
    not_before: datetime


class _State(BaseModel):
    watched_since: datetime
    firing: dict[str, datetime] = Field(default_factory=dict)  # By finding or score, or else for the rule.
    summed_up: list[str] = Field(default_factory=list)  # The firing findings that share one message.
    near_since: datetime | None = None
    unsent: list[_Message] = Field(default_factory=list)
    retries: dict[str, _Retry] = Field(default_factory=dict)


class AlertStatus(BaseModel):
    name: str
    when: str
    state: Literal["firing", "ok", "too_few_runs", "not_scored"]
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
        self._all_rules = [*self.rules, *built_in_rules(self.rules)]
        self._lease = Lease(project.store, "alerts", seconds=60)

    def check(self) -> None:
        """One round, unless another collector is at it."""
        with self._lease.if_free() as is_held:
            for rule in self._all_rules if is_held else ():
                state = self._state(rule)
                if rule.when == "finding":
                    self._follow_findings(rule, state)
                elif rule.when == "scoring":
                    self._follow_scoring(rule, state)
                else:
                    self._follow(rule, state)
                if not self._lease.take():
                    return
                self._save(rule, state)
                self._send(rule, state)

    def statuses(self) -> list[AlertStatus]:
        """`state` is what `serve` last found, and `now` what the runs say at this moment.

        The built-in rule is listed only while it has something to say.
        """
        return [
            status
            for rule in self._all_rules
            if (status := self._status(rule)).state != "ok" or status.unsent or rule in self.rules
        ]

    def test(self, rule: AlertRule) -> list[Delivery]:
        body = f"This is a test of the alert {rule.name}.\n{self._link('/runs', rule.where)}"
        return [
            Delivery(
                alert=rule.name,
                service=service_name(url),
                delivered=deliver_test(url, f"Test: {rule.name}", body),
            )
            for url in _addresses(rule).values()
        ]

    def _status(self, rule: AlertRule) -> AlertStatus:
        state, query, blinding = self._state(rule), rule_query(self._store, rule), None
        if rule.when == "finding":
            reading = Reading("good", ", ".join(state.firing) or "no finding is new", query)
        elif rule.when == "scoring":
            stops = ScoringWatch(self._project, rule, self.rules).stopped().values()
            reading = Reading(
                "good", "; ".join(stop.text for stop in stops) or "no scores are failing", query
            )
        else:
            reading = read(self._store, rule, self._project.clock.now())
        if rule.when == "pass_rate" and reading.level == "too_few_runs":
            scoring = next(one for one in self._all_rules if one.when == "scoring")
            blinding = ScoringWatch(self._project, scoring, self.rules).blinding(rule)
        status = AlertStatus(
            name=rule.name,
            when=rule.when,
            state="firing" if state.firing else "ok",
            since=min(state.firing.values(), default=None),
            now=(blinding or reading).text,
            where=(blinding or reading).where,
            unsent=len(state.unsent),
        )
        if not state.firing and reading.level == "too_few_runs":
            status.state = "not_scored" if blinding else "too_few_runs"
        return status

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

    def _follow_scoring(self, rule: AlertRule, state: _State) -> None:
        watch = ScoringWatch(self._project, rule, self.rules)
        stopped = watch.stopped()
        for name, since in list(state.firing.items()):
            if name not in stopped and (not watch.is_watched(name) or watch.has_resumed(name, since)):
                text = f"{scoring_of(name)} {'works again' if watch.is_watched(name) else 'is in no rule'}"
                reading = Reading("good", text, rule_query(self._store, rule))
                self._announce(rule, state, name, reading, is_recovery=True)
        for name, reading in stopped.items():
            if name not in state.firing:
                self._announce(rule, state, name, reading)

    def _follow_findings(self, rule: AlertRule, state: _State) -> None:
        records, now = read_records(self._store), self._project.clock.now()
        query, had_summed_up = rule_query(self._store, rule), bool(state.summed_up)
        for finding_id, since in list(state.firing.items()):
            record = records.get(finding_id)
            is_back = record and record.reopened and record.reopened.at > since
            if not (ending := self._ending(record)) and not is_back:
                continue
            del state.firing[finding_id]
            if finding_id in state.summed_up:
                state.summed_up.remove(finding_id)
            elif ending:
                reading = Reading("good", f"finding {finding_id} {ending}", query)
                self._announce(rule, state, finding_id, reading, is_recovery=True)
        if had_summed_up and not state.summed_up:
            reading = Reading("good", "none of the findings that shared a message is left", query)
            self._announce(rule, state, _WHOLE_RULE, reading, is_recovery=True)
        quiet = (record for record in records.values() if record.id not in state.firing)
        new = list(fresh_findings(self._store, rule, quiet, now))
        for record, reading in new[:_MOST_AT_ONCE]:
            text = f"finding {record.id} ({described(self._store, rule, record)}): {reading.text}"
            self._announce(rule, state, record.id, reading._replace(text=text))
        if rest := [record.id for record, _ in new[_MOST_AT_ONCE:]]:
            more = Reading("bad", f"{len(rest):,} more findings are new or back", query)
            self._announce(rule, state, _WHOLE_RULE, more)
            state.firing |= dict.fromkeys(rest, state.firing.pop(_WHOLE_RULE))
            state.summed_up += rest

    def _ending(self, record: FindingRecord | None) -> str | None:
        """Why a finding needs no more attention, if it does not."""
        if record and record.state != "open":
            return f"is now {record.state}"
        if not record or (record.former_runs and not has_runs(self._store, record)):
            return "has no runs of its own left"
        return None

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
            finding=key if key and rule.when == "finding" else None,
            score=key if rule.when == "scoring" else None,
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
                tone: Tone = "success" if message.is_recovery else "failure"
                if deliver(url, *self._worded(rule, message), tone, _incident(rule, state, message)):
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
        page = f"/findings/{message.finding}" if message.finding else "/overview"
        link = self._link(page if rule.when == "finding" else "/runs", message.where)
        return title, f"At {message.at:%Y-%m-%d %H:%M} UTC, {message.text}.\n{link}"

    def _link(self, path: str, where: str | None) -> str:
        settings = self._project.settings
        site = settings.web.url or url_of(settings.collector, settings.collector.web_port)
        query = {"where": where, "project": settings.project if settings.server is not settings else None}
        given = urlencode({name: value for name, value in query.items() if value})
        return site.rstrip("/") + path + (f"?{given}" if given else "")

    def _state(self, rule: AlertRule) -> _State:
        stored = self._store.get_document(_KIND, _place(rule))
        return (
            _State.model_validate(stored.body) if stored else _State(watched_since=self._project.clock.now())
        )

    def _save(self, rule: AlertRule, state: _State) -> None:
        self._store.change_document(_KIND, _place(rule), lambda _: state.model_dump(mode="json"))


def _place(rule: AlertRule) -> str:
    return f"{rule.when}:{rule.name}"


def _incident(rule: AlertRule, state: _State, message: _Message) -> str:
    """The same for every collector. `watched_since` tells it from a rule of that name in another store."""
    subject = [_place(rule), state.watched_since.isoformat(), message.finding or message.score]
    return f"spanjudge-{digest(subject)[:32]}"


def _addresses(rule: AlertRule) -> dict[str, str]:
    """By their hash, because an address is a secret."""
    return {digest(url)[:12]: url for url in (secret.get_secret_value() for secret in rule.notify)}
