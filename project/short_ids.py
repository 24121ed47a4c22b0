"""A record that a person names by the start of its id."""

from collections.abc import Collection
from typing import TypeVar

from ..model.errors import BadInput
from ..store.base import Store

Found = TypeVar("Found")


def only_match(found: Collection[Found], noun: str, given: str, store: Store, listing: str = "list") -> Found:
    """Raises BadInput unless just one was found. `listing` is the command of that noun which shows all."""
    if not found:
        raise BadInput(f"no {noun} {given!r} in {store.name}; `spanjudge {noun}s {listing}` shows them")
    if len(found) > 1:
        raise BadInput(f"more than one {noun} starts with {given!r}: give more of the id")
    return next(iter(found))
