"""An agent's settings on their way to a form and back. A secret stays on the server."""

import json
import re
from typing import Any, Literal

from pydantic import BaseModel, Field

from ..connectors.registry import connector_class
from ..connectors.settings import AgentSettings
from ..formats.yaml_file import expanded
from ..model.validation import InvalidValue, Location, validated
from ..model.values import Json
from ..project.without_secrets import HIDDEN, for_editing
from .access import Refused

Control = Literal["text", "secret", "number", "boolean", "choice", "list", "pairs", "json"]

_MASK = re.compile(rf"{re.escape(HIDDEN)}|\[api_key:[0-9a-f]{{12}}\]")
_ORIGIN = re.compile(r"\b\w{2,10}://[^/?#\s]*")
_ONE_LINE = 60
_CONTROLS: dict[str, Control] = {
    "string": "text",
    "number": "number",
    "integer": "number",
    "boolean": "boolean",
}


class FormField(BaseModel):
    name: str
    control: Control
    description: str | None
    required: bool
    default: Any
    choices: list[Any]
    secret: bool = Field(description="Whether its value, or any value within it, is a secret.")
    common: bool = Field(description="Whether every type of agent has it.")


def form_fields(model: type[AgentSettings]) -> list[FormField]:
    schema = model.model_json_schema()
    fields = []
    for name, whole in schema["properties"].items():
        options = [option for option in whole.get("anyOf", [whole]) if option.get("type") != "null"]
        part = options[0] if len(options) == 1 else {}
        part = schema.get("$defs", {}).get(part.get("$ref", "").rpartition("/")[2], part)
        if "const" in part:  # A choice of one.
            part = part | {"enum": [part["const"]]}
        member = part.get("items") or part.get("additionalProperties") or {}
        member = next(iter(part.get("patternProperties", {}).values()), member)
        member = member if isinstance(member, dict) else {}
        fields.append(
            FormField(
                name=name,
                control=_control(part, member),
                description=whole.get("description"),
                required=name in schema.get("required", ()),
                default=whole.get("default"),
                choices=part.get("enum", []),
                secret=any(found.get("writeOnly") for found in (*options, member)),
                common=name in AgentSettings.model_fields,
            )
        )
    return sorted(fields, key=lambda field: not field.required)


def _control(part: dict[str, Any], member: dict[str, Any]) -> Control:
    kind = part.get("type", "")
    if "enum" in part:
        return "choice"
    if part.get("writeOnly"):
        return "secret"
    if member.get("type") == "string":
        return "list" if kind == "array" else "pairs"
    return _CONTROLS.get(kind, "json")


def masked(entry: Any) -> dict[str, Any]:
    """An agent's entry with its secrets hidden: those known by name, by look, or from its type."""
    if not isinstance(entry, dict):
        return {}
    try:
        fields = form_fields(connector_class(str(entry.get("type"))).settings_model)
    except InvalidValue:
        fields = []
    shown: dict[str, Any] = for_editing(entry)
    for name in entry.keys() & {field.name for field in fields if field.secret}:
        shown[name] = for_editing({"secret": entry[name]})["secret"]
    return shown


def unmasked(sent: Any, stored: Any, shown: Any, location: Location = ()) -> Any:
    """`sent`, with the stored value wherever it still holds what was shown in its place."""
    if (
        sent == shown
        and isinstance(sent, bool) == isinstance(shown, bool)
        and not isinstance(sent, dict | list)
    ):
        return stored
    if isinstance(sent, dict):
        stored, shown = (stored, shown) if isinstance(stored, dict) and isinstance(shown, dict) else ({}, {})
        return {k: unmasked(v, stored.get(k), shown.get(k), (*location, k)) for k, v in sent.items()}
    if isinstance(sent, list):
        known = isinstance(stored, list) and isinstance(shown, list)
        return _unmasked_list(sent, stored if known else [], shown if known else [], location)
    return (
        _unmasked_text(sent, str(stored or ""), str(shown or ""), location) if isinstance(sent, str) else sent
    )


