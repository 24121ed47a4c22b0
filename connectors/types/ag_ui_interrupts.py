"""A person's reply to an AG-UI interrupt, in the form that the interrupt's `responseSchema` asks for."""

from typing import Any

from ...model.approvals import decisions
from ...model.values import parse_json
from ..transport.decoding import answer_to_interrupt, mapping


def interrupt_payload(reply: str, schema: Any) -> Any:
    """A reply that is data already, or that cannot be fitted for certain, is sent as it is."""
    given = answer_to_interrupt(reply)
    fitted = None if isinstance(given, dict | list) else _fitted(reply, mapping(schema))
    return given if fitted is None else fitted


def _fitted(reply: str, schema: dict[str, Any]) -> Any:
    decision, kind = _decision(reply), schema.get("type")
    if isinstance(options := schema.get("enum"), list):
        alike = [option for option in options if decision and _decision(option) == decision]
        return reply if reply in options else next(iter(alike), None)
    if kind == "boolean":
        return decision and decision == "approved"
    if kind in ("number", "integer"):
        return number if type(number := parse_json(reply)) in (int, float) else None
    if kind == "string":
        return reply
    fields, required = mapping(schema.get("properties")), schema.get("required")
    names = (
        required if isinstance(required, list) and required else [*filter(_means_yes, fields)] or [*fields]
    )
    if len(names) != 1 or not isinstance(name := names[0], str):
        return None
    value = _fitted(reply, mapping(fields.get(name)))
    # Of a flag such as `cancel`, true is no approval.
    return None if value is None or (isinstance(value, bool) and not _means_yes(name)) else {name: value}


def _decision(words: Any) -> str | None:
    return decisions(words)[0][0]


def _means_yes(flag: str) -> bool:
    return "approved" in (_decision(flag), _decision({flag: True}))
