"""The settings that shape a run are kept in the store, so that it is the same whoever builds it.

Settings without `prices` change nothing. `serve` and `runs rebuild` replace the stored prices with their own.
Any other command only adds prices for models that the collector has none for. The same holds for `scores`
and `senders`.
"""

import logging
from typing import Any, Literal

from pydantic import BaseModel

from ..enrich.settings import EnrichSettings
from ..store.base import Store

Role = Literal["collector", "rebuild", "other"]

# Each section of the settings that is kept, with what one of its entries is called.
_SECTIONS = {"prices": "price", "scores": "declaration", "senders": "reading"}

_log = logging.getLogger("spanjudge.assembly")


class StoredSettings:
    def __init__(self, store: Store, settings: BaseModel) -> None:
        """`settings` are this process's own."""
        self._store, self._settings = store, settings
        self._is_published = False
        self._role: Role = "other"

    def read(self) -> EnrichSettings:
        """As the store has them now. The first call publishes this process's own."""
        if not self._is_published:
            self.publish(self._role)
        listed = [key for key, kind in self._store.charted_attributes().items() if kind != "text"]
        return EnrichSettings(attributes=listed, **stored_sections(self._store))

    def leave_to_collector(self) -> None:
        """For a builder of `serve`. It publishes as its collector does, before its first build."""
        self._role = "collector"

    def publish(self, role: Role) -> None:
        self._store.charted_attributes()
        for section, entry in _SECTIONS.items():
            if section in self._settings.model_fields_set:
                self._publish(section, role)
            elif role == "rebuild" and (names := ", ".join(stored_sections(self._store).get(section, ()))):
                _log.info(
                    "using the store's %ss for %s; `%s: {}` in the settings removes them",
                    entry,
                    names,
                    section,
                )
        self._is_published = True

    def _publish(self, section: str, role: Role) -> None:
        own = self._settings.model_dump(mode="json", include={section})[section]
        kept = self._store.change_document("meta", section, lambda stored: _with_own(stored, own, role))
        if overruled := [name for name in own if kept["collector"].get(name, own[name]) != own[name]]:
            _log.warning(
                "the store keeps the collector's %s for %s; to change it, start `serve` or run "
                "`spanjudge runs rebuild` with these settings",
                _SECTIONS[section],
                ", ".join(overruled),
            )


def stored_sections(store: Store) -> dict[str, Any]:
    documents = store.get_documents("meta", _SECTIONS)
    return {one.id: {**one.body.get("others", {}), **one.body.get("collector", {})} for one in documents}


def _with_own(stored: dict[str, Any], own: dict[str, Any], role: Role) -> dict[str, Any]:
    collector, others = stored.get("collector", {}), stored.get("others", {})
    if role == "collector":
        collector = own
    elif role == "rebuild":
        collector, others = own if collector else {}, own
    else:
        others = own
    return {"collector": collector, "others": {k: entry for k, entry in others.items() if k not in collector}}
