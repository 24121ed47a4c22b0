"""Everything as the lines of Dashboards' import file."""

import json
import re
from collections.abc import Collection, Iterator, Mapping

from ...model.values import digest
from ...project.project import Project
from ...store.layout.attribute_layout import AttributeType
from ...store.opensearch.indices import Indices
from ...store.settings import DEFAULT_PREFIX, checked_prefix
from .boards import BOARDS, OTHER_SEARCHES, Row
from .charts import Chart, Json, Search
from .index_patterns import IndexPattern, index_patterns

# Numbers that Dashboards inherited. It refuses higher ones, and without any it runs every old migration.
_MIGRATIONS = {"index-pattern": "7.6.0", "search": "7.9.3", "visualization": "7.10.0", "dashboard": "7.9.3"}
_INDEX = "kibanaSavedObjectMeta.searchSourceJSON.index"
_COLUMNS = 48


def ndjson(
    project: Project, web_url: str, *, workspace: str | None = None, data_source: str | None = None
) -> str:
    """The saved objects, as the lines that Dashboards imports.

    An OpenSearch store is asked for its score names and attributes, so that they are fields too.
    """
    store = project.store
    names: list[str] = []
    charted: Mapping[str, AttributeType] = store.settings.attributes
    if store.settings.is_url:
        charted = store.charted_attributes()
        names = known.body["names"] if (known := store.get_document("meta", "score_names")) else []
    prefix = checked_prefix(store.settings.prefix)
    # An id belongs to one workspace, and Dashboards reads what precedes a "_" in it as a data source's id.
    owner = (
        f"spanjudge-{digest([prefix, workspace, data_source])[:12]}" if workspace or data_source else prefix
    )
    settings = project.settings
    in_project = "" if settings.server is settings else f"?project={settings.project}"
    objects = _Objects(prefix, owner).all(
        charted, names, web_url.rstrip("/") + "/runs/{{value}}" + in_project
    )
    return "".join(json.dumps(saved) + "\n" for saved in objects)


class _Objects:
    """Collects the saved objects.

    Ids are fixed, so installing again replaces them. They begin with `owner`, so stores can share.
    """

    def __init__(self, prefix: str, owner: str) -> None:
        self._prefix, self._owner = prefix, owner

    def all(
        self, charted: Mapping[str, AttributeType], score_names: Collection[str], run_url: str
    ) -> Iterator[Json]:
        patterns = index_patterns(Indices(self._prefix), charted, score_names, run_url)
        yield from (self._index_pattern(kind, pattern) for kind, pattern in patterns.items())
        for panel in (*OTHER_SEARCHES, *(panel for rows in BOARDS.values() for row in rows for panel in row)):
            time_field = patterns[panel.source].time_field
            yield self._chart(panel) if isinstance(panel, Chart) else self._search(panel, time_field)
        yield from (self._dashboard(title, rows) for title, rows in BOARDS.items())

    def _id(self, kind: str, name: str) -> str:
        return f"{self._owner}-{kind}-{re.sub('[^a-z]+', '-', name.lower())}"

    def _object(self, kind: str, name: str, attributes: Json, references: list[Json]) -> Json:
        head = {"type": kind, "id": self._id(kind, name), "migrationVersion": {kind: _MIGRATIONS[kind]}}
        return {**head, "attributes": attributes, "references": references}

    def _titled(self, kind: str, title: str, attributes: Json, source: Json, references: list[Json]) -> Json:
        owner = "spanjudge" if self._prefix == DEFAULT_PREFIX else f"spanjudge ({self._prefix})"
        shared = {"title": f"{owner}: {title}", "description": "", "version": 1}
        meta = {"kibanaSavedObjectMeta": {"searchSourceJSON": json.dumps(source)}}
        return self._object(kind, title, shared | attributes | meta, references)

    def _on_index(self, kind: str, panel: Chart | Search, attributes: Json) -> Json:
        reference = {"name": _INDEX, "type": "index-pattern", "id": self._id("index-pattern", panel.source)}
        return self._titled(
            kind, panel.title, attributes, _source(panel.query) | {"indexRefName": _INDEX}, [reference]
        )

    def _index_pattern(self, kind: str, pattern: IndexPattern) -> Json:
        attributes = {"title": pattern.title, "timeFieldName": pattern.time_field}
        attributes |= {"fields": json.dumps(pattern.fields), "fieldFormatMap": json.dumps(pattern.formats)}
        if pattern.signal:
            attributes["signalType"] = pattern.signal
        if pattern.hidden:
            attributes["sourceFilters"] = json.dumps([{"value": name} for name in pattern.hidden])
        return self._object("index-pattern", kind, attributes, [])

    def _search(self, search: Search, time_field: str) -> Json:
        return self._on_index(
            "search", search, {"hits": 0, "columns": list(search.columns), "sort": [[time_field, "desc"]]}
        )

    def _chart(self, chart: Chart) -> Json:
        state = {"title": chart.title, "type": chart.type, "params": chart.params, "aggs": chart.aggs}
        return self._on_index("visualization", chart, {"visState": json.dumps(state), "uiStateJSON": "{}"})

    def _dashboard(self, title: str, rows: list[Row]) -> Json:
        panels: list[Json] = []
        references, top = [], 0
        for row in rows:
            height, width = 7 if getattr(row[0], "type", None) == "metric" else 14, _COLUMNS // len(row)
            for column, panel in enumerate(row):
                number, kind = str(len(panels)), "visualization" if isinstance(panel, Chart) else "search"
                grid = {"x": column * width, "y": top, "w": width, "h": height, "i": number}
                shown = {"version": "2.11.0", "embeddableConfig": {}, "title": panel.title}
                panels.append(
                    {**shown, "panelIndex": number, "gridData": grid, "panelRefName": f"panel_{number}"}
                )
                references.append(
                    {"name": f"panel_{number}", "type": kind, "id": self._id(kind, panel.title)}
                )
            top += height
        attributes = {
            "hits": 0,
            "panelsJSON": json.dumps(panels),
            "optionsJSON": json.dumps({"useMargins": True, "hidePanelTitles": False}),
            "timeRestore": True,
            "timeFrom": "now-7d",
            "timeTo": "now",
        }
        return self._titled("dashboard", title, attributes, _source(""), references)


def _source(query: str) -> Json:
    return {"query": {"query": query, "language": "kuery"}, "filter": []}
