"""Stored runs, as records, as a data frame or as a file."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from ..model.errors import BadInput
from ..model.run import Run
from ..project import exporting
from ..project.project import Project
from ..scoring.prompts import with_whole_prompts

if TYPE_CHECKING:
    import pandas

Rows = Literal["runs", "steps", "tool_calls", "model_calls", "scores", "annotations"]


def runs(project: Project, where: str | None = None, *, limit: int | None = None) -> Iterator[Run]:
    """Whole runs, newest first. They are read from the store as they are taken."""
    return project.store.find_runs(project.store.parse(where), limit=_checked(limit), steps=True)


def get_run(project: Project, id: str) -> Run:
    """By its id or a trace's, or the start of one."""
    return with_whole_prompts(project.store, project.store.get_run(id))


def frame(
    project: Project,
    where: str | None = None,
    *,
    of: Rows = "runs",
    columns: Sequence[str] | None = None,
    limit: int | None = None,
) -> "pandas.DataFrame":
    """A row for each run, or each of their steps, calls or scores. `limit` counts runs."""
    try:
        import pandas
        import pyarrow
    except ImportError:
        raise BadInput("`frame` needs pandas and pyarrow: install spanjudge's `pandas` extra") from None
    from ..formats.run_parquet import record_batches, schema_of

    table, found = exporting.tabulated(project.store, project.store.parse(where), of, _checked(limit))
    if columns is not None:
        table = table.only([columns] if isinstance(columns, str) else columns)
    # Left to itself, pandas would turn a count with a gap into a float, and a flag into an object.
    nullable = {
        pyarrow.int64(): pandas.Int64Dtype(),
        pyarrow.bool_(): pandas.BooleanDtype(),
        pyarrow.string(): pandas.StringDtype("pyarrow"),
    }
    arrow = pyarrow.Table.from_batches(record_batches(table, found), schema_of(table))
    made = arrow.to_pandas(types_mapper=nullable.get)
    for name, kind in table.columns.items():
        if kind in ("words", "lines"):  # Lists compare as people expect, and NumPy's arrays do not.
            made[name] = pandas.Series(arrow[name].to_pylist(), dtype=object)
    return made


def export_runs(
    project: Project,
    path: str | Path,
    *,
    where: str | None = None,
    format: Literal["jsonl", "csv", "parquet"] | None = None,
    of: Rows = "runs",
) -> int:
    """What `spanjudge runs export` does. Returns the number of lines or rows."""
    form = exporting.format_for(Path(path), format)
    return exporting.export_file(project.store, project.store.parse(where), Path(path), form, of)


def _checked(limit: int | None) -> int | None:
    if limit is not None and limit < 0:
        raise BadInput(f"limit must be 0 or more, not {limit}")
    return limit
