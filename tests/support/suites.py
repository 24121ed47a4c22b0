"""Suites and agents, written into a test's folder."""

import json
import os
import textwrap

import httpx

from spanjudge.formats.otlp_writer import write_traces
from spanjudge.project.project import open_project


def write_suite(folder, agents, cases=None, file="suite.yaml", **keys):
    """JSON is YAML."""
    suite = {"name": "trial", "agents": agents, "cases": cases or [{"id": "a", "input": "Hi"}], **keys}
    (folder / file).write_text(json.dumps(suite, indent=1), encoding="utf-8")
    return file


def python_agent(folder, source, module="my_agent", **settings):
    (folder / f"{module}.py").write_text(textwrap.dedent(source), encoding="utf-8")
    return {"type": "python", "function": f"{module}:answer", **settings}


def export(url, spans):
    httpx.post(f"{url}/v1/traces", json=write_traces(spans), trust_env=False, timeout=60).raise_for_status()


def whole_runs(cli, where="*"):
    """Oldest first."""
    with open_project(os.environ.get("SPANJUDGE_STORE") or cli.folder / ".spanjudge") as project:
        return list(project.store.find_runs(project.store.parse(where), steps=True))[::-1]


def statuses(run):
    return {name: score.status + " (stale)" * score.stale for name, score in run.scores.items()}
