"""Runs that went wrong, and their findings."""

from traces import NOW, SECOND

from spanjudge.findings.updating import update_findings
from spanjudge.findings.views import list_findings
from spanjudge.model.score import Score
from spanjudge.model.values import from_nanos


def failing(message, tool="pay", arguments=None, **fields):
    """A run in which step 2 is the result of a failed call."""
    steps = [
        {"type": "user", "content": fields.setdefault("input", "Please help")},
        {"type": "action", "tool_name": tool, "arguments": arguments},
        {"type": "tool_result", "tool_name": tool, "failed": True, "error": message},
    ]
    return {"steps": steps, **fields}


def crashed(error, **fields):
    return {"status": "error", "error": error, **fields}


def complaint(comment, name="thumbs", **fields):
    return {"scores": {name: {"status": "fail", "evaluator": "telemetry", "explanation": comment}}, **fields}


def rescored(project, run_id, **scores):
    """Replaces all scores of a stored run."""
    build = project.store.read_builds([run_id], content=True)[run_id]
    build.run.scores = {name: Score(**score) for name, score in scores.items()}
    assert not project.store.write_builds([build]).outdated


def ago(seconds):
    return from_nanos(NOW - int(seconds * SECOND))


def found(project, where=None):
    """By title."""
    update_findings(project)
    findings = list_findings(project.store, where)
    assert len({finding.title for finding in findings}) == len(findings)
    return {finding.title: finding for finding in findings}


def counts(project, where=None):
    return {title: finding.runs for title, finding in found(project, where).items()}
