"""The kinds of panel, as the `visState` that Dashboards keeps."""

from collections.abc import Sequence
from typing import Any, NamedTuple

Json = dict[str, Any]

_AXIS = "ValueAxis-1"


class Measure(NamedTuple):
    label: str
    type: str
    field: str | None = None
    percent: int | None = None


class Split(NamedTuple):
    label: str
    field: str
    size: int = 20


class Chart(NamedTuple):
    title: str
    type: str
    params: Json
    aggs: list[Json]
    query: str
    source: str


class Search(NamedTuple):
    title: str
    query: str
    columns: Sequence[str]
    source: str = "runs"


def tiles(title: str, *measures: Measure, query: str = "") -> Chart:
    style = {"bgFill": "#000", "bgColor": False, "labelColor": False, "subText": "", "fontSize": 32}
    metric = {
        "percentageMode": False,
        "useRanges": False,
        "colorSchema": "Green to Red",
        "metricColorMode": "None",
        "colorsRange": [{"from": 0, "to": 10_000}],
        "labels": {"show": True},
        "invertColors": False,
        "style": style,
    }
    params = {"type": "metric", "addTooltip": True, "addLegend": False, "metric": metric}
    return Chart(title, "metric", params, _aggs(measures), query, "runs")


def table(
    title: str, splits: Sequence[Split], *measures: Measure, query: str = "", source: str = "runs"
) -> Chart:
    """A table of measures, with a row for each group. Rows are ordered by the first measure."""
    params = {
        "perPage": 10,
        "showPartialRows": False,
        "showMetricsAtAllLevels": False,
        "showTotal": False,
        "totalFunc": "sum",
    }
    return Chart(
        title, "table", params, _aggs(measures, *(_terms(split, "bucket") for split in splits)), query, source
    )


def pie(title: str, split: Split, measure: Measure, query: str = "") -> Chart:
    labels = {"show": True, "values": True, "last_level": True, "truncate": 100}
    params = {
        "type": "pie",
        "addTooltip": True,
        "addLegend": True,
        "legendPosition": "right",
        "isDonut": True,
    }
    return Chart(
        title, "pie", {**params, "labels": labels}, _aggs([measure], _terms(split, "segment")), query, "runs"
    )


def over_time(title: str, shape: str, *measures: Measure, by: Split | None = None, query: str = "") -> Chart:
    """A chart of measures over time. `shape` is `line`, or `histogram` for stacked bars."""
    times = {"field": "time", "interval": "auto", "min_doc_count": 1, "extended_bounds": {}}
    x_axis = {"type": "date_histogram", "schema": "segment", "params": times}
    return _with_axes(title, shape, measures, x_axis, by, query)


def bars(title: str, across: Split, measure: Measure, by: Split | None = None, query: str = "") -> Chart:
    return _with_axes(title, "histogram", [measure], _terms(across, "segment"), by, query)


def _with_axes(
    title: str, shape: str, measures: Sequence[Measure], x_axis: Json, by: Split | None, query: str
) -> Chart:
    axis = {"show": True, "style": {}, "labels": {"show": True, "truncate": 100}}
    adds_up = shape == "histogram" and measures[0].type in ("count", "sum")
    series = {"show": True, "type": shape, "mode": "stacked" if adds_up else "normal", "valueAxis": _AXIS}
    series |= {"drawLinesBetweenPoints": True, "showCircles": True, "lineWidth": 2, "interpolate": "linear"}
    params = {
        "type": shape,
        "addTooltip": True,
        "addLegend": True,
        "legendPosition": "right",
        "addTimeMarker": False,
        "times": [],
        "grid": {"categoryLines": False},
        "categoryAxes": [
            {
                **axis,
                "id": "CategoryAxis-1",
                "type": "category",
                "position": "bottom",
                "scale": {"type": "linear"},
                "title": {},
            }
        ],
        "valueAxes": [
            {
                **axis,
                "id": _AXIS,
                "name": "LeftAxis-1",
                "type": "value",
                "position": "left",
                "scale": {"type": "linear", "mode": "normal"},
                "title": {"text": measures[0].label if len(measures) == 1 else ""},
            }
        ],
        "seriesParams": [
            {**series, "data": {"id": str(n), "label": m.label}} for n, m in enumerate(measures, 1)
        ],
    }
    return Chart(
        title, shape, params, _aggs(measures, x_axis, *([_terms(by, "group")] if by else [])), query, "runs"
    )


def _terms(split: Split, schema: str) -> Json:
    params = {
        "field": split.field,
        "size": split.size,
        "order": "desc",
        "orderBy": "1",
        "customLabel": split.label,
    }
    return {"type": "terms", "schema": schema, "params": params}


def _aggs(measures: Sequence[Measure], *buckets: Json) -> list[Json]:
    def metric(measure: Measure) -> Json:
        params = {
            "customLabel": measure.label,
            "field": measure.field,
            "percents": measure.percent and [measure.percent],
        }
        return {"type": measure.type, "schema": "metric", "params": {k: v for k, v in params.items() if v}}

    listed = [*map(metric, measures), *buckets]
    return [{"id": str(number), "enabled": True, **agg} for number, agg in enumerate(listed, 1)]
