"""`spanjudge dashboards`: install and export."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..groups import group
from ..options import ConfigOption, JsonOption, StoreOption
from ..output import note, print_json

if TYPE_CHECKING:
    from ...project.project import Project

WebUrlOption = Annotated[
    str | None, typer.Option(metavar="URL", help="Where runs link to. Default: the web port on 127.0.0.1.")
]


def install(
    url: Annotated[
        str, typer.Option("--url", metavar="URL", help="OpenSearch Dashboards.")
    ] = "http://127.0.0.1:5601",
    web_url: WebUrlOption = None,
    workspace: Annotated[str | None, typer.Option(metavar="ID", help="A workspace to install into.")] = None,
    tenant: Annotated[
        str | None, typer.Option(metavar="NAME", help="With multi-tenancy. Default: global.")
    ] = None,
    data_source: Annotated[
        str | None, typer.Option(metavar="ID", help="The store's data source, where Dashboards has several.")
    ] = None,
    wait: Annotated[
        float,
        typer.Option(
            metavar="SECONDS", min=0, help="How long to wait for Dashboards and the store to start."
        ),
    ] = 0,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Install index patterns, searches and dashboards. Earlier copies are replaced."""
    from ...project.project import open_project
    from ...service.dashboards import installing

    with open_project(store, config) as project:
        count, tenant = installing.install(
            project,
            url,
            _pages(project, web_url),
            workspace=workspace,
            tenant=tenant,
            data_source=data_source,
            wait=wait,
        )
    if as_json:
        print_json({"installed": count})
    else:
        where = f" in the tenant {tenant}" if tenant else ""
        print(f'Installed {count} saved objects{where}. Look for "spanjudge" under Dashboards.')
    if not project.store.settings.is_url:
        note("This store is SQLite, which Dashboards cannot read: give `serve` an OpenSearch URL as --store.")


def export(
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE.ndjson", help="Default: stdout.")
    ] = None,
    web_url: WebUrlOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Write what `install` installs as a file, for Dashboards' own import page."""
    from ...project.project import open_project
    from ...service.dashboards.saved_objects import ndjson

    with open_project(store, config) as project:
        lines = ndjson(project, _pages(project, web_url))
    if output:
        output.write_text(lines, encoding="utf-8")
    else:
        sys.stdout.write(lines)


def _pages(project: "Project", web_url: str | None) -> str:
    from ...service.dashboards.site import web_address

    url = web_address(web_url or f"http://127.0.0.1:{project.settings.collector.web_port}", "--web-url")
    return str(url.copy_with(userinfo=b"", query=None, fragment=None))  # The start-up link holds a token.


def register(app: typer.Typer) -> None:
    commands = group(app, "dashboards", "Set up OpenSearch Dashboards.")
    commands.command()(install)
    commands.command()(export)
