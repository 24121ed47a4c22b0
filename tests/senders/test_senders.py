"""What real frameworks sent, and what real tools exported, gives the run that the story's script played."""

import pytest
from expected_runs import DATA, faults, runs_of

from spanjudge.formats.evidence_files import read_evidence_file
from spanjudge.model.evidence import Evidence

FILES = sorted(
    path
    for pattern in ("senders/*/*.gz", "exports/*/*.gz", "misread/export-*/export.json")
    for path in DATA.glob(pattern)
)


@pytest.mark.parametrize("path", FILES, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_a_file_gives_the_run_of_its_story(path):
    evidence = Evidence()
    with path.open("rb") as file:
        for piece in read_evidence_file(file):
            assert not piece.problems
            evidence.extend(piece.evidence)
    assert faults(path.parent, runs_of(evidence)) == []
