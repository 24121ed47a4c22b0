"""Evidence that is easy to misread, and that of real teams, gives the runs that each folder expects."""

import pytest
from expected_runs import DATA, faults, imported, runs_of

FOLDERS = sorted(
    path.parent for kind in ("misread", "teams") for path in DATA.glob(f"{kind}/*/expected.json")
)


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_folder_gives_the_runs_that_it_expects(folder):
    files = sorted(path for path in folder.iterdir() if path.name != "expected.json")
    assert faults(folder, runs_of(imported(*files))) == []
