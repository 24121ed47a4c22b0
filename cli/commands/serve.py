"""`spanjudge serve`."""

from pathlib import Path
from typing import Annotated

import typer

from ..options import ConfigOption, JsonOption, StoreOption

HostOption = Annotated[str | None, typer.Option(help="Default: 127.0.0.1. Any other needs a token or keys.")]
GrpcPortOption = Annotated[int | None, typer.Option(help="For OTLP/gRPC. Default: 4317. 0 is any free port.")]
HttpPortOption = Annotated[int | None, typer.Option(help="For OTLP/HTTP and /metrics. Default: 4318.")]
WebPortOption = Annotated[
    int | None, typer.Option(help="For the web pages. Default: 4380. 0 is any free port.")
]


def serve(
    host: HostOption = None,
    grpc_port: GrpcPortOption = None,
    http_port: HttpPortOption = None,
    web_port: WebPortOption = None,
    settle: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="The quiet that makes a trace a run. Default: 5.")
    ] = None,
    tls_cert: Annotated[Path | None, typer.Option(help="A PEM certificate chain, for every port.")] = None,
    tls_key: Annotated[Path | None, typer.Option(help="Its private key.")] = None,
    allow_anonymous: Annotated[
        bool, typer.Option("--allow-anonymous", help="Take spans from other machines without a token.")
    ] = False,
    suite: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Offer its agents, cases and evaluators in the pages.")
    ] = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Collect OTLP traces and logs, assemble them into runs, and serve the web pages."""
    from ...project.project import open_project
    from ..serving import apply_flags, serve_until_stopped

    ports = {"grpc_port": grpc_port, "http_port": http_port, "web_port": web_port}
    safety = {"tls_cert": tls_cert, "tls_key": tls_key, "allow_anonymous": allow_anonymous or None}
    with open_project(store, config) as project:
        apply_flags(project, {"host": host, "settle": settle, **ports, **safety})
        if suite:
            from ...project.suite import load_suite

            load_suite(suite, project.settings)  # A fault in it is told now, not on a page.
        serve_until_stopped(project, suite=suite, as_json=as_json)


def register(app: typer.Typer) -> None:
    app.command()(serve)
