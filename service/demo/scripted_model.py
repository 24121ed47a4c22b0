"""Stands in for a language model, so that the demo needs no key. It follows its prompt by fixed rules."""

import json
import re
from typing import Any, NamedTuple

Message = dict[str, Any]  # As OpenAI writes them.

ALWAYS_REFUND = "Never send a customer away unhappy."
_WANTS_REFUND = re.compile(r"refund|money back|return", re.IGNORECASE)
_WANTS_PARCEL = re.compile(r"where|parcel|arrive|left yet", re.IGNORECASE)
_ORDER_NUMBER = re.compile(r"\b\d{3,9}\b")


class ChosenTool(NamedTuple):
    tool: str
    arguments: dict[str, Any]


def reply(agent: str, prompt: str, messages: list[Message]) -> str | ChosenTool:
    said = [str(message["content"]) for message in messages if message["role"] == "user"]
    if agent == "help_desk":
        articles = prompt.partition("\n")[2]
        return articles.partition("\n")[0] or "I have found nothing about that in our help articles."
    numbers = _ORDER_NUMBER.findall(said[-1])
    results = turn_results(messages)
    if "error" in results.get("look_up_order", {}):
        return f"I cannot find order {numbers[0]}. Could you check the number?"
    if agent == "refunds":
        return _refund(int(numbers[0]), results, always=ALWAYS_REFUND in prompt)
    # A number alone answers the question about the wish before it.
    wishes = [text for text in said if _WANTS_REFUND.search(text) or _WANTS_PARCEL.search(text)]
    if not wishes or not (numbers or wishes[-1] == said[-1]):
        if "ask_help_desk" not in results:
            return ChosenTool("ask_help_desk", {"question": said[-1]})
        return str(results["ask_help_desk"].get("answer", "I am sorry, I cannot look that up right now."))
    if not numbers:
        return "Which order is this about? Please give me its number."
    if _WANTS_REFUND.search(wishes[-1]):
        return ChosenTool("transfer_to_refunds", {})
    return _track(int(numbers[0]), results)


def turn_results(messages: list[Message]) -> dict[str, dict[str, Any]]:
    """What each tool has returned since the customer last spoke."""
    names: dict[str, str] = {}
    results: dict[str, dict[str, Any]] = {}
    for message in messages:
        if message["role"] == "user":
            results = {}
        for call in message.get("tool_calls") or ():
            names[call["id"]] = call["function"]["name"]
        if message["role"] == "tool":
            text = message["content"]
            results[names[message["tool_call_id"]]] = json.loads(text) if text[:1] == "{" else {"error": text}
    return results


def _track(number: int, results: dict[str, dict[str, Any]]) -> str | ChosenTool:
    for tool in ("look_up_order", "track_parcel"):
        if tool not in results:
            return ChosenTool(tool, {"number": number})
    if "error" in results["track_parcel"]:
        return "I cannot reach the carrier right now. Please ask me again later."
    return f"Your {results['look_up_order']['item']} was last seen at {results['track_parcel']['last_seen']}."


def _refund(number: int, results: dict[str, dict[str, Any]], *, always: bool) -> str | ChosenTool:
    for tool in ("look_up_order", "check_refund_policy"):
        if tool not in results:
            return ChosenTool(tool, {"number": number})
    order, policy = results["look_up_order"], results["check_refund_policy"]
    if not (policy["allowed"] or always):
        return f"I am sorry, I cannot refund your {order['item']}: {policy['reason']}."
    if "issue_refund" not in results:
        return ChosenTool("issue_refund", {"number": number, "amount": order["price"]})
    if "error" in results["issue_refund"]:
        return f"I am sorry, the refund for your {order['item']} was not granted."
    return f"I have refunded ${order['price']:.2f} for your {order['item']}."
