"""Other tools' exports, turned into the spans that their own senders would have written."""

from typing import Any

from ..otlp import Decoded, InvalidRecord
from . import flat_spans, langfuse, langsmith, mlflow, phoenix
from .fields import Reader

# The first to recognise a record reads it. Phoenix's spans are flat ones with more to them.
_READERS = (mlflow.READER, langsmith.READER, phoenix.READER, flat_spans.READER, langfuse.READER)
# The keys under which their APIs list records.
_LISTS = ("data", "traces", "runs", "spans", "items")


def read_exported(record: dict[str, Any], max_depth: int) -> Decoded | None:
    """None if the record is neither from one of these tools nor a list of such records."""
    if _reader(record):
        items = [record]
    else:
        items = next((record[key] for key in _LISTS if isinstance(record.get(key), list)), [])
        if not any(map(_reader, items)):
            return None
    decoded = Decoded()
    for item in items:
        try:
            if not (reader := _reader(item)):
                raise InvalidRecord("it is not like the others in its list")
            reader.read(item, decoded, max_depth)
        except InvalidRecord as problem:
            decoded.reject("record", item.get("name", "") if isinstance(item, dict) else item, problem)
    return decoded


def _reader(record: Any) -> Reader | None:
    return next((one for one in _READERS if one.knows(record)), None) if isinstance(record, dict) else None
