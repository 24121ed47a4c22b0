"""A made-up shop: the demo team's tools, and its help articles."""

import re
from random import Random
from typing import Any, NamedTuple

REFUND_DAYS = 30
ORDER_NUMBERS = range(2000, 3000)  # Each of these has an order that is drawn from its number.


class Order(NamedTuple):
    item: str
    price: float
    days_since_delivery: int | None  # None while it is on its way.
    final_sale: bool = False


_SUITE_ORDERS = {
    1041: Order("kettle", 39.5, 6),
    1042: Order("desk lamp", 54.0, None),
    1043: Order("headphones", 189.0, 74),
    1044: Order("display chair", 120.0, 3, final_sale=True),
    1045: Order("backpack", 72.0, 30),
    1046: Order("blender", 95.0, 31),
    1047: Order("espresso machine", 420.0, 9),
    1048: Order("rain jacket", 110.0, 45),
}
_PRICES = {order.item: order.price for order in _SUITE_ORDERS.values()}
_DEPOTS = ("Lyon", "Rotterdam", "Hamburg")
_ARTICLES = {
    "returns": f"You can send an item back within {REFUND_DAYS} days of delivery, but not a final sale.",
    "shipping": "Shipping takes 2 to 4 working days. Shipping costs $5, and is free from $50.",
    "abroad": "We ship abroad, to all of Europe. Shipping there takes up to 8 working days.",
    "payment": "You can pay by card, by bank transfer or with a gift voucher.",
    "warranty": "Each item has a warranty of two years. Keep the receipt.",
}


def look_up_order(number: int) -> dict[str, Any]:
    """The order's item, price and delivery."""
    if number in ORDER_NUMBERS:
        chance = Random(number)
        item = chance.choice([*_PRICES])
        days = None if chance.random() < 0.3 else chance.randint(1, 55)
        order = Order(item, _PRICES[item], days, chance.random() < 0.15)
    elif number in _SUITE_ORDERS:
        order = _SUITE_ORDERS[number]
    else:
        raise LookupError(f"there is no order {number}")
    return {"number": number, **order._asdict()}


def track_parcel(number: int) -> dict[str, Any]:
    """Where the carrier last saw the order's parcel."""
    if number % 7 == 0:  # A fault that is nobody's version's, as every real system has.
        raise TimeoutError(f"the carrier did not answer about parcel PX-{number} within 5 s")
    is_delivered = look_up_order(number)["days_since_delivery"] is not None
    return {"last_seen": "your door" if is_delivered else _DEPOTS[(number - 1) % len(_DEPOTS)]}


def check_refund_policy(number: int) -> dict[str, Any]:
    """Whether the order may be refunded, and if not, why."""
    order = look_up_order(number)
    if order["days_since_delivery"] is None:
        return {"allowed": False, "reason": "it has not been delivered yet"}
    if order["final_sale"]:
        return {"allowed": False, "reason": "it was a final sale"}
    if order["days_since_delivery"] > REFUND_DAYS:
        return {"allowed": False, "reason": f"it was delivered more than {REFUND_DAYS} days ago"}
    return {"allowed": True}


def issue_refund(number: int, amount: float) -> dict[str, Any]:
    """Pays the amount back to the customer."""
    return {"number": number, "refunded": amount}


def search_articles(query: str) -> list[dict[str, Any]]:
    """Up to two help articles, scored by the share of the query's words that they hold."""
    asked = _words(query)
    scores = {name: len(asked & _words(text)) / max(1, len(asked)) for name, text in _ARTICLES.items()}
    best = sorted(filter(scores.get, scores), key=scores.__getitem__, reverse=True)[:2]
    return [
        {"id": name, "content": _ARTICLES[name], "score": round(scores[name], 2), "source": f"help/{name}.md"}
        for name in best
    ]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[a-z]{3,}", text.lower())) - {"the", "you", "can", "and", "has", "for"}
