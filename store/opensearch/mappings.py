"""The mapping of each kind of index. Nothing that an agent sends can add a field."""

from collections.abc import Mapping

from ..fields import STORED_FIELDS, WORD_COLUMNS, attribute_field
from ..layout.attribute_layout import AttributeType
from ..layout.span_document import STANDARD_ATTRIBUTES
from ..words import UNSPACED
from .cluster import Json

# Whoever writes a run's words has split them already. What people type in Discover is split in the same way,
# and keeping the original beside its parts makes OpenSearch look for the parts as a phrase.
_WORD_BREAKS = rf"[^\p{{L}}\p{{N}}\s]+|(?<=[{UNSPACED}])(?=\S)|(?<=\S)(?=[{UNSPACED}])"
_AT_HYPHENS = dict.fromkeys(("split_on_case_change", "split_on_numerics", "stem_english_possessive"), False)
ANALYSIS = {
    "analyzer": {
        "words": {"tokenizer": "whitespace", "filter": ["lowercase"]},
        "typed": {
            "char_filter": ["folds", "breaks"],
            "tokenizer": "whitespace",
            "filter": ["parts", "lowercase"],
        },
    },
    "char_filter": {
        "folds": {"type": "mapping", "mappings": ["ß=>ss", "ς=>σ"]},
        "breaks": {"type": "pattern_replace", "pattern": _WORD_BREAKS, "replacement": "-"},
    },
    "filter": {
        "parts": {
            "type": "word_delimiter_graph",
            "preserve_original": True,
            "adjust_offsets": False,
            **_AT_HYPHENS,
        }
    },
}
# Where Discover looks for a bare word.
SEARCHED = ["words.*", "id", "agent", "service", "experiment", "case_id", "tools"]

_LONG, _DOUBLE, _BOOLEAN = {"type": "long"}, {"type": "double"}, {"type": "boolean"}
_INTEGER = {"type": "integer", "ignore_malformed": True}
_NANOS, _DATE = {"type": "date_nanos"}, {"type": "date"}
_SIZE = {"type": "long", "index": False}
_TEXT = {"type": "text", "norms": False}
_KEPT = {"type": "object", "enabled": False}  # In the source, and never parsed.


def _keyword(longest: int = 1024) -> Json:
    return {"type": "keyword", "ignore_above": longest}


def _object(properties: Json, **options: object) -> Json:
    return {"type": "object", "dynamic": False, "properties": properties, **options}


_BY_KIND = {"keyword": _keyword(), "number": _DOUBLE, "time": _DATE, "boolean": _BOOLEAN}
_SCORE_PARTS = {"status": _keyword(), "value": _DOUBLE, "stale": _BOOLEAN}
SCORE_FIELDS = {**_SCORE_PARTS, "explanation": {"type": "text", "index": False}}


def mappings(charted: Mapping[str, AttributeType]) -> dict[str, Json]:
    evidence = {"traceId": _keyword(32), "recordId": _keyword(), "receivedAt": _NANOS, "sizeInBytes": _SIZE}
    kinds = {
        "spans": {"properties": _spans(charted)},
        "logs": {"properties": {**_logs(charted), **evidence}},
        "services": {"properties": _services()},
        "captures": {"properties": evidence},
        "claims": {"properties": {**evidence, "join_keys": _keyword()}},
        "pending": {
            "properties": {"marked_ns": _LONG, "due_ns": _LONG, "queue": _keyword(), "partition": _keyword()}
        },
        "runs": _runs(charted),
        "scores": {"properties": _scores()},
        "documents": {
            "properties": {"kind": _keyword(), "id": _keyword(), "tags": _keyword(), "time_ns": _LONG}
        },
    }
    shared = {"dynamic": False, "date_detection": False}
    return {kind: {**shared, "_meta": {"spanjudge": kind}, **mapping} for kind, mapping in kinds.items()}


def _telemetry(charted: Mapping[str, AttributeType]) -> Json:
    attributes = _object(
        {
            key: _keyword(256) if kind == "keyword" else _TEXT if kind == "text" else {"type": kind}
            for key, kind in {**charted, **STANDARD_ATTRIBUTES}.items()
        }
    )
    return {
        "traceId": _keyword(32),
        "spanId": _keyword(16),
        "serviceName": _keyword(256),
        "receivedAt": _NANOS,
        "sizeInBytes": _SIZE,
        "attributes": attributes,
        "resource": _object({"attributes": attributes}),
        "instrumentationScope": _object({"name": _keyword(256), "version": _keyword(256)}),
        "droppedAttributesCount": _INTEGER,
    }