def _unmasked_text(sent: str, stored: str, shown: str, location: Location) -> str:
    """A text that was edited around its hidden parts. Each is known by the word before it.

    None follows a URL to another server.
    """
    if stored == shown and sent != HIDDEN and (HIDDEN in stored or not _MASK.search(sent)):
        return sent
    pieces = _MASK.split(shown)
    parts = re.fullmatch("(.+?)".join(map(re.escape, pieces)), stored, re.DOTALL)
    hidden: dict[str, set[str]] = {}
    if parts and _ORIGIN.findall(sent) == _ORIGIN.findall(shown):
        for before, part in zip(pieces, parts.groups(), strict=False):
            hidden.setdefault(_last_word(before), set()).add(part)
    *leading, rest = _MASK.split(sent)
    restored = []
    for before in leading:
        if len(found := hidden.get(_last_word(before), set())) != 1:
            raise InvalidValue("type the hidden part again, or name a variable for it, as ${NAME}", location)
        restored += [before, *found]
    return "".join(restored) + rest


def _last_word(text: str) -> str:
    found = re.search(r"[\w-]*\W{0,3}\Z", text[-80:])
    return found[0] if found else ""


def numbers_as_text(shown: Any, stored: Any) -> Any:
    """With each number as it is spelt in the file. A browser would round a long one."""
    if isinstance(shown, dict):
        return {key: numbers_as_text(value, stored.get(key)) for key, value in shown.items()}
    if isinstance(shown, list):
        return list(map(numbers_as_text, shown, stored))
    return str(stored) if isinstance(shown, int | float) and not isinstance(shown, bool) else shown


def json_text(shown: Any) -> str:
    text = json.dumps(shown, ensure_ascii=False)
    return text if len(text) <= _ONE_LINE else json.dumps(shown, ensure_ascii=False, indent=2)


class Change(BaseModel):
    """One field that was touched. With neither `value` nor `text`, the setting is removed."""

    seen: str | None = None  # Its `json_text` when the form opened.
    value: Json = None
    text: str | None = None  # JSON, as it was typed.


def with_changes(stored: Any, changes: dict[str, Change]) -> dict[str, Any]:
    """The entry as its file has it now, with only these fields changed."""
    entry, shown = dict(stored) if isinstance(stored, dict) else {}, masked(stored)
    for key, change in changes.items():
        if change.seen != (json_text(shown[key]) if key in shown else None):
            raise Refused(
                409, f"{key}: it was changed in the file after this form opened; open the form again"
            )
        if change.text is not None:
            try:
                sent = json.loads(change.text)
            except (ValueError, RecursionError) as error:
                raise InvalidValue(f"is not valid JSON ({error})", [key]) from None
            entry[key] = unmasked(sent, entry.get(key), shown.get(key), (key,))
        elif change.value is not None:
            as_text = numbers_as_text(shown.get(key), entry.get(key))
            entry[key] = unmasked(change.value, entry.get(key), as_text, (key,))
        else:
            entry.pop(key, None)
    return entry


def _unmasked_list(sent: list[Any], stored: list[Any], shown: list[Any], location: Location) -> list[Any]:
    """A list with its hidden items put back.

    An argument may have moved. It is known by the one before it, which for a secret is its flag.
    """
    pairs = list(zip([None, *shown], shown, strict=False))
    restored = []
    for place, pair in enumerate(zip([None, *sent], sent, strict=False)):
        same = [n for n, known in enumerate(pairs) if known == pair]
        same = same or [n for n, known in enumerate(shown) if known == pair[1] != HIDDEN]
        at = place if place in same else same[0] if len(same) == 1 else None
        if not same and len(sent) == len(shown) and pair[0] == pairs[place][0]:  # Edited where it stands.
            at = place
        old, old_shown = (None, None) if at is None else (stored[at], shown[at])
        restored.append(unmasked(pair[1], old, old_shown, (*location, place)))
    return restored


def check_entry(entry: dict[str, Any]) -> str | None:
    """Checks an agent's settings before they are saved.

    Raises InvalidValue. Imports no agent's code. A variable that is not set here gives only a warning.
    """
    if not isinstance(entry.get("type"), str):
        raise InvalidValue("this key is required", ["type"])
    model = connector_class(entry["type"]).settings_model
    values, unset = {}, {}
    for key, value in entry.items():
        try:
            values[key] = expanded(value, (key,))
        except InvalidValue as error:
            values[key], unset[key] = value, str(error)
    del values["type"]
    try:
        validated(model, values)
    except InvalidValue as error:
        if not (error.location and error.location[0] in unset):
            raise
    return next(iter(unset.values()), None)
