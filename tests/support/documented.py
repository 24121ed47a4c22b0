"""What the manual promises besides names and flags: variables, metrics, values and the API's fields."""

import importlib
import inspect
import re
from pathlib import Path
from typing import Literal, get_args, get_origin

from spanjudge.collector.metrics import Metrics
from spanjudge.collector.receiver import Receiver
from spanjudge.model import Run, Score, Step, ToolCall
from spanjudge.service.agent_metrics import AgentMetrics


def variables(folders):
    """Those that the source reads or sets."""
    for folder in folders:
        for path in Path(importlib.import_module(f"spanjudge.{folder}").__path__[0]).rglob("*.py"):
            names = set(re.findall(r'"(SPANJUDGE_[A-Z_]+)"', path.read_text(encoding="utf-8")))
            yield from (f"variable {name}" for name in names)


def metrics(project):
    figures = Metrics(Receiver(project.intake, project.settings.limits), project.store)
    figures._lag = 0.0  # Or it is left out.
    for family in figures.collect():
        for sample in family.samples:
            yield " ".join(
                ["metric", sample.name, *(f"{key}={value}" for key, value in sample.labels.items())]
            )
    yield from (f"metric {family.name}" for family in AgentMetrics(project.store)())


def values():
    """Step types, statuses and the like."""
    for record in (Run, Step, ToolCall, Score):
        for name, field in record.model_fields.items():
            for kind in (field.annotation, *get_args(field.annotation)):
                if get_origin(kind) is Literal:
                    yield from (f"value {record.__name__}.{name} {value}" for value in get_args(kind))


def class_attributes(kind):
    """What a plug-in sets on its class."""
    for base in kind.__mro__:
        if base.__module__.startswith("spanjudge."):
            yield from (key for key in inspect.get_annotations(base) if not key.startswith("_"))


def api_fields(described, operation):
    """Each field of its request and its answers, as `body.NAME` and `200.NAME`."""

    def fields(name, schema, seen):
        if reference := schema.get("$ref"):
            if reference not in seen:
                target = described["components"]["schemas"][reference.rpartition("/")[2]]
                yield from fields(name, target, (*seen, reference))
            return
        for key, inner in schema.get("properties", {}).items():
            yield f"{name}.{key}"
            yield from fields(f"{name}.{key}", inner, seen)
        inner = [*schema.get("anyOf", ()), schema.get("items"), schema.get("additionalProperties")]
        yield from (line for one in inner if isinstance(one, dict) for line in fields(name, one, seen))

    messages = {"body": operation.get("requestBody", {}), **operation["responses"]}
    for name, message in messages.items():
        if name == "body" or name.startswith("2"):
            for content in message.get("content", {}).values():
                yield from fields(name, content.get("schema", {}), ())
