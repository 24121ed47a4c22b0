"""The frameworks that a workflow compiles to."""

from collections.abc import Mapping
from typing import Any

from ..model.errors import BadInput
from ..model.validation import choices
from .adapter import Adapter
from .autogen.adapter import AutoGenAdapter
from .crewai.adapter import CrewAIAdapter
from .langgraph.adapter import LangGraphAdapter

DEFAULT_TARGET = "langgraph"

TARGETS: dict[str, type[Adapter]] = {
    "langgraph": LangGraphAdapter,
    "autogen": AutoGenAdapter,
    "crewai": CrewAIAdapter,
}


def adapter_for(
    ir: Mapping[str, Any], target: str | None = None, input: Mapping[str, Any] | None = None
) -> Adapter:
    """For `target`, else the workflow's `runtime`, else the default."""
    name = target or ir["workflow"]["config"].get("runtime", DEFAULT_TARGET)
    if name not in TARGETS:
        raise BadInput(f"{name!r} is not a target; {choices(name, TARGETS)}")
    return TARGETS[name](ir, input)
