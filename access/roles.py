"""Who is calling, and what each role may do."""

from dataclasses import dataclass
from typing import Literal, get_args

DEFAULT_PROJECT = "default"

PersonRole = Literal["viewer", "reviewer", "editor", "admin"]
KeyRole = Literal["ingest", "viewer", "reviewer", "editor", "admin"]
# The operator runs the server and may define code. No project can grant that role.
Role = Literal[KeyRole, "operator"]

RANKS: tuple[Role, ...] = (*get_args(PersonRole), "operator")  # Each includes those before it.


def includes(held: Role, needed: Role) -> bool:
    """`ingest` stands apart: it reads nothing, and no other role sends."""
    return held == needed or (held in RANKS and needed in RANKS and RANKS.index(held) > RANKS.index(needed))


@dataclass(frozen=True)
class Caller:
    who: str
    kind: Literal["person", "key", "token", "anonymous"]
    roles: dict[str, Role]  # By project.
    key_id: str | None = None

    @property
    def is_named(self) -> bool:
        """A token is shared, so it proves nobody's name."""
        return self.kind in ("person", "key")

    @property
    def is_operator(self) -> bool:
        """The operator has that role in every project."""
        return "operator" in self.roles.values()

    @property
    def in_audit_log(self) -> str:
        """Two keys may have one name."""
        return f"{self.who} {self.key_id}" if self.key_id else self.who
