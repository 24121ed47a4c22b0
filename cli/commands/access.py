"""`spanjudge projects`, `keys`, `people` and `audit`."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..groups import group
from ..options import ConfigOption, JsonOption, StoreOption
from ..output import console, note, one_line, print_json

if TYPE_CHECKING:
    from ...project.projects import Projects

Who = Annotated[str, typer.Argument(metavar="EMAIL|group:NAME")]


class PersonRole(StrEnum):
    VIEWER = "viewer"
    REVIEWER = "reviewer"
    EDITOR = "editor"
    ADMIN = "admin"


class KeyRole(StrEnum):
    INGEST = "ingest"
    VIEWER = "viewer"
    REVIEWER = "reviewer"
    EDITOR = "editor"
    ADMIN = "admin"


def create_project(
    name: Annotated[str, typer.Argument(metavar="NAME", help="Small letters, digits, '-' and '_'.")],
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Make a project, with a store of its own. A running `serve` takes it up within seconds."""
    with _projects(store, config) as projects:
        projects.create(name)
        made = _project_row(projects, name)
    if as_json:
        print_json(made)
    else:
        print(f"Made the project {name}. Its settings go in {made['settings']}.")
        note("A running `serve` takes it up as it is, and must be restarted to see later settings.")
        note(f"Next: spanjudge keys create --project {name} --role ingest")


def list_projects(
    as_json: JsonOption = False, store: StoreOption = None, config: ConfigOption = None
) -> None:
    """List the projects, with where each keeps its runs and its settings."""
    with _projects(store, config) as projects:
        _print([_project_row(projects, name) for name in projects.register().projects], as_json, "projects")


def create_key(
    role: Annotated[KeyRole, typer.Option(help="`ingest` sends spans. The others use the API.")],
    name: Annotated[str | None, typer.Option(help="Whose it is, for labels and the audit log.")] = None,
    expires: Annotated[
        str | None, typer.Option(metavar="TIME", help="Such as now+90d or 2027-03-01. Default: never.")
    ] = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Make a key, and show it once. From the first key on, `serve` lets nobody in anonymously."""
    from ...access.roles import DEFAULT_PROJECT

    with _projects(store, config) as projects:
        key, secret = projects.create_key(_asked() or DEFAULT_PROJECT, role.value, name, expires)
    if as_json:
        print_json({**key.model_dump(mode="json"), "key": secret})
    else:
        print(secret)
        note(f"This is the key {key.id}, with the role {key.role} in {key.project}. It is not shown again.")


def list_keys(as_json: JsonOption = False, store: StoreOption = None, config: ConfigOption = None) -> None:
    """List the keys of every project, or of --project."""
    with _projects(store, config) as projects:
        _print([key.model_dump(mode="json") for key in projects.keys(_asked())], as_json, "keys")


def revoke_key(
    key_id: Annotated[str, typer.Argument(metavar="ID")],
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Revoke a key. Every collector refuses it within a second."""
    with _projects(store, config) as projects:
        key = projects.revoke_key(key_id, _asked())
    if as_json:
        print_json(key.model_dump(mode="json"))
    else:
        print(f"Revoked the key {key.id} of {key.project}.")


def add_person(
    who: Who,
    role: Annotated[PersonRole, typer.Option(help="It replaces the one that they have.")],
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Give a person, or a group of the provider, a role in a project."""
    from ...access.roles import DEFAULT_PROJECT

    with _projects(store, config) as projects:
        member = projects.grant(_asked() or DEFAULT_PROJECT, who, role.value)
    print(f"{member.who} has the role {member.role} in {member.project}.")


def list_people(as_json: JsonOption = False, store: StoreOption = None, config: ConfigOption = None) -> None:
    """List who has a role in every project, or in --project."""
    with _projects(store, config) as projects:
        _print([member.model_dump() for member in projects.members(_asked())], as_json, "people")


def remove_person(who: Who, store: StoreOption = None, config: ConfigOption = None) -> None:
    """Take a role away. It holds from their next request on."""
    from ...access.roles import DEFAULT_PROJECT

    with _projects(store, config) as projects:
        projects.withdraw(project := _asked() or DEFAULT_PROJECT, who)
    print(f"Removed {who} from {project}.")


def list_audit(
    limit: Annotated[int, typer.Option(metavar="N", min=1, max=10**9)] = 100,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """List who did what, newest first: on the whole server, or in --project."""
    with _projects(store, config) as projects:
        _print(
            [one.model_dump(mode="json") for one in projects.audit_log(_asked(), limit)], as_json, "entries"
        )


def _asked() -> str | None:
    return os.environ.get("SPANJUDGE_PROJECT") or None


@contextmanager
def _projects(store: str | None, config: Path | None) -> Iterator["Projects"]:
    from ...project.project import Project
    from ...project.projects import Projects
    from ...project.settings import load_server_settings

    with Project(load_server_settings(config, store)) as home, Projects(home) as projects:
        yield projects


def _project_row(projects: "Projects", name: str) -> dict[str, Any]:
    from ...project.settings import place_of

    settings, store = place_of(projects.home.settings, name), projects.store_of(name)
    prefix = settings.index_prefix if store.settings.is_url else None
    return {"name": name, "store": store.name, "index_prefix": prefix, "settings": str(settings.path)}


def _print(rows: Sequence[dict[str, Any]], as_json: bool, noun: str) -> None:
    from rich.table import Table

    if as_json:
        for row in rows:
            print_json(row)
    elif rows:
        table = Table(*(name.replace("_", " ").capitalize() for name in rows[0]), box=None)
        for row in rows:
            table.add_row(*(one_line(value or "") for value in row.values()))
        console().print(table)
    else:
        note(f"No {noun} yet.")


def register(app: typer.Typer) -> None:
    projects = group(app, "projects", "Keep teams apart on one server.")
    projects.command("create")(create_project)
    projects.command("list")(list_projects)
    keys = group(app, "keys", "Make and revoke keys.")
    keys.command("create")(create_key)
    keys.command("list")(list_keys)
    keys.command("revoke")(revoke_key)
    people = group(app, "people", "Say who may sign in.")
    people.command("add")(add_person)
    people.command("list")(list_people)
    people.command("remove")(remove_person)
    group(app, "audit", "See who did what.").command("list")(list_audit)
