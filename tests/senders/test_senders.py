"""What real frameworks sent, and what real tools exported, gives the run that the story's script played."""

import pytest
from expected_runs import DATA, faults, read_evidence, runs_of

from spanjudge.formats.evidence_files import read_evidence_file
from spanjudge.model.evidence import Evidence

EXPORTS = sorted([*DATA.glob("exports/*/*.gz"), *DATA.glob("misread/export-*/export.json")])


@pytest.mark.parametrize("folder", sorted(DATA.glob("senders/*")), ids=lambda folder: folder.name)
def test_a_recording_gives_the_run_of_its_story(folder):
    assert faults(folder, runs_of(read_evidence(folder))) == []


@pytest.mark.parametrize("path", EXPORTS, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_an_export_gives_the_run_of_its_story(path):
    evidence = Evidence()
    with path.open("rb") as file:
        for piece in read_evidence_file(file):
            assert not piece.problems
            evidence.extend(piece.evidence)
    assert faults(path.parent, runs_of(evidence)) == []
