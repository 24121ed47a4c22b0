"""A reader that gathers records until a run is whole."""

from abc import ABC, abstractmethod
from typing import Any

from ...model.evidence import Evidence


class Session(ABC):
    """`add` and `finish` give the runs that have ended, and raise BadInput for what cannot be read."""

    # Whether a record that cannot be read spoils the others.
    is_all_or_nothing = False

    @staticmethod
    @abstractmethod
    def knows(record: dict[str, Any]) -> bool:
        """Whether the record is surely one of this kind of file."""

    def takes(self, record: dict[str, Any]) -> bool:
        """Whether it belongs to the session that is open. Programs keep adding types of record."""
        return isinstance(record.get("type"), str)

    @abstractmethod
    def add(self, record: dict[str, Any]) -> Evidence: ...

    @abstractmethod
    def finish(self) -> Evidence: ...
