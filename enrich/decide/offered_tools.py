"""The schemas of the tools that a model was offered. Runs do not keep them, so they are read on demand."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from ...model.lookup import first
from ...model.values import parse_json

# Each holds a tool, a list of them, or a request that has such a list.
_HOLDERS = re.compile(
    r"gen_ai\.tool\.definitions|llm\.tools\.\d+\.tool\.json_schema|llm\.invocation_parameters"
    r"|model_request_parameters|ai\.prompt\.tools|mlflow\.chat\.tools|gcp\.vertex\.agent\.llm_request"
)
_FLATTENED = re.compile(r"llm\.request\.functions\.(\d+)\.(\w+)")
_WRAPPERS = ("function", "toolSpec", "tools", "function_tools", "config", "function_declarations")
_PARAMETERS = ("parameters", "parameters_json_schema", "input_schema", "inputSchema")
_GEMINI_TYPES = ("OBJECT", "ARRAY", "STRING", "NUMBER", "INTEGER", "BOOLEAN", "NULL")
_MAX_DEPTH = 16


def offered_tools(attributes: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
    """Of one span, each as `{name, description, parameters}`. A tool's own span may describe it too."""
    flattened: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for key, value in attributes.items():
        if _HOLDERS.fullmatch(key):
            yield from _tools_in(value)
        elif found := _FLATTENED.fullmatch(key):
            flattened[found[1]][found[2]] = value
    yield from _tools_in(list(flattened.values()))
    for prefix, key in (("gen_ai.tool", "json_schema"), ("tool", "parameters")):
        described = {part: attributes.get(f"{prefix}.{part}") for part in ("name", "description")}
        if (
            isinstance(schema := parse_json(attributes.get(f"{prefix}.{key}")), dict)
            and "properties" in schema
        ):
            yield from _tools_in(described | {"parameters": schema})


def _tools_in(value: Any, depth: int = 0) -> Iterator[dict[str, Any]]:
    data = parse_json(value) if depth < _MAX_DEPTH else None
    if isinstance(data, list | tuple):
        for item in data:
            yield from _tools_in(item, depth + 1)
    elif isinstance(data, dict):
        schema = parse_json(first(data, *_PARAMETERS))
        if isinstance(data.get("name"), str) and isinstance(schema, dict):
            described = {"description": data["description"]} if data.get("description") else {}
            schema = schema["json"] if schema.keys() == {"json"} else schema  # Bedrock's wrapper.
            yield {"name": data["name"], **described, "parameters": _in_lower_case(schema)}
        else:
            yield from _tools_in([data[key] for key in _WRAPPERS if key in data], depth + 1)


def _in_lower_case(schema: Any) -> Any:
    """Gemini writes its types in capitals, which JSON Schema does not allow."""
    if isinstance(schema, list):
        return [_in_lower_case(item) for item in schema]
    if not isinstance(schema, dict):
        return schema
    return {
        key: value.lower() if key == "type" and value in _GEMINI_TYPES else _in_lower_case(value)
        for key, value in schema.items()
    }
