"""Erasing a user leaves nothing that carries their id, and nothing that waited can bring it back."""

import json
import time
from dataclasses import replace

from traces import agent_trace, new_id, span, stored

from spanjudge.model.capture import Capture
from spanjudge.model.evidence import Evidence
from spanjudge.model.redaction.redactor import RedactionSettings
from spanjudge.model.telemetry import Log
from spanjudge.project.deletion import delete_runs
from spanjudge.project.launches import Launch, find_launch
from spanjudge.project.project import Project, open_project

USER = "forgetme"


def erase(project, query=f"user_id:{USER}", **options):
    return delete_runs(project, project.store.parse(query), **options)


def trace_of(user):
    """Only its root, which comes last, names the user."""
    *children, root = agent_trace()
    root.attributes = {**root.attributes, "user.id": user}
    return [*children, root]


def without_a_run(user):
    feedback = {"feedback": {"status": "fail", "explanation": f"said by {user}"}}
    return Evidence(
        [span(attributes={"enduser.id": user})],
        [Log(body=f"said by {user} " * 500, attributes={"user.id": user})],
        [Capture(trace_id=new_id(), origin="api", user_id=user, scores=feedback)],
    )


def replay(project, origin, case_id):
    case = {"id": case_id, "input": case_id, "origin": [{"run": origin}]}
    launch = {"experiment": "regression", "experiment_id": "l1"}
    project.ingest(
        Evidence(
            captures=[
                Capture(trace_id=(run_id := new_id()), origin="connector", case=case, output="x", **launch)
            ]
        )
    )
    return run_id


def test_evidence_of_no_run_and_replays_go_with_the_user(project, store, everything_stored):
    theirs, others = trace_of(USER), trace_of("ann")
    stored(project, [*theirs, *others])
    for user in (USER, "ann"):
        project.ingest(without_a_run(user))
    replay(project, replay(project, theirs[0].trace_id, f"{USER}-1"), f"{USER}-2")
    kept = replay(project, others[0].trace_id, "kept")
    cases = dict.fromkeys((f"{USER}-1", f"{USER}-2", "kept"), "hash")
    rest = {"agents": [], "trials": 1, "evaluators": {}, "choice": {}, "suite": {}}
    Launch(id="l1", name="regression", cases=cases, **rest).save(store)
    project.assemble()
    expected = erase(project, dry_run=True)
    assert store.count_runs() == 5 and (done := erase(project)) == expected
    assert (done.runs, done.replays, done.traces, done.logs) == (1, 2, 2, 1)
    assert f"'{USER}-2'" in done.not_reached[1] and "baselines" in done.not_reached[-1]
    assert USER.encode() not in everything_stored()
    assert set(store.run_ids()) == {others[0].trace_id, kept}
    assert list(find_launch(project, "regression").cases) == ["kept"]
    assert (done := erase(project, "user_id:an*")) and (done.runs, done.traces, done.logs) == (1, 2, 1)


def test_a_narrower_query_leaves_the_rest_of_the_user(project, store):
    stored(project, [*(first := trace_of(USER)), *trace_of(USER)])
    project.ingest(without_a_run(USER))
    done = erase(project, f"user_id:{USER} AND id:{first[0].trace_id}")
    assert (done.runs, done.traces, done.logs, store.count_runs()) == (1, 0, 0, 1)


def test_what_waited_in_another_spool_stays_out_and_new_traffic_is_kept(
    project, store, tmp_path, monkeypatch
):
    monkeypatch.setenv("SPANJUDGE_SPOOL", str(tmp_path / "elsewhere"))
    known, unknown, later, others = trace_of(USER), trace_of(USER), trace_of(USER), trace_of("ann")
    stored(project, [known[-1], *unknown[:-1]])
    with open_project() as other:

        def spool(evidence):
            other.intake.spool.add(replace(evidence, received_ns=time.time_ns()))

        spool(Evidence([*known[:-1], *others]))
        spool(Evidence(unknown[-1:]))
        spool(without_a_run(USER))
        assert erase(project).runs == 1
        spool(Evidence(later))
        other.assemble()
    assert set(store.run_ids()) == {later[0].trace_id, others[0].trace_id}
    assert tuple(store.counts()) == (len(later) + len(others), 0, 2, 0)
    stored(project, known)  # As an import does.
    assert store.get_run(known[0].trace_id).span_count == len(known)


def test_a_deletion_between_the_look_and_the_write_of_a_drain(project, store, tmp_path, monkeypatch):
    *children, root = trace_of(USER)
    stored(project, [root])
    monkeypatch.setenv("SPANJUDGE_SPOOL", str(tmp_path / "elsewhere"))
    with open_project() as other:
        other.intake.spool.add(Evidence(children, received_ns=time.time_ns()))
        write = other.store.write
        monkeypatch.setattr(other.store, "write", lambda *given: erase(project, "*") and write(*given))
        other.assemble()
    assert tuple(store.counts()) == (0, 0, 0, 0)


def test_a_user_whose_id_is_redacted_is_erased_by_the_id(cli):
    with open_project(cli.folder / ".spanjudge") as plain:
        settings = plain.settings.model_copy(update={"redaction": RedactionSettings(presets=["emails"])})
    with Project(settings) as project:
        stored(project, trace_of("ann@example.com"))
        assert erase(project, 'user_id:"ann@example.com"').runs == 1 and not project.store.count_runs()


def test_the_command_names_what_it_cannot_reach(cli):
    with open_project(cli.folder / ".spanjudge") as project:
        stored(project, theirs := trace_of(USER))
        replay(project, theirs[0].trace_id, "refund-7")
        project.assemble()
    told = json.loads(cli("runs", "delete", "--where", f"user_id:{USER}", "--dry-run", "--json").stdout)
    assert (told["matched"], told["deleted"], told["replays"]) == (1, 0, 1)
    said = cli("runs", "delete", "--where", f"user_id:{USER}").stdout
    assert "Deleted 1 run replayed" in said and "Out of reach: the case 'refund-7'" in said
