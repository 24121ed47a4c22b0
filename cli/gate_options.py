"""The flags that `run` and `report` share for CI."""

from pathlib import Path
from typing import Annotated

import typer

FailUnderOption = Annotated[
    list[str] | None,
    typer.Option(
        "--fail-under",
        metavar="[SCORE=]RATE",
        help="Exit with 1 below this pass rate: 0.9 or 90%. May be repeated.",
    ),
]
BaselineOption = Annotated[
    str | None,
    typer.Option(
        "--baseline",
        metavar="EXPERIMENT|FILE",
        help="Exit with 1 if these cases do worse than in this experiment or file.",
    ),
]
AllowOption = Annotated[
    list[str] | None,
    typer.Option(
        "--allow",
        metavar="KINDS",
        help="Scores that do not fail a gate: error,skipped,unstated,off-script,stale,missing.",
    ),
]
RegressionOption = Annotated[
    bool,
    typer.Option(
        "--fail-on-regression",
        help="Exit with 1 if a case always passed in the baseline, and now always fails.",
    ),
]
MaxRiseOption = Annotated[
    list[str] | None,
    typer.Option(
        "--max-rise",
        metavar="FIGURE=N%",
        help="Exit with 1 if cost or latency exceeds the baseline's by more: cost=20%. May be repeated.",
    ),
]
SaveBaselineOption = Annotated[
    Path | None, typer.Option("--save-baseline", metavar="FILE", help="Write the verdicts, for --baseline.")
]
JunitOption = Annotated[Path | None, typer.Option("--junit", metavar="FILE", help="Write JUnit XML.")]
MarkdownOption = Annotated[Path | None, typer.Option("--markdown", metavar="FILE", help="Write a summary.")]
