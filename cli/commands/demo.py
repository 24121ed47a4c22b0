"""`spanjudge demo`."""

import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from ..options import ConfigOption, JsonOption, StoreOption
from .serve import GrpcPortOption, HttpPortOption, WebPortOption


def demo(
    no_serve: Annotated[bool, typer.Option("--no-serve", help="End without serving the pages.")] = False,
    cases: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Only play these cases on both versions, and end.")
    ] = None,
    grpc_port: GrpcPortOption = None,
    http_port: HttpPortOption = None,
    web_port: WebPortOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Show a sample week of a team of agents, and judge its two versions. No key or network is needed."""
    from ...project.project import open_project
    from ...service.demo import SUITE
    from ...service.demo.agent import NAME
    from ..demo_tour import play_cases, tour
    from ..serving import apply_flags, serve_until_stopped

    # The team runs in this process, where the user's variables could switch its spans off or cut them.
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        del os.environ[name]
    os.environ["OTEL_SERVICE_NAME"] = NAME
    with open_project(store, config) as project:
        apply_flags(project, {"grpc_port": grpc_port, "http_port": http_port, "web_port": web_port})
        if cases:
            play_cases(project, cases, as_json=as_json)
            return
        # Later commands need these to find the same store. Its name holds no password.
        flags = ["--store", project.store.name] * bool(store) + ["--config", str(config)] * bool(config)
        page = tour(project, flags, as_json=as_json)
        if not no_serve:
            sys.stdout.flush()
            serve_until_stopped(project, suite=SUITE, page=page)


def register(app: typer.Typer) -> None:
    app.command()(demo)
