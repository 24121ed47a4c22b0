"""A table of runs in Arrow's columns, for Parquet files and data frames."""

from collections.abc import Iterable, Iterator
from typing import IO, Any

from ..model.errors import BadInput
from ..model.run import Run
from .run_tables import Table

try:
    import pyarrow as pa
    import pyarrow.parquet as pq
except ImportError:
    raise BadInput("Parquet needs pyarrow: install it, or spanjudge's `parquet` extra") from None

_TYPES = {
    "text": pa.string(),
    "integer": pa.int64(),
    "real": pa.float64(),
    "boolean": pa.bool_(),
    "time": pa.timestamp("us", "UTC"),
    "words": pa.list_(pa.string()),
    "lines": pa.list_(pa.string()),
}
_BATCH_BYTES, _CELL_BYTES = 16_000_000, 32


def schema_of(table: Table) -> Any:
    return pa.schema([(name, _TYPES[kind]) for name, kind in table.columns.items()])


def record_batches(table: Table, runs: Iterable[Run]) -> Iterator[Any]:
    schema, rows, size = schema_of(table), [], 0
    for row in table.rows(runs):
        rows.append(row)
        size += sum(map(_size, row))
        if size >= _BATCH_BYTES:
            yield pa.record_batch([*zip(*rows, strict=True)], schema=schema)
            rows, size = [], 0
    if rows:
        yield pa.record_batch([*zip(*rows, strict=True)], schema=schema)


def write_parquet(table: Table, runs: Iterable[Run], out: IO[bytes]) -> int:
    """Returns the number of rows."""
    written = 0
    with pq.ParquetWriter(out, schema_of(table), compression="zstd") as writer:
        for batch in record_batches(table, runs):
            writer.write_batch(batch)
            written += batch.num_rows
    return written


def _size(value: Any) -> int:
    if isinstance(value, list):
        return _CELL_BYTES + sum(map(_size, value))
    return _CELL_BYTES + (len(value) if isinstance(value, str) else 0)
