"""The runs and the problems that `import` finds, without a store."""

import io
import json

from expected_runs import runs_of

from spanjudge.formats.evidence_files import read_evidence_file
from spanjudge.model.evidence import Evidence


def read_files(*sources):
    """A source is a path, bytes, text, or data to be written as indented JSON."""
    evidence, problems = Evidence(), []
    for source in sources:
        path = source if hasattr(source, "read_bytes") else None
        data = path.read_bytes() if path else source
        data = json.dumps(data, indent=1) if isinstance(data, list | dict) else data
        stream = io.BytesIO(data.encode() if isinstance(data, str) else data)
        for piece in read_evidence_file(stream, path=path):
            evidence.extend(piece.evidence)
            problems += [f"{piece.place}: {problem}" for problem in piece.problems]
    return evidence, problems


def imported_runs(*sources):
    evidence, problems = read_files(*sources)
    assert problems == []
    return runs_of(evidence)


def json_lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)
