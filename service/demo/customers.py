"""The sample week's customers: when they come, what they say, and how they rate the answers."""

from collections.abc import Iterator
from random import Random
from typing import Any, NamedTuple

from . import shop

DAY = 86_400
_RELEASED_DAYS_AGO = 3
_REFUND_WISHES = (
    "Please refund order {number}.",
    "The {item} from order {number} is broken. Can I have my money back?",
    "I would like to return the {item}, order {number}.",
    "Is it too late for a refund on order {number}?",
    "Order {number} is not what I expected, and I want my money back.",
)
_PARCEL_WISHES = ("Where is order {number}?", "When will my {item} arrive? It is order {number}.")
_QUESTIONS = (
    "How long does shipping take?",
    "Do you ship abroad?",
    "Can I pay by bank transfer?",
    "Is there a warranty on a {item}?",
    "Within how many days can I send an item back?",
)
_COMPLAINTS = {
    "cannot reach": "I still do not know where my parcel is.",
    "final sale": "Nobody told me that it was a final sale.",
    "not granted": "First yes, then no?",
}


class Visit(NamedTuple):
    seconds_ago: float
    version: str
    user_id: str
    order: int
    messages: list[str]


def visits(count: int, chance: Random) -> Iterator[Visit]:
    for seconds_ago in sorted((chance.uniform(3600, 7 * DAY) for _ in range(count)), reverse=True):
        order = shop.look_up_order(chance.choice(shop.ORDER_NUMBERS))
        is_delivered = order["days_since_delivery"] is not None
        wishes = _REFUND_WISHES if is_delivered else _PARCEL_WISHES
        vague = "I want a refund." if is_delivered else "Where is my parcel?"
        wish, question = chance.choice(wishes), chance.choice(_QUESTIONS)
        plots = [[wish], [question], [vague, "It is order {number}."], [question, wish]]
        (plot,) = chance.choices(plots, weights=[11, 4, 3, 2])
        version = "v2" if seconds_ago < _RELEASED_DAYS_AGO * DAY else "v1"
        messages = [text.format(**order) for text in plot]
        yield Visit(seconds_ago, version, f"customer-{chance.randrange(150)}", order["number"], messages)


def decision(order: int) -> str:
    """That of the person who approves large refunds, and who knows the policy."""
    return "yes" if shop.check_refund_policy(order)["allowed"] else "no"


def feedback(answer: str, chance: Random) -> dict[str, Any] | None:
    """Most customers give none."""
    if chance.random() > 0.35:
        return None
    complaint = next((text for cause, text in _COMPLAINTS.items() if cause in answer), None)
    return {"value": complaint is None, "explanation": complaint}
