"""The projects of one server, and changes to their keys and people. Each change goes into the audit log."""

import heapq
import threading
from datetime import UTC, datetime
from typing import Self

from ..access import audit
from ..access.register import (
    Key,
    Member,
    Register,
    change_register,
    checked_member_name,
    new_key,
    read_register,
)
from ..access.roles import DEFAULT_PROJECT, KeyRole, PersonRole
from ..model.errors import BadInput
from ..store.base import Store
from ..store.opening import open_store
from ..store.query_values import period
from .project import Project
from .settings import place_of


class Projects:
    """`home` is the default project, whose store holds the register. Safe to share between threads."""

    def __init__(self, home: Project) -> None:
        self.home = home
        self._stores: dict[str, Store] = {}
        self._opening = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        for store in self._stores.values():
            store.close()

    def register(self) -> Register:
        return read_register(self.home.store)

    def is_locked(self) -> bool:
        """Once there is a key or a provider, nothing is anonymous."""
        return bool(self.home.settings.sign_in) or self.register().has_had_keys

    def store_of(self, name: str) -> Store:
        """Without reading the project's settings, so that a fault in them stops no revocation."""
        if name == DEFAULT_PROJECT:
            return self.home.store
        with self._opening:
            if name not in self._stores:
                self._stores[name] = open_store(place_of(self.home.settings, name).for_store())
            return self._stores[name]

    def create(self, name: str) -> None:
        self.register().add_project(name)  # A refused name must leave no store behind.
        self.store_of(name).check()
        change_register(self.home.store, lambda register: register.add_project(name))
        audit.record(self.store_of(name), "project.create", name)

    def create_key(
        self, project: str, role: KeyRole, name: str | None = None, expires: str | None = None
    ) -> tuple[Key, str]:
        """`expires` is a time as in a query, such as `now+90d`. Gives the key's record and its secret."""
        try:
            expiry = datetime.fromtimestamp(period(expires, "expires")[0] / 1000, UTC) if expires else None
        except (ValueError, OverflowError):
            raise BadInput(f"expires: {expires!r} is too far away") from None
        key, secret = new_key(project, role, name, self.home.clock.now(), expiry)
        change_register(self.home.store, lambda register: register.add_key(key, secret))
        audit.record(self.store_of(project), "key.create", _described(key))
        return key, secret

    def keys(self, project: str | None) -> list[Key]:
        return [key for key in self._checked(project).keys.values() if project in (None, key.project)]

    def revoke_key(self, key_id: str, project: str | None) -> Key:
        if not (key := next((key for key in self.keys(project) if key.id == key_id), None)):
            raise BadInput("there is no key with this id")  # It is not quoted, in case it is the key itself.
        change_register(self.home.store, lambda register: register.remove_key(key_id))
        audit.record(self.store_of(key.project), "key.revoke", _described(key))
        return key

    def members(self, project: str | None) -> list[Member]:
        return [member for member in self._checked(project).members if project in (None, member.project)]

    def grant(self, project: str, who: str, role: PersonRole) -> Member:
        member = Member(who=checked_member_name(who), project=project, role=role)
        change_register(self.home.store, lambda register: register.put_member(member))
        audit.record(self.store_of(project), "role.grant", f"{member.who} as {role}")
        return member

    def withdraw(self, project: str, who: str) -> None:
        who = checked_member_name(who)
        change_register(self.home.store, lambda register: register.remove_member(project, who))
        audit.record(self.store_of(project), "role.remove", who)

    def audit_log(self, project: str | None, limit: int) -> list[audit.Entry]:
        """Newest first. With no project: of them all, and of the server."""
        names = self._checked(project).projects
        found = [] if project else audit.entries(self.home.store, None, limit)
        for name in [project] if project else names:
            found += audit.entries(self.store_of(name), name, limit)
        return heapq.nlargest(limit, found, key=lambda entry: entry.time)

    def _checked(self, project: str | None) -> Register:
        register = self.register()
        register.check_project(project or DEFAULT_PROJECT)
        return register


def _described(key: Key) -> str:
    return f"{key.id} ({key.role}, {key.name})"
