"""Agno under OpenInference. A run that pauses ends well, with a fixed sentence as its output."""

from ..observation import Dialect, Observation

_PAUSED = "I have tools to execute, but "


def _read(seen: Observation) -> None:
    if seen.kind == "agent" and isinstance(seen.output, str) and seen.output.lstrip('"').startswith(_PAUSED):
        seen.stop, seen.output = "paused", None


DIALECT = Dialect(marks=frozenset({"agno.run.id", "agno.agent.id", "agno.team.id"}), read=_read)
