"""The keys by which a run can claim a trace that ignored the trace context it was sent."""

from ...model.claim import conversation_key, server_run_key
from ...model.evidence import Evidence
from ..decide.identity import attribute_sets, identities


def join_keys(evidence: Evidence) -> list[str]:
    found = set(identities(attribute_sets([*evidence.spans, *evidence.logs])))
    return sorted(
        server_run_key(value) if kind == "run" else conversation_key(value)
        for kind, value in found
        if kind != "user"
    )