def _spans(charted: Mapping[str, AttributeType]) -> Json:
    return {
        **_telemetry(charted),
        "parentSpanId": _keyword(16),
        "name": _keyword(),
        "traceState": _keyword(),
        "kind": _keyword(32),
        "startTime": _NANOS,
        "endTime": _NANOS,
        "durationInNanos": _LONG,
        "endPrecedesStart": _BOOLEAN,
        "status": _object({"code": _INTEGER, "message": _keyword(2048)}),
        "traceGroup": _keyword(),
        "traceGroupFields": _object({"endTime": _NANOS, "durationInNanos": _LONG, "statusCode": _INTEGER}),
        "events": _object({"name": _keyword(256), "time": _NANOS, "attributes": _KEPT}, type="nested"),
        "links": _object(
            {"traceId": _keyword(32), "spanId": _keyword(16), "attributes": _KEPT}, type="nested"
        ),
        "droppedEventsCount": _INTEGER,
        "droppedLinksCount": _INTEGER,
    }


def _logs(charted: Mapping[str, AttributeType]) -> Json:
    return {
        **_telemetry(charted),
        "time": _NANOS,
        "observedTime": _NANOS,
        "eventName": _keyword(256),
        "severity": _object({"text": _keyword(32), "number": _INTEGER}),
        "body": _TEXT,
    }


def _services() -> Json:
    called = _object({"domain": _keyword(), "resource": _keyword()})
    names = {name: _keyword() for name in ("hashId", "serviceName", "kind", "traceGroupName")}
    return {**names, "destination": called, "target": called, "receivedAt": _NANOS}


def _runs(charted: Mapping[str, AttributeType]) -> Json:
    words = {"type": "text", "analyzer": "words", "search_analyzer": "typed", "norms": False}
    listed = {key: attribute_field(key, kind) for key, kind in charted.items() if kind != "text"}
    return {
        # The words repeat the run's text, and every write sends a whole document.
        "_source": {"excludes": ["words"]},
        "dynamic_templates": [
            {f"score_{part}": {"path_match": f"scores.*.{part}", "mapping": mapping}}
            for part, mapping in SCORE_FIELDS.items()
        ],
        "properties": {
            **{name: _BY_KIND[field.kind] for name, field in STORED_FIELDS.items()},
            **dict.fromkeys(("input", "output", "error"), _TEXT),
            "words": _object(dict.fromkeys(WORD_COLUMNS, words)),
            "attributes": _object({key: _BY_KIND[field.kind] for key, field in listed.items()}),
            # Only the names that the store has registered are written here. The rest go to `more_scores`.
            "scores": {"type": "object", "dynamic": True},
            "more_scores": _object({"name": _keyword(), **_SCORE_PARTS}, type="nested"),
            "passed": _DOUBLE,
            "score_outcomes": _keyword(),
            "error_summary": _keyword(),
            "finding_titles": _keyword(),
            "model_mix": _keyword(),
            "call_figures": {"type": "keyword", "index": False},
            "has": _keyword(),
            "join_keys": _keyword(),
            "merged_into": _keyword(),
            "build_id": _keyword(),
            "stored": _KEPT,
        },
    }


def _scores() -> Json:
    keywords = "id run_id name status evaluator fingerprint agent experiment experiment_id case_id"
    return {
        **{name: _keyword() for name in keywords.split()},
        "value": _DOUBLE,
        "trial": _LONG,
        "explanation": _TEXT,
        "time": _DATE,
        "@timestamp": {"type": "date_nanos"},  # The same time. Releases of Agent Traces differ in the name.
        **evaluation_event(),
    }


def evaluation_event() -> Json:
    """What Agent Traces asks of an evaluation. It refuses an index that lacks one of these fields."""
    names = (
        *(
            "gen_ai.evaluation.name",
            "gen_ai.evaluation.score.label",
            "gen_ai.agent.name",
            "gen_ai.agent.version",
        ),
        *("gen_ai.conversation.id", "gen_ai.prompt.version", "error.type"),
        *("opensearch.gen_ai.evaluation.level", "opensearch.gen_ai.evaluation.evaluator.version"),
        *(
            "opensearch.gen_ai.evaluation.score.direction",
            "test.case.id",
            "test.suite.name",
            "test.suite.run.id",
        ),
    )
    bounds = (f"opensearch.gen_ai.evaluation.score.{bound}" for bound in ("min", "max", "threshold"))
    attributes = dict.fromkeys(names, _keyword()) | dict.fromkeys(
        ("gen_ai.evaluation.score.value", *bounds), _DOUBLE
    )
    attributes["gen_ai.evaluation.explanation"] = {"type": "text", "index": False}
    return {
        **dict.fromkeys(("traceId", "spanId", "eventName"), _keyword()),
        "attributes": _object(attributes),
    }
