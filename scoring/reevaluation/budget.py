"""A limit on what judges cost, which any number of processes share.

A process draws money from the stored record before it calls, and gives back what it did not spend. So
what a killed process had drawn counts as spent.
"""

import asyncio
from dataclasses import dataclass
from typing import Any

from ...model.errors import BadInput
from ...model.usage import Usage
from ...store.base import Store

KIND = "budget"
_SHARE_DRAWN = 0.02  # Of what is left, so that most calls need no word with the store.
_ROUNDING = 1e-12


def known_cost(estimate: Usage) -> float:
    """The estimate in US dollars. Raises BadInput for a model that has no price."""
    if estimate.cost_usd is None:
        raise BadInput("a budget needs the price of the judge's model: add it to `prices` in the settings")
    return estimate.cost_usd


@dataclass(frozen=True)
class Hold:
    estimate: float
    dollars: float


class Budget:
    """Sets money aside before each call, and settles it afterwards.

    Estimates can be low. If a call has cost twice its estimate, later calls set twice theirs aside. To learn
    this cheaply, calls begin one at a time, and no more are under way than have ended.
    """

    def __init__(self, store: Store, name: str, limit: float) -> None:
        self._store, self._name, self._limit = store, name, limit
        self._unspent, self._excess = 0.0, 1.0
        self._seen = self._under_way = 0
        self._turn, self._settled = asyncio.Lock(), asyncio.Event()

    async def hold(self, estimate: Usage) -> Hold | None:
        """None if there is no money for it. Raises BadInput for a model that has no price."""
        expected = known_cost(estimate)
        async with self._turn:
            while True:
                self._settled.clear()
                if not expected or self._under_way < max(1, self._seen):
                    if self._unspent < expected * self._excess:
                        await self._draw(expected)
                    if self._unspent + _ROUNDING >= (dollars := expected * self._excess):
                        self._unspent -= dollars
                        self._under_way += 1
                        return Hold(expected, dollars)
                    if not self._under_way:
                        return None
                await self._settled.wait()

    def settle(self, hold: Hold, cost: float | None) -> None:
        """A cost that is unknown is taken to be what was held."""
        cost = hold.dollars if cost is None else cost
        self._unspent += hold.dollars - cost
        self._under_way -= 1
        if hold.estimate and cost:
            self._seen += 1
            self._excess = max(self._excess, cost / hold.estimate)
        self._settled.set()

    def give_back(self) -> None:
        def change(record: dict[str, Any]) -> dict[str, Any]:
            return self._learnt(record) | {"drawn": record.get("drawn", 0.0) - self._unspent}

        if self._unspent or self._seen:
            self._store.change_document(KIND, self._name, change)
        self._unspent = 0.0

    async def _draw(self, expected: float) -> None:
        unspent, drawn = self._unspent, 0.0

        def change(record: dict[str, Any]) -> dict[str, Any]:
            nonlocal drawn
            learnt, left = self._learnt(record), self._limit - record.get("drawn", 0.0)
            lacking = expected * learnt["excess"] - unspent
            drawn = max(lacking, left * _SHARE_DRAWN) if lacking <= left + _ROUNDING else 0.0
            return learnt | {"drawn": record.get("drawn", 0.0) + drawn}

        record = await asyncio.to_thread(self._store.change_document, KIND, self._name, change)
        self._unspent += drawn
        self._excess, self._seen = max(self._excess, record["excess"]), max(self._seen, record["seen"])

    def _learnt(self, record: dict[str, Any]) -> dict[str, Any]:
        return {
            "excess": max(self._excess, record.get("excess", 1.0)),
            "seen": max(self._seen, record.get("seen", 0)),
        }
