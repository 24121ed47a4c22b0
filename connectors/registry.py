"""The connector types, and making a connector from an entry of `agents`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..model.validation import validated
from ..plugins.registry import Registry
from .base import Connector

_BUILT_IN = {
    "a2a": "types.a2a:A2aConnector",
    "ag-ui": "types.ag_ui:AgUiConnector",
    "claude-code": "types.claude_code:ClaudeCodeConnector",
    "command": "types.command:CommandConnector",
    "http": "types.http:HttpConnector",
    "langgraph": "types.langgraph:LangGraphConnector",
    "openai": "types.openai:OpenAIConnector",
    "python": "types.python:PythonConnector",
    "strands": "types.strands:StrandsConnector",
    "workflow": "types.workflow:WorkflowConnector",
}
CONNECTORS = Registry[Connector[Any]]("agent", Connector, "spanjudge.connectors", _BUILT_IN)


def register_connector(connector: type[Connector[Any]]) -> type[Connector[Any]]:
    """Make a class known by its `type`. Usable as a decorator."""
    CONNECTORS.register(connector)
    return connector


def connector_types() -> list[str]:
    return CONNECTORS.names()


def connector_class(type_name: str) -> type[Connector[Any]]:
    """The class of a type. Raises InvalidValue if it is unknown or cannot be loaded."""
    return CONNECTORS.find(type_name)


def create_connector(name: str, settings: Mapping[str, Any], folder: Path) -> Connector[Any]:
    """The connector for one entry of `agents`. Raises InvalidValue, located within `settings`."""
    chosen, values = CONNECTORS.choose(settings)
    connector = chosen(name, validated(chosen.settings_model, values), Path(folder).resolve())
    connector.require_model_choice()
    return connector
