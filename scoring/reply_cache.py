"""The judge's stored replies. Calls that are under way together share their requests to the store."""

from functools import partial
from typing import Any

from ..project.deletion import REPLY
from ..project.group_commit import GroupCommit
from ..store.base import Store
from ..store.records import StoredDocument


class ReplyCache:
    def __init__(self, store: Store, gather: float) -> None:
        self._reads = GroupCommit(partial(_read, store), gather)
        self._writes = GroupCommit(store.put_derived, gather)

    async def get(self, key: str) -> dict[str, Any] | None:
        found: list[StoredDocument] = []
        await self._reads.add((key, found))
        return found[0].body if found else None

    async def put(self, document: StoredDocument) -> None:
        await self._writes.add(document)


def _read(store: Store, asked: list[tuple[str, list[StoredDocument]]]) -> None:
    documents = {document.id: document for document in store.get_documents(REPLY, {key for key, _ in asked})}
    for key, found in asked:
        if key in documents:
            found.append(documents[key])
