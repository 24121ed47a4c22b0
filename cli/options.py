"""The flags that commands share."""

from pathlib import Path
from typing import Annotated

import typer

StoreOption = Annotated[
    str | None,
    typer.Option(
        "--store",
        metavar="FOLDER|URL",
        help="A folder (SQLite) or an OpenSearch URL. Default: SPANJUDGE_STORE, the settings, .spanjudge.",
    ),
]
ConfigOption = Annotated[
    Path | None,
    typer.Option("--config", metavar="FILE", help="The settings. Default: SPANJUDGE_CONFIG, spanjudge.yaml."),
]
ProjectOption = Annotated[
    str | None,
    typer.Option("--project", metavar="NAME", help="Default: SPANJUDGE_PROJECT, the project `default`."),
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on stdout.")]
WhereOption = Annotated[
    str | None,
    typer.Option("--where", metavar="QUERY", help="Lucene syntax, such as 'agent:support AND status:error'."),
]
OtlpPortOption = Annotated[
    int | None,
    typer.Option(
        "--otlp-port",
        metavar="PORT",
        min=0,
        max=65535,
        help="Take OTLP (gRPC and HTTP) here, from an agent that is already running. Default: a free port.",
    ),
]
SuiteOption = Annotated[
    Path | None,
    typer.Option("--suite", metavar="FILE", help="Take the agents of this suite, not the settings'."),
]
NoPromptOption = Annotated[
    bool, typer.Option("--no-prompt", help="Check only what can be checked without calling an agent.")
]
CasesOutputOption = Annotated[
    Path | None, typer.Option("--output", "-o", metavar="FILE", help="A new .yaml, .json or .jsonl file.")
]
AppendOption = Annotated[bool, typer.Option("--append", help="Add to that file the cases that it lacks.")]
RecordToolsOption = Annotated[
    bool, typer.Option("--record-tools", help="Keep the tools' schemas and results, to replay without them.")
]
FromStepOption = Annotated[
    str | None,
    typer.Option(metavar="N|diagnosis", help="Start at this step, with all before it as history."),
]
