"""Adds recordings to the cases in a file. What else it holds stays as it is, comments too."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..model.case import Case
from ..model.errors import BadInput
from .case_files import read_cases
from .case_writer import cases_text, written_format
from .yaml_edit import changed, rewrite
from .yaml_file import YamlFile


def update_recordings(path: Path, cases: Sequence[Case]) -> None:
    """`cases` are the file's own, in its order, each with any further `recorded_tools` and `origin`."""
    form, before = written_format(path), read_cases(path)

    def update(text: str) -> str:
        if form != "yaml":
            return cases_text(cases, form)
        data = YamlFile(path).data
        place: list[str | int] = ["cases"] if isinstance(data, dict) else []
        entries = data.get("cases", ()) if place else data
        for at, (entry, old, new) in enumerate(zip(entries, before, cases, strict=False)):
            if old != new:
                more = {key: _extended(entry, old, new, key) for key in ("recorded_tools", "origin")}
                text = changed(text, entry, entry | more, [*place, at])
        return text

    def check(written: Path) -> None:
        with suppress(BadInput):
            if [*map(_recorded, read_cases(written))] == [*map(_recorded, cases)]:
                return
        raise BadInput(f"{path} is laid out in a way that cannot be edited, so it was left as it is")

    rewrite(path, update, check)


def _extended(entry: dict[str, Any], old: Case, new: Case, key: str) -> list[Any]:
    written = entry.get(key) or []
    added = getattr(new, key)[len(getattr(old, key)) :]
    return [
        *(written if isinstance(written, list) else [written]),
        *(one.model_dump(mode="json", exclude_defaults=True) for one in added),
    ]


def _recorded(case: Case) -> Any:
    return case.id, case.recorded_tools, case.origin
