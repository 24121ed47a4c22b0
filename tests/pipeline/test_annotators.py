"""A new annotator is one file."""

import json
import sys

import pytest
from traces import agent_trace, stored

from spanjudge.enrich import annotators
from spanjudge.model.run import score_record
from spanjudge.model.score import Score
from spanjudge.model.staleness import stamp
from spanjudge.project.deletion import delete_runs
from spanjudge.project.project import open_project
from spanjudge.project.rebuilding import rebuild_runs
from spanjudge.store.conditions import EVERYTHING
from spanjudge.store.query import named_field

CHATTY = """
from spanjudge.model.annotation import Annotation

def annotate(run):
    if run.usage.llm_calls > 2:
        yield Annotation(kind="style", name="chatty", value="ann" + "@example.com", steps=[0])
"""
BROKEN = """
from spanjudge.model.annotation import Annotation

def annotate(run):
    yield Annotation(kind="style", name="half")
    run.usage.llm_calls = None
    raise KeyError
"""


@pytest.fixture
def drop_in(tmp_path, monkeypatch):
    (folder := tmp_path / "annotators").mkdir()
    monkeypatch.setattr(annotators, "__path__", [str(folder)])
    yield lambda name, source: (folder / f"{name}.py").write_text(source)
    for file in folder.glob("*.py"):
        sys.modules.pop(f"{annotators.__name__}.{file.stem}", None)


def test_its_annotations_are_found_grouped_shown_and_erased(drop_in, project, store, cli):
    drop_in("broken", BROKEN)
    drop_in("chatty", CHATTY)
    drop_in("unfinished", "def annotate(")
    long, short = agent_trace(chats=3), agent_trace()
    stored(project, long + short)
    run = store.get_run(long[0].trace_id)
    assert ([one.name for one in run.annotations], run.usage.llm_calls, run.gap("llm_calls")) == (
        ["chatty"],
        3,
        None,
    )
    for query in ("annotations.style:chatty", "annotations.style:*", "annotations.style.chatty:ann*"):
        assert list(store.run_ids(store.parse(query))) == [run.id]
    groups = store.aggregate(EVERYTHING, [named_field("annotations.style")], ())
    assert [(group.key, group.runs) for group in groups] == [(("chatty",), 1), ((None,), 1)]
    assert "style chatty: ann@example.com (at step 0)" in cli("runs", "show", run.id).stdout
    assert "chatty" in cli("stats", "--by", "annotations.style").stdout
    exported = json.loads(cli("runs", "export", "--where", f"id:{run.id}").stdout)
    assert exported["annotations"] == [
        {"kind": "style", "name": "chatty", "value": "ann@example.com", "steps": [0]}
    ]
    delete_runs(project, store.parse("annotations.style:chatty"))
    assert [run.annotations for run in store.find_runs()] == [[]]


def test_a_rebuild_adds_them_redacted_and_leaves_scores_current(drop_in, tmp_path):
    (settings := tmp_path / "settings.yaml").write_text(
        "redaction: {presets: [emails], key: a-key-for-this-test}"
    )
    with open_project(tmp_path / "store") as project:
        stored(project, agent_trace(chats=3))
        (run,) = project.store.find_runs(steps=True)
        project.add_scores([score_record(run, "check", Score(status="pass", judged=stamp(run)))])
    drop_in("chatty", CHATTY)
    with open_project(tmp_path / "store", settings) as project:
        rebuild_runs(project, EVERYTHING)
        (run,) = project.store.find_runs(project.store.parse("verdict:pass"))
    assert run.annotations[0].name == "chatty" and "ann@" not in run.annotations[0].value
