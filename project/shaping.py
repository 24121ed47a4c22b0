"""Prices and attributes are kept in the store, so that a run is the same whoever builds it.

Settings without `prices` change nothing. Otherwise `serve` and `runs rebuild` replace the stored prices, and
other commands state those of the models which the collector has none for.
"""

import logging
from typing import Any, Literal

from ..enrich.settings import EnrichSettings
from ..store.base import Store
from .settings import Settings

Role = Literal["collector", "rebuild", "other"]

_PLACE = ("meta", "prices")

_log = logging.getLogger("spanjudge.assembly")


class Shaping:
    def __init__(self, store: Store, settings: Settings) -> None:
        self._store, self._settings = store, settings
        self._is_published = False

    def read(self) -> EnrichSettings:
        """As the store has them now. The first call publishes this process's own."""
        if not self._is_published:
            self.publish("other")
        listed = [key for key, kind in self._store.charted_attributes().items() if kind != "text"]
        return EnrichSettings(prices=self._stored_prices(), attributes=listed)

    def publish(self, role: Role) -> None:
        self._store.charted_attributes()
        if "prices" in self._settings.model_fields_set:
            own = {model: price.model_dump() for model, price in self._settings.prices.items()}
            kept = self._store.change_document(*_PLACE, lambda stored: _with_prices(stored, own, role))
            if overruled := [
                model for model in own if kept["collector"].get(model, own[model]) != own[model]
            ]:
                _log.warning(
                    "the store keeps the collector's price for %s; to change it, start `serve` or run "
                    "`spanjudge runs rebuild` with these settings",
                    ", ".join(overruled),
                )
        elif role == "rebuild" and (models := ", ".join(self._stored_prices())):
            _log.info("using the store's prices for %s; `prices: {}` in the settings removes them", models)
        self._is_published = True

    def _stored_prices(self) -> dict[str, Any]:
        stored = document.body if (document := self._store.get_document(*_PLACE)) else {}
        return {**stored.get("others", {}), **stored.get("collector", {})}


def _with_prices(stored: dict[str, Any], own: dict[str, Any], role: Role) -> dict[str, Any]:
    collector, others = stored.get("collector", {}), stored.get("others", {})
    if role == "collector":
        collector = own
    elif role == "rebuild":
        collector, others = own if collector else {}, own
    else:
        others = own
    return {"collector": collector, "others": {k: price for k, price in others.items() if k not in collector}}
