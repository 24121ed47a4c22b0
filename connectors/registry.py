"""The connector types: built in, registered in code, or installed under the entry point group below."""

import importlib
from collections.abc import Mapping
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from ..model.validation import InvalidValue, choices, validated
from .base import Connector, describe

ENTRY_POINT_GROUP = "spanjudge.connectors"

# Each is imported when first used.
_BUILT_IN = {
    "ag-ui": "ag_ui:AgUiConnector",
    "claude-code": "claude_code:ClaudeCodeConnector",
    "command": "command:CommandConnector",
    "http": "http:HttpConnector",
    "langgraph": "langgraph:LangGraphConnector",
    "openai": "openai:OpenAIConnector",
    "python": "python:PythonConnector",
    "strands": "strands:StrandsConnector",
    "workflow": "workflow:WorkflowConnector",
}
_registered: dict[str, type[Connector[Any]]] = {}


def register_connector(connector: type[Connector[Any]]) -> type[Connector[Any]]:
    """Make a class known by its `type`. Usable as a decorator."""
    if connector.type in _BUILT_IN:
        raise InvalidValue(f"the connector type {connector.type!r} is built in; choose another name")
    _registered[connector.type] = connector
    return connector


def connector_types() -> list[str]:
    return sorted({*_BUILT_IN, *_registered, *entry_points(group=ENTRY_POINT_GROUP).names})


def connector_class(type_name: str) -> type[Connector[Any]]:
    """Raises InvalidValue for a type that is unknown or cannot be loaded."""
    if type_name in _registered:
        return _registered[type_name]
    if type_name in _BUILT_IN:
        module, _, name = _BUILT_IN[type_name].partition(":")
        built_in: type[Connector[Any]] = getattr(
            importlib.import_module(f".types.{module}", __package__), name
        )
        return built_in
    for entry in entry_points(group=ENTRY_POINT_GROUP, name=type_name):
        try:
            loaded = entry.load()
        except Exception as error:
            raise InvalidValue(f"cannot load {entry.value}: {describe(error)}", ["type"]) from None
        if not (isinstance(loaded, type) and issubclass(loaded, Connector)):
            raise InvalidValue(f"{entry.value} is not a subclass of Connector", ["type"])
        return loaded
    raise InvalidValue(f"unknown agent type {type_name!r}; {choices(type_name, connector_types())}", ["type"])


def create_connector(name: str, settings: Mapping[str, Any], folder: Path) -> Connector[Any]:
    """The connector for one entry of `agents`. Raises InvalidValue, located within `settings`."""
    if not isinstance(settings, Mapping):
        raise InvalidValue("should be a mapping of keys to values, with a `type`")
    if not isinstance(type_name := settings.get("type"), str):
        raise InvalidValue(f"this key is required; use one of {', '.join(connector_types())}", ["type"])
    chosen = connector_class(type_name)
    values = {key: value for key, value in settings.items() if key != "type"}
    connector = chosen(name, validated(chosen.settings_model, values), Path(folder).resolve())
    connector.require_model_choice()
    return connector
