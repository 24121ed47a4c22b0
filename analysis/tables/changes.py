"""What changed between two sets of runs."""

from collections.abc import Iterator, Sequence

from ..changes.change import Change
from ..changes.versions import VersionChanges
from .blocks import Block, Heading, Table, Words
from .experiments import TONES


def change_blocks(changes: Sequence[Change], heading: str = "What changed") -> Iterator[Block]:
    yield Heading(heading)
    if not changes:
        yield "No change was found in the prompt, the tools, the models or the figures."
        return
    rows: list[list[object]] = []
    for change in changes:
        kind = Words(change.kind.replace("_", " "), TONES[change.verdict] if change.verdict else "plain")
        rows.append([kind, change.text])
        rows += (["", line] for line in (change.diff or "").split("\n") if line)
    yield Table((), rows)


def changed_blocks(changed: VersionChanges) -> Iterator[Block]:
    return change_blocks(changed.changes, f"What changed from {changed.previous} to {changed.version}")
