"""A file of guidelines for a judge, as `tune` writes it and a person may edit it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from ...formats.case_writer import yaml_text
from ...formats.yaml_file import YamlFile
from ...model.run import Run
from ...model.validation import validated
from .transcript import Line, run_lines

MOST_GUIDELINES, MOST_EXAMPLES = 50, 10
_STEP_LENGTH, _STEPS_AT_EACH_END = 400, 20

Sentence = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=2000)]


class Example(BaseModel):
    """It names a stored run and holds none of its text, so that it goes when the run is deleted."""

    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    run: Annotated[
        str, StringConstraints(strip_whitespace=True, to_lower=True, pattern=r"^\s*[0-9a-fA-F]{32}\s*$")
    ]
    verdict: Literal["pass", "fail"]
    lesson: Sentence


class Guidelines(BaseModel):
    model_config = ConfigDict(extra="forbid")

    guidelines: list[Sentence] = Field(default_factory=list, max_length=MOST_GUIDELINES)
    examples: list[Example] = Field(default_factory=list, max_length=MOST_EXAMPLES)


def read_guidelines(path: Path) -> Guidelines:
    """Raises BadInput, naming the file, the line and the cause."""
    file = YamlFile(path)
    with file.located():
        data = file.data
        if isinstance(data, dict):  # A section whose lines are all commented out is empty.
            data = {key: value for key, value in data.items() if value is not None}
        return validated(Guidelines, data)


def write_guidelines(path: Path, guidelines: Guidelines) -> None:
    heading = "# Proposed by a model from people's labels. Each example names a run in the store.\n"
    path.write_text(heading + yaml_text(guidelines.model_dump()), encoding="utf-8")


def example_lines(examples: Sequence[Example], runs: Sequence[Run]) -> list[Line]:
    """One for each example whose run is among `runs`."""
    stored = {run.id: run for run in runs}
    return [
        Line("example", {"verdict": one.verdict, "lesson": one.lesson, "steps": excerpt(stored[one.run])})
        for one in examples
        if one.run in stored
    ]


def excerpt(run: Run, longest: int = _STEP_LENGTH) -> list[str]:
    """The run's first and last steps, each cut to that length."""
    steps = [line.shown(longest) for line in run_lines(run)]
    if (left_out := len(steps) - 2 * _STEPS_AT_EACH_END) > 1:
        steps[_STEPS_AT_EACH_END:-_STEPS_AT_EACH_END] = [f"[… {left_out} steps cut …]"]
    return steps
