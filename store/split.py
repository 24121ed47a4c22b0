"""What the builds of a trace know of each other, where it gives several runs."""

import msgspec


class Split(msgspec.Struct):
    """One run's share of its trace. The build with the trace's id has one even once its run is deleted."""

    trace_id: str
    name: str = ""  # Its id comes from this. The first run has none.
    records: list[str] = []  # Its evidence, by `own_id`.
    anchor: str = ""  # One of these that no other run has.
    parents: list[str] = []  # The parents of its spans that came, and are not its own.
    later_runs: list[str] = []  # Only the build with the trace's id lists them.
