"""`import`, `runs export` and `runs rebuild` as a user runs them."""

import csv
import gzip
import json

import pytest
from recordings import expected, request_files

from spanjudge.project.project import open_project


def transcript(question):
    return json.dumps({"messages": [{"role": "user", "content": question}]}) + "\n"


def test_files_become_runs_that_can_be_exported_imported_and_rebuilt(cli, tmp_path):
    done = cli("import", *request_files("claude-code"), "-", input=transcript("=1+1 in Tōkyō"))
    assert done.stdout == "Imported 2 runs from 17 spans, 21 logs, 1 capture.\n"
    assert cli.json("runs", "export", "-o", "runs.jsonl.gz") == {"runs": 2, "file": "runs.jsonl.gz"}
    runs = [
        json.loads(line) for line in gzip.decompress((tmp_path / "runs.jsonl.gz").read_bytes()).splitlines()
    ]
    assert {run["output"] for run in runs} == {None, expected("claude-code")["output"]}
    assert cli.json("import", "runs.jsonl.gz", "--store", "other")["runs"] == 2
    assert cli.json("runs", "rebuild", "--where", "agent:claude-code") == {"rebuilt": 1, "kept": 0}
    cli("runs", "export", "--store", "other", "--where", "NOT agent:claude-code", "-o", "runs.csv")
    with (tmp_path / "runs.csv").open(encoding="utf-8-sig", newline="") as file:
        assert [row["input"] for row in csv.DictReader(file)] == ["'=1+1 in Tōkyō"]


def test_a_bad_line_is_named_and_the_rest_is_kept(cli, tmp_path):
    (tmp_path / "chats.jsonl").write_text(transcript("a") + "{oops\n" + transcript("b"))
    done = cli("import", "chats.jsonl", "--json", code=2)
    assert "chats.jsonl, line 2: not JSON" in done.stderr and done.stderr.count("\n") == 1
    assert json.loads(done.stdout) == {"spans": 0, "logs": 0, "captures": 2, "runs": 2, "problems": 1}


def test_a_missing_file_stops_the_import_before_anything_is_stored(cli, tmp_path):
    (tmp_path / "chats.jsonl").write_text(transcript("a"))
    assert "absent.json: No such file" in cli.complaint("import", "chats.jsonl", "absent.json")
    assert not (tmp_path / ".spanjudge").exists()


def test_a_failed_export_leaves_the_old_file(cli, tmp_path):
    (tmp_path / "runs.jsonl").write_text("old")
    cli.complaint("runs", "export", "--where", "(", "-o", "runs.jsonl")
    assert (tmp_path / "runs.jsonl").read_text() == "old"


@pytest.mark.slow
def test_the_public_transcripts_and_trace_files(cli, store_location, public_data):
    files = [*public_data.glob("trace-files/*.gz"), public_data / "tau-bench/airline.jsonl.gz"]
    assert cli.json("import", *files) == {
        "spans": 96 + 86,
        "logs": 0,
        "captures": 200,
        "runs": 202,
        "problems": 0,
    }
    with open_project() as project:
        runs = list(project.store.find_runs(steps=True))
    airline = [run for run in runs if run.experiment == "tau-airline"]
    calls = [call for run in airline for call in run.tool_calls]
    assert (len(airline), len(calls), sum(call.failed for call in calls)) == (200, 1164, 73)
    assert all(call.failed == call.result.startswith("Error") for call in calls)
    assert sum(run.scores["reward"].status == "pass" for run in airline) == 84
    for run in (run for run in runs if run.span_count):
        assert run.input.strip().lower() == "list all helm releases" and "two Helm releases" in run.output
        assert ([call.name for call in run.tool_calls], run.usage.llm_calls) == (["helm_list_releases"], 2)


def test_a_folder_is_read_at_any_depth_and_its_other_files_are_skipped(cli, tmp_path):
    files = {"a/b/chat.jsonl": transcript("a"), "config.json": '{"data": 1}', ".git/x.json": transcript("b")}
    for name, text in (files | {"notes.md": "# Notes"}).items():
        (path := tmp_path / "logs" / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    done = cli("import", "logs")
    assert done.stdout == "Imported 1 run from 1 capture.\n"
    assert "Skipped 1 file" in done.stderr and "config.json" in done.stderr
    (tmp_path / "logs/cut.json").write_text(transcript("c")[:-9])
    assert "cut.json, line 1: not JSON" in cli("import", "logs", code=2).stderr
    (tmp_path / "empty").mkdir()
    assert "no file in it" in cli("import", "empty", code=2).stderr
