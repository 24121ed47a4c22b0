"""Finding the tools."""

import asyncio
import importlib
import importlib.util
import inspect
import sys
import typing
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

from .reporting import SetupError, described


@dataclass(frozen=True)
class Tool:
    """`schema` describes the arguments, in the form that the framework takes."""

    name: str
    description: str
    schema: Any
    invoke: Callable[[dict[str, Any]], Any]


def find_tools(names: list[str], source: str | None, tool_class: type[Any]) -> dict[str, Any]:
    """Each tool's function, or its instance of the framework's `tool_class`, from a module or a .py file."""
    if not source:
        wanted = ", ".join(names)
        raise SetupError(f"name the Python module that has the tools ({wanted}) with --tools or OAF_TOOLS")
    try:
        module = tools_module(source)
    except (Exception, SystemExit) as error:
        raise SetupError(f"cannot load the tools from {source}: {described(error)}") from None
    offered = offered_tools(module, tool_class)
    found = {name: offered.get(name) or offered.get(name.replace("-", "_")) for name in names}
    if absent := [name for name, tool in found.items() if tool is None]:
        raise SetupError(
            f"{source} does not define these tools, or list them in __all__: {', '.join(absent)}"
        )
    return found


def tools_module(source: str) -> ModuleType:
    if not source.endswith(".py"):
        sys.path.insert(0, str(Path.cwd()))
        return importlib.import_module(source)
    sys.path.insert(0, str(Path(source).resolve().parent))
    spec = importlib.util.spec_from_file_location("workflow_tools", source)
    assert spec and spec.loader  # There is a loader for every .py file.
    module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def offered_tools(module: ModuleType, tool_class: type[Any]) -> dict[str, Any]:
    """The module's tools by name. A function that it only imports, such as `os.system`, is left out."""
    exported = getattr(module, "__all__", None)
    offered = {}
    for name, value in vars(module).items():
        if exported is None:
            own = callable(value) and getattr(value, "__module__", None) == module.__name__
            public = not name.startswith("_") and (own or isinstance(value, tool_class))
        else:
            public = name in exported
        if public:
            offered[name] = value
            if isinstance(value, tool_class):
                offered.setdefault(value.name, value)
    return offered


def function_tool(name: str, function: Callable[..., Any]) -> Tool:
    """Its schema is a pydantic model of the function's parameters, which need no annotations."""
    from pydantic import create_model

    hints = typing.get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {
        key: (hints.get(key, Any), ... if parameter.default is parameter.empty else parameter.default)
        for key, parameter in inspect.signature(function).parameters.items()
        if parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD)
    }
    schema = create_model(name, **fields)

    def invoke(arguments: dict[str, Any]) -> Any:
        result = function(**dict(schema.model_validate(arguments)))
        return asyncio.run(result) if inspect.iscoroutine(result) else result

    return Tool(name, inspect.getdoc(function) or name, schema, invoke)
