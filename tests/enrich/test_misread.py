"""Telemetry that is easy to misread, and that of real teams, gives the runs that each folder expects."""

import pytest
from expected_runs import DATA, faults, read_evidence, runs_of

FOLDERS = sorted({path.parent for kind in ("misread", "teams") for path in DATA.glob(f"{kind}/*/traces-*")})


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_folder_gives_the_runs_that_it_expects(folder):
    assert faults(folder, runs_of(read_evidence(folder))) == []
