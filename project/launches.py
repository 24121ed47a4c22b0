"""The stored record of one launch of a suite."""

import os
import subprocess
import time
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field

from ..store.base import Store
from ..store.records import StoredDocument
from .jobs import read_jobs
from .project import Project

KIND = "experiment"


class Launch(BaseModel):
    """It says what was meant to run, so that what is missing can be counted. Runs hold the cases."""

    id: str
    name: str
    # Its job, which has the same id, says how it stands. Format 1 had none, and stored this.
    state: Literal["running", "interrupted", "done"] = Field("running", exclude=True)
    started_ns: int = Field(default_factory=time.time_ns)
    agents: list[str]  # The names that the runs have.
    cases: dict[str, str]  # Each id, with a hash of the case.
    trials: int
    evaluators: dict[str, str]  # Each name, with its fingerprint.
    choice: dict[str, Any]  # The agents and models that were asked for.
    suite: dict[str, Any]  # Its agents, judge and evaluators as written, without secrets.
    commit: str | None = None  # Of the git repository that its suite is in.
    branch: str | None = None

    def save(self, store: Store) -> None:
        store.put_document(
            StoredDocument(KIND, self.id, self.model_dump(mode="json"), [self.name], self.started_ns)
        )


def git_state(folder: Path) -> tuple[str | None, str | None]:
    """The commit and the branch that are checked out there. CI checks out no branch, but names it."""
    try:
        asked = ["git", "rev-parse", "HEAD", "--abbrev-ref", "HEAD"]
        said = subprocess.run(asked, cwd=folder, capture_output=True, check=True, timeout=10).stdout
        commit, branch = said.decode(errors="replace").split()
    except (OSError, subprocess.SubprocessError, ValueError):
        return None, None
    named = map(os.environ.get, ("GITHUB_HEAD_REF", "GITHUB_REF_NAME", "CI_COMMIT_REF_NAME"))
    return commit, next(filter(None, named), None) if branch == "HEAD" else branch


def find_launch(project: Project, name_or_id: str) -> Launch | None:
    """A name means its latest launch."""
    store = project.store
    found = store.find_documents(KIND, tag=name_or_id, limit=1) or store.get_documents(KIND, [name_or_id])
    return next(iter(_as_they_stand(project, found)), None)


def list_launches(project: Project) -> list[Launch]:
    """Newest first."""
    return _as_they_stand(project, project.store.find_documents(KIND))


def _as_they_stand(project: Project, documents: list[StoredDocument]) -> list[Launch]:
    launches = [Launch.model_validate(document.body) for document in documents]
    jobs = read_jobs(project, [launch.id for launch in launches])
    for launch in launches:
        if job := jobs.get(launch.id):
            launch.state = job.state if job.state in ("running", "done") else "interrupted"
        elif launch.state == "running":
            launch.state = "interrupted"
    return launches


def latest_names(store: Store) -> list[str]:
    """The names of the experiments that were launched, newest first."""
    return list(dict.fromkeys(tag for document in store.find_documents(KIND) for tag in document.tags))
