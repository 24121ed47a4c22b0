"""The projects, their keys and their people: one document in the default project's store."""

import hashlib
import hmac
import re
import secrets
from collections.abc import Callable, Collection
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from ..model.errors import BadInput
from ..model.validation import choices
from ..model.values import Time
from ..store.base import Store
from .roles import DEFAULT_PROJECT, RANKS, Caller, KeyRole, PersonRole, Role

KEY_START = "sjk_"
KEY_SUFFIX = " (key)"  # Ends a key's name in labels, so that no key passes for a person.
GROUP = "group:"

_PLACE = ("access", "register")
_PROJECT_NAME = re.compile(r"[a-z0-9]+(?:[_-][a-z0-9]+)*")
_LONGEST_PROJECT_NAME, _LONGEST_KEY_NAME, _LONGEST_MEMBER = 40, 60, 250
_MOST_OF_A_PROJECT = 500  # Every collector reads the whole register often.


class Key(BaseModel):
    id: str
    project: str
    role: KeyRole
    name: str
    created_at: Time
    expires_at: Time | None = None


class Member(BaseModel):
    who: str = Field(description="An e-mail address, or `group:NAME`.")
    project: str
    role: PersonRole


class Register(BaseModel):
    projects: list[str] = [DEFAULT_PROJECT]
    keys: dict[str, Key] = {}  # By id.
    hashes: dict[str, str] = {}  # By the key's id.
    members: list[Member] = []
    has_had_keys: bool = False  # Revoking the last key must not open the server to all.

    def check_project(self, name: str) -> None:
        if name not in self.projects:
            raise BadInput(f"there is no project {name!r}; {choices(name, self.projects)}")

    def caller_with(self, secret: str, now: datetime) -> Caller | None:
        """None unless it is a key that holds."""
        key = self.keys.get(secret.removeprefix(KEY_START).partition("_")[0])
        if not key or not hmac.compare_digest(hashed(secret), self.hashes[key.id]):
            return None
        if key.expires_at and key.expires_at <= now:
            return None
        return Caller(key.name + KEY_SUFFIX, "key", {key.project: key.role}, key.id)

    def roles_of(self, email: str | None, groups: Collection[str]) -> dict[str, Role]:
        """The highest in each project."""
        names = {email, *(GROUP + group for group in groups)}
        ranked = sorted(self.members, key=lambda member: RANKS.index(member.role))
        return {member.project: member.role for member in ranked if member.who in names}

    def add_project(self, name: str) -> None:
        if checked_project_name(name) in self.projects:
            raise BadInput(f"there is a project {name!r} already")
        self.projects.append(name)

    def add_key(self, key: Key, secret: str) -> None:
        self._check_room(key.project, self.keys.values(), "keys")
        self.keys[key.id], self.hashes[key.id], self.has_had_keys = key, hashed(secret), True

    def remove_key(self, key_id: str) -> None:
        self.keys.pop(key_id, None)
        self.hashes.pop(key_id, None)

    def put_member(self, member: Member) -> None:
        self.members = self._without(member.project, member.who)
        self._check_room(member.project, self.members, "people and groups")
        self.members.append(member)

    def remove_member(self, project: str, who: str) -> None:
        if len(left := self._without(project, who)) == len(self.members):
            raise BadInput(f"{who!r} has no role in the project {project}")
        self.members = left

    def _without(self, project: str, who: str) -> list[Member]:
        return [member for member in self.members if (member.project, member.who) != (project, who)]

    def _check_room(self, project: str, present: Collection[Key | Member], noun: str) -> None:
        self.check_project(project)
        if sum(one.project == project for one in present) >= _MOST_OF_A_PROJECT:
            raise BadInput(f"the project {project} has {_MOST_OF_A_PROJECT} {noun}; remove some first")


def read_register(home: Store) -> Register:
    stored = home.get_document(*_PLACE)
    return Register.model_validate(stored.body if stored else {})


def change_register(home: Store, change: Callable[[Register], None]) -> None:
    def changed(body: dict[str, Any]) -> dict[str, Any]:
        change(register := Register.model_validate(body))
        return register.model_dump(mode="json")

    home.change_document(*_PLACE, changed)


def new_key(
    project: str, role: KeyRole, name: str | None, now: datetime, expires_at: datetime | None
) -> tuple[Key, str]:
    """The key's record, and its secret."""
    key_id = secrets.token_hex(6)
    name = f"{role}-{key_id}" if name is None else " ".join(name.split())
    if not (0 < len(name) <= _LONGEST_KEY_NAME and name.isprintable()):
        raise BadInput(f"a key's name must be 1 to {_LONGEST_KEY_NAME} printable characters")
    if expires_at and expires_at <= now:
        raise BadInput(f"the key would have expired already, at {expires_at:%Y-%m-%d %H:%M:%S} UTC")
    key = Key(id=key_id, project=project, role=role, name=name, created_at=now, expires_at=expires_at)
    return key, f"{KEY_START}{key_id}_{secrets.token_hex(24)}"


def hashed(secret: str) -> str:
    """Keys and sessions are long and random, so a fast hash is enough."""
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()


def checked_project_name(name: str) -> str:
    if len(name) > _LONGEST_PROJECT_NAME or not _PROJECT_NAME.fullmatch(name):
        raise BadInput(
            f"{name[:100]!r} is no name for a project: use at most {_LONGEST_PROJECT_NAME} small letters and "
            "digits, with single '-' or '_' between them"
        )
    return name


def checked_member_name(who: str) -> str:
    who = who.strip()
    if len(who) <= _LONGEST_MEMBER and who.isprintable():
        if who.startswith(GROUP):
            if group := who.removeprefix(GROUP).strip():
                return GROUP + group
        elif address := email_address(who):
            return address
    raise BadInput(f"{who[:100]!r} is neither an e-mail address nor like `group:support`")


def email_address(text: str) -> str | None:
    """In small letters. Only ASCII is folded: the Kelvin sign must not become somebody else's `k`."""
    is_address = text.isprintable() and re.fullmatch(r"[^@\s:]+@[^@\s]+", text)
    return text.encode().lower().decode() if is_address else None
