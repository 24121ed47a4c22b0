"""MLflow's traces: `Trace.to_json()`, its command line's JSON, and the rows of `search_traces`."""

import json

from ...model.telemetry import Log, Resource, Scope
from ..otlp import Decoded, InvalidRecord
from . import fields
from .fields import Object, Reader, get, mapping, objects, text
from .flat_spans import read_span

_SCOPE = Scope("mlflow.tracing.provider")
_IDS = {"mlflow.trace.session": "session.id", "mlflow.trace.user": "user.id"}


def _knows(record: Object) -> bool:
    info = record.get("info")
    if isinstance(info, dict):
        return "data" in record and ("trace_id" in info or "request_id" in info)
    return "spans" in record and ("trace_metadata" in record or "request_metadata" in record)


def _read(record: Object, decoded: Decoded, depth: int) -> None:
    info = mapping(record, "info") or record
    listed = objects(mapping(record, "data") or record, "spans")
    if not listed:
        raise InvalidRecord(f"the trace {text(info, 'traceId', 'requestId')[:40]} was exported without spans")
    tags, metadata = mapping(info, "tags"), mapping(info, "traceMetadata", "requestMetadata")
    # MLflow keeps the resource among the tags.
    resource = {key: value for key, value in tags.items() if key.startswith("service.")}
    own = {
        key: value for key, value in (metadata | tags).items() if not key.startswith(("mlflow.", "service."))
    }
    about = {f"mlflow.traceTag.{key}": value for key, value in own.items()}
    about |= {ours: metadata[theirs] for theirs, ours in _IDS.items() if theirs in metadata}
    trace = ""
    for item in listed:
        try:
            span = read_span(item, depth)
            span.resource, span.scope = Resource(fields.attributes(resource, depth)), _SCOPE
            span.attributes.setdefault("mlflow.spanType", json.dumps(text(item, "spanType") or "UNKNOWN"))
            if not span.parent_span_id:
                span.attributes |= fields.attributes(about, depth)
        except InvalidRecord as problem:
            decoded.reject("span", item.get("name", ""), problem)
            continue
        decoded.evidence.add(span)
        trace = span.trace_id
    for assessment in objects(info, "assessments") if trace else ():
        # An expectation is no score, and an invalid assessment has been overridden.
        if mapping(assessment, "feedback") and assessment.get("valid") is not False:
            decoded.evidence.add(_score(trace, assessment))


def _score(trace: str, assessment: Object) -> Log:
    feedback, at_ns = (
        mapping(assessment, "feedback"),
        fields.nanos(assessment, "lastUpdateTime", "createTime"),
    )
    name, error = text(assessment, "assessmentName", "name"), mapping(feedback, "error")
    why = text(assessment, "rationale") or text(error, "errorMessage")
    log = fields.score(trace, name, at_ns, get(feedback, "value"), explanation=why)
    if error:
        log.attributes["error.type"] = text(error, "errorCode") or "error"
    return log


READER = Reader(_knows, _read)
