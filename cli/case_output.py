"""Cases that were made from runs, printed or written to a file."""

from pathlib import Path

from ..formats.case_writer import cases_text, written_format
from ..model.case import Case
from ..model.errors import BadInput
from ..model.wording import counted
from .output import note, print_json


def check_output(output: Path | None) -> None:
    if output and written_format(output) and output.exists():
        raise BadInput(f"{output} exists, and may hold cases that were edited: name a new file")


def give_cases(cases: list[Case], unknown: int, store: str, output: Path | None, *, as_json: bool) -> None:
    """`unknown` counts the runs that gave no case."""
    form = written_format(output) if output else "jsonl" if as_json else "yaml"
    without_input = f"{counted(unknown, 'run')} whose input is unknown"
    if not cases:
        raise BadInput(f"only {without_input} matched" if unknown else f"no runs match in {store}")
    if unknown:
        note(f"Left out {without_input}.")
    if not output:
        print(cases_text(cases, form), end="")
        return
    output.write_text(cases_text(cases, form), encoding="utf-8")
    if as_json:
        print_json({"cases": len(cases), "left_out": unknown})
    else:
        print(f"Wrote {counted(len(cases), 'case')} to {output}.")
        expects = any(
            key.startswith("expected_") for case in cases for key in case.model_dump(exclude_none=True)
        )
        first = "Name it" if expects else "Add what should have happened, then name it"
        note(f"{first} in a suite, as `cases: {output}`.")
