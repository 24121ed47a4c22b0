import os
import subprocess
import sys
from pathlib import Path

import httpx
import pytest

OLDEST = "2.19.1"
SUITES = ["tests/store", "tests/scoring/test_reevaluation.py"]


def test_the_node_is_of_the_version_asked_for(opensearch_url):
    running = httpx.get(opensearch_url, trust_env=False).json()["version"]["number"]
    assert running.startswith(os.environ.get("SPANJUDGE_TEST_VERSION", ("2.", "3.")))


@pytest.mark.frameworks
@pytest.mark.timeout(1500)
def test_the_contract_holds_on_the_oldest_version():
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    environment.pop("SPANJUDGE_TEST_OPENSEARCH", None)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", "-m", "not frameworks", "-k", "not sqlite", *SUITES],
        cwd=Path(__file__).parents[2],
        env=environment | {"SPANJUDGE_TEST_VERSION": OLDEST},
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stdout[-8000:]
    print(done.stdout)
