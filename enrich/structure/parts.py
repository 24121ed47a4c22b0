"""Where a trace holds several independent requests, each of which is a run."""

from ...model.evidence import Evidence


def trace_parts(evidence: Evidence) -> dict[str, Evidence]:
    """The evidence of each run, the first run's first. A record may be in several parts, or in none.

    A later run's id comes from its key, so a key must not change as more spans arrive. The id of the
    request's outermost span is a good one.
    """
    return {"": evidence}
