"""JSON with placeholders, and paths into JSON. A value is inserted as data, so it can break nothing."""

import re
from collections.abc import Mapping
from typing import Annotated, Any

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import AfterValidator

from ..model.values import as_text, parse_json, plain_json
from ..model.wording import brief
from .context import Context, Part, as_json, chat_messages
from .result import AgentFailed

_DELIVERED_BY: dict[str, set[Part]] = {
    "prompt": set(),
    "conversation_id": set(),
    "messages": {"history", "items"},
    "history": {"history"},
    "context": {"items"},
    "tools": {"tools"},
    "model": {"model"},
}
_NAMES = "|".join(_DELIVERED_BY)
_PLACEHOLDER = re.compile(rf"\{{\{{ ?({_NAMES}) ?\}}\}}|\{{({_NAMES})\}}")


def _normal(template: Any) -> Any:
    if isinstance(template, list):
        return [_normal(item) for item in template]
    if not isinstance(template, dict):
        return template
    # YAML reads an unquoted {prompt} as a mapping.
    if len(template) == 1 and (name := next(iter(template))) in _DELIVERED_BY and template[name] is None:
        return f"{{{name}}}"
    return {key: _normal(value) for key, value in template.items()}


def _template(written: Any) -> Any:
    if (
        isinstance(written, str)
        and written.lstrip().startswith(("{", "["))
        and not _PLACEHOLDER.match(written)
    ):
        written = parse_json(written)
        if isinstance(written, str):
            raise ValueError('is not valid JSON; put quotes around each placeholder, as in {"q": "{prompt}"}')
    return _normal(plain_json(written))


Template = Annotated[Any, AfterValidator(_template)]


def placeholders(*templates: Any) -> set[str]:
    return {
        found[1] or found[2] for template in templates for found in _PLACEHOLDER.finditer(as_text(template))
    }


def parts_delivered(*templates: Any) -> frozenset[Part]:
    return frozenset(part for name in placeholders(*templates) for part in _DELIVERED_BY[name])


def template_values(prompt: str, context: Context) -> dict[str, Any]:
    return as_json(prompt, context) | {"messages": chat_messages(prompt, context)}


def fill(template: Any, values: Mapping[str, Any]) -> Any:
    """A lone placeholder takes its value's type, and its key is left out if there is no value."""
    if isinstance(template, dict):
        filled = {key: fill(item, values) for key, item in template.items()}
        return {key: item for key, item in filled.items() if item is not None or template[key] is None}
    if isinstance(template, list):
        return [fill(item, values) for item in template]
    if not isinstance(template, str):
        return template
    if whole := _PLACEHOLDER.fullmatch(template):
        return values[whole[1] or whole[2]]
    return _PLACEHOLDER.sub(lambda found: as_text(values[found[1] or found[2]] or ""), template)


def _path(written: str) -> str:
    """JMESPath, also when written `$.a.0.b`."""
    path = re.sub(r"(?:^|\.)(-?\d+)(?=[.\[]|$)", r"[\1]", written.removeprefix("$").removeprefix(".")) or "@"
    try:
        jmespath.compile(path)
    except JMESPathError:
        raise ValueError("is not a path such as choices[0].message.content") from None
    return path


JsonPath = Annotated[str, AfterValidator(_path)]


def find(path: str | None, data: Any) -> Any:
    return jmespath.search(path, data) if path else None


def require(path: str, data: Any, setting: str) -> Any:
    if (found := find(path, data)) is None:
        raise AgentFailed(f"the answer has nothing at {path} (`{setting}`): {brief(data, 200)}")
    return found
