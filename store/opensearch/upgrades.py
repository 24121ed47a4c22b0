"""From the indices of version 1 to today's. A new index gets today's mapping from its template.

A step can be repeated, and is recorded once it is done. So a kill leaves it owed, and several processes may
take it at once. Steps are only ever added. One that a release has taken never changes.
"""

from collections.abc import Collection

from .cluster import Cluster, Json
from .indices import Indices

_KEYWORD = {"type": "keyword", "ignore_above": 1024}

# Each step's new fields, by kind of index.
_STEPS: dict[str, dict[str, Json]] = {
    "teams, tags and metadata": {
        "runs": {
            "format": {"type": "double"},
            **dict.fromkeys(("stop_reason", "agents", "models", "tags", "metadata"), _KEYWORD),
        }
    },
    "sizes of evidence": {
        kind: {"sizeInBytes": {"type": "long", "index": False}}
        for kind in ("spans", "logs", "captures", "claims")
    },
}
STEP_NAMES = list(_STEPS)


def upgrade(cluster: Cluster, indices: Indices, taken: Collection[str]) -> None:
    """Call it after the templates are installed, or an index made in between would lack the fields."""
    for name, step in _STEPS.items():
        for kind, fields in () if name in taken else step.items():
            indices.add_fields(cluster, kind, fields)
