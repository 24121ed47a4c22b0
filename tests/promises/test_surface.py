"""A program written against a release keeps working. surface.txt lists what the manual shows.

`make surface` adds the new lines. A line goes only with an upgrade step in CHANGELOG.md.
"""

import dataclasses
import importlib
import inspect
import re
import tempfile
import tomllib
from pathlib import Path
from typing import get_args

import typer.main
from documented import api_fields, class_attributes, metrics, values, variables
from pydantic import BaseModel
from sites import site

from spanjudge.cli.main import build_app
from spanjudge.collector.http import http_app
from spanjudge.connectors import connector_class, connector_types
from spanjudge.evaluators.registry import EVALUATORS
from spanjudge.findings.alerts.rules import AlertRule
from spanjudge.llm.settings import ModelSettings
from spanjudge.project.project import open_project
from spanjudge.project.settings import Settings
from spanjudge.project.suite import SuiteKeys
from spanjudge.store.fields import RUN_FIELDS, TEXT_FIELDS

LISTED = Path(__file__).with_name("surface.txt")
NOT_FOR_USERS = ("architecture.md", "performance.md", "not-tested.md")
MODULES = (
    "model",
    "connectors",
    "evaluators",
    "workflows",
    "jobs.api",
    "jobs.pytest_plugin",
    "collector.client",
)


def parameters(name, function):
    yield name
    for place, parameter in enumerate(
        p for p in inspect.signature(function).parameters.values() if p.name not in ("self", "cls")
    ):
        where = "keyword" if parameter.kind is parameter.KEYWORD_ONLY else f"argument {place}"
        yield f"{name} {where} {parameter.name}" + " required" * (parameter.default is parameter.empty)


def keys(name, model, seen=()):
    for key, field in model.model_fields.items():
        yield f"{name}.{field.alias or key}"
        for inner in models_in(field.annotation):
            if inner not in (*seen, model):
                yield from keys(f"{name}.{key}", inner, (*seen, model))


def models_in(annotation):
    if members := get_args(annotation):
        return [model for member in members for model in models_in(member)]
    return [annotation] if inspect.isclass(annotation) and issubclass(annotation, BaseModel) else []


def members(name, kind):
    yield name
    yield from (f"{name}.{key}" for key in class_attributes(kind))
    if issubclass(kind, BaseModel):
        yield from keys(name, kind)
    elif dataclasses.is_dataclass(kind):
        yield from (f"{name}.{field.name}" for field in dataclasses.fields(kind))
    for base in (base for base in kind.__mro__ if base.__module__.startswith("spanjudge.")):
        for key, value in vars(base).items():
            is_own_init = key == "__init__" and not dataclasses.is_dataclass(kind)
            if inspect.isfunction(value) and (is_own_init or not key.startswith(("_", "model_"))):
                yield from parameters(f"{name}.{key}", value)
            elif isinstance(value, property) and not key.startswith("_"):
                yield f"{name}.{key}"


def python_names():
    for module in (importlib.import_module(f"spanjudge.{name}") for name in MODULES):
        for key in module.__all__:
            name, value = f"python {module.__name__}.{key}", getattr(module, key)
            if key == "Project":  # Only a handle: its members are not public.
                yield name
            else:
                yield from (
                    members(name, value)
                    if inspect.isclass(value)
                    else parameters(name, value)
                    if inspect.isfunction(value)
                    else [name]
                )


def commands(name, command):
    yield name
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    yield from (f"{name} argument {place}" + " required" * p.required for place, p in enumerate(arguments))
    yield from (
        f"{name} {flag}" + " required" * p.required
        for p in command.params
        if p not in arguments
        for flag in p.opts
    )
    for key, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {key}", inner)


def routes():
    yield from (
        f"route collector {method} {route.path}"
        for route in http_app(None).routes
        for method in route.methods
    )
    with tempfile.TemporaryDirectory() as folder, open_project(folder) as project, site(project) as api:
        described = api.get("/api/openapi.json").json()
        yield from metrics(project)
    for path, operations in described["paths"].items():
        for method, operation in () if path.startswith("/api/ui/") else operations.items():
            yield (name := f"route web {method.upper()} {path}")
            yield from (f"{name} {field}" for field in api_fields(described, operation))
            yield from (
                f"{name} ?{p['name']}" + " required" * p["required"]
                for p in operation.get("parameters", ())
                if p["in"] == "query"
            )


def surface():
    lines = {*python_names(), *commands("command spanjudge", typer.main.get_command(build_app())), *routes()}
    lines |= {
        *keys("key settings", Settings),
        *keys("key suite", SuiteKeys),
        *keys("key judge", ModelSettings),
        *keys("key alerts", AlertRule),
    }
    project = tomllib.loads((LISTED.parents[2] / "pyproject.toml").read_text())
    lines |= {*values(), *variables(project["tool"]["setuptools"]["package-dir"].values())}
    for kind in connector_types():
        lines |= {*keys(f"key agent {kind}", connector_class(kind).settings_model)}
    for kind in EVALUATORS.names():
        lines |= {*keys(f"key evaluator {kind}", EVALUATORS.find(kind))}
    return lines | {f"field {name}" for name in (*RUN_FIELDS, *TEXT_FIELDS)}


def shown(lines):
    """Those that the user docs show. Of Python's names and the API's fields, many are not shown."""
    root = LISTED.parents[2]
    pages = {path.name: path.read_text() for path in (root / "README.md", *(root / "docs").glob("*.md"))}
    pages = {name: text for name, text in pages.items() if name not in NOT_FOR_USERS}

    def code_words(text):
        return set(re.findall(r"-*\w[\w-]*", " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", text))))

    anywhere = code_words("\n".join(pages.values()))
    of_api = code_words(pages["web.md"].partition("## The JSON API")[2])
    for line in lines:
        kind, name, *rest = re.sub(r" required$| argument \d+( \w+)?", "", line).split()
        if kind == "python":  # A field of a field is listed under its own class, if that is public.
            path = name.removeprefix("spanjudge.").removesuffix(".__init__").split(".")
            is_nested = any(part[0].isupper() for part in path[:-2])
            is_shown = {path[-1], *rest[1:]} <= anywhere and not is_nested
        elif kind == "route" and name == "web":
            is_shown = all(re.split(r"[.?]", field)[-1] in of_api for field in rest[2:3]) and (
                len(rest) < 3 or rest[2].count(".") < 2
            )
        else:  # Commands, keys, fields, values, variables and metrics have tables or `--help`.
            is_shown = True
        if is_shown:
            yield line


def test_nothing_public_goes_and_nothing_comes_unnoticed(monkeypatch):
    for registry in ("connectors", "evaluators"):
        monkeypatch.setattr(f"spanjudge.{registry}.registry.{registry.upper()}.registered", {})
    listed, found = set(LISTED.read_text().splitlines()), surface()
    relaxed = {f"{line} required" for line in found}  # What was required may become optional.
    assert sorted(listed - found - relaxed) == [], "programs that use these would break"
    assert sorted(set(shown(found)) - listed) == [], (
        "the manual shows these; `make surface` lists them for good"
    )


if __name__ == "__main__":
    LISTED.write_text(
        "".join(f"{line}\n" for line in sorted({*LISTED.read_text().splitlines(), *shown(surface())}))
    )
