"""Groups of runs and their measures, from the `runs` table."""

from collections.abc import Iterator, Sequence
from typing import Any

import msgspec

from ..aggregates import PERCENTILES, Count, Group, Grouping, Measure, Periods
from ..conditions import Condition
from ..fields import SCORE_OUTCOMES, Field
from .database import Database
from .schema import column
from .where import to_sql

_Sql = tuple[str, list[Any]]


def aggregate(
    database: Database, where: Condition, by: Sequence[Grouping], measures: Sequence[Measure]
) -> Iterator[Group]:
    keys = [_key(grouping, f"list_{place}") for place, grouping in enumerate(by)]
    lists = [_list(grouping, f"list_{place}") for place, grouping in enumerate(by)]
    # Two percentiles of one field share their column.
    asked = [_measure(measure) for measure in measures]
    columns = [sql for place, sql in enumerate(asked) if asked.index(sql) == place]
    selected, condition = [*keys, ("count(*)", []), *columns], to_sql(where)
    grouped = f"GROUP BY {', '.join(str(place + 1) for place in range(len(by)))}" if by else ""
    rows = database.read(
        f"""SELECT {", ".join(sql for sql, _ in selected)} FROM runs {" ".join(sql for sql, _ in lists)}
        WHERE {condition[0]} {grouped}""",
        [parameter for _, parameters in (*selected, *lists, condition) for parameter in parameters],
    )
    places = [columns.index(sql) for sql in asked]
    return (_group(row[: len(by)], *row[len(by) :], measures=measures, places=places) for row in rows)


def run_values(
    database: Database, where: Condition, fields: Sequence[Field], limit: int | None
) -> Iterator[tuple[str, list[Any], str | None]]:
    selected = [(f"json(runs.{column(f.name)})", []) if f.many else _value(f) for f in fields]
    condition = to_sql(where)
    newest = "" if limit is None else f"ORDER BY time DESC, id DESC LIMIT {limit:d}"
    lines = database.lines(
        f"""SELECT json_array({", ".join(["id", *(sql for sql, _ in selected)])})
            || char(9) || ifnull(call_figures, '')
        FROM runs LEFT JOIN run_calls USING (number) WHERE {condition[0]} {newest}""",
        [parameter for _, parameters in (*selected, condition) for parameter in parameters],
    )
    for line in lines:
        row, _, calls = line.partition("\t")
        run_id, *values = msgspec.json.decode(row)
        yield run_id, values, calls


def last_scored(database: Database, name: str) -> dict[str, float]:
    rows = database.read(  # `instr` passes over other scores unparsed.
        """SELECT json_extract(body, '$.score.fingerprint'),
            max(julianday(json_extract(body, '$.score.scored_at')))
        FROM scores WHERE instr(body, ?) AND json_extract(body, '$.name') = ? GROUP BY 1""",
        [f'"name":{msgspec.json.encode(name).decode()}', name],
    )
    return {fingerprint: day or 0 for fingerprint, day in rows}


def _group(key: Any, runs: int, *found: Any, measures: Sequence[Measure], places: list[int]) -> Group:
    columns = [sorted(msgspec.json.decode(f"[{v}]")) if isinstance(v, str) else v for v in found]
    values = [
        value[len(value) * PERCENTILES[measure.kind] // 100]
        if isinstance(value := columns[place], list) and not isinstance(measure, Count)
        else value
        for measure, place in zip(measures, places, strict=True)
    ]
    return Group(tuple(key), runs, tuple(values))


def _key(grouping: Grouping, alias: str) -> _Sql:
    if isinstance(grouping, Periods):  # SQLite's remainder has the sign of the dividend.
        start, length = grouping.start_ms, grouping.length_ms
        return "time - ((time - ?) % ? + ?) % ?", [start, length, length, length]
    if grouping == SCORE_OUTCOMES:
        stale, crashed, status = (
            f"json_extract({alias}.value, '$.{p}')" for p in ("stale", "crashed", "status")
        )
        outcome = f"CASE WHEN {stale} THEN 'stale' WHEN {crashed} THEN 'crashed' ELSE {status} END"
        return f"{alias}.key || ': ' || {outcome}", []
    if grouping.many:
        return f"substr({alias}.value, ?)", [len(grouping.prefix) + 1]
    return _value(grouping)


def _list(grouping: Grouping, alias: str) -> _Sql:
    """A run is in the group of each of its values."""
    if isinstance(grouping, Periods) or not grouping.many:
        return "", []
    if grouping == SCORE_OUTCOMES:
        return f"LEFT JOIN json_each(runs.score_values) AS {alias}", []
    prefix, values = grouping.prefix, f"json_each(runs.{column(grouping.name)})"
    return f"LEFT JOIN {values} AS {alias} ON substr({alias}.value, 1, ?) = ?", [len(prefix), prefix]


def _measure(measure: Measure) -> _Sql:
    if isinstance(measure, Count):
        condition, parameters = to_sql(measure.where)
        return f"count(*) FILTER (WHERE {condition})", parameters
    value, parameters = _value(measure.field)
    if measure.kind == "sum":  # As a real number, because integers can overflow.
        return f"sum(({value}) * 1.0)", parameters
    return f"{'group_concat' if measure.kind in PERCENTILES else measure.kind}({value})", parameters


def _value(field: Field) -> _Sql:
    if field.attribute:
        return "(SELECT value FROM json_each(runs.attributes) WHERE key = ?)", [field.name]
    return f"runs.{column(field.name)}", []
