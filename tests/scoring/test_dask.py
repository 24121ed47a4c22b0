"""A real scheduler and workers on loopback, each a process of its own."""

import json
import os
import pickle
import subprocess
import sys
from contextlib import ExitStack

import pytest
from loopback import refusing
from processes import PROGRAM, eventually, free_port
from rescoring import CENT, GOOD, JUDGE, PRICES, evaluators_file, judge_at, numbered_runs, shown
from scripted_judge import scripted_judge

from spanjudge.project.jobs import list_jobs
from spanjudge.project.project import open_project
from spanjudge.project.suite import load_suite
from spanjudge.scoring.reevaluation.job import ScoringJob
from spanjudge.scoring.reevaluation.worker_setup import WorkerSetup, WrittenEvaluators

CHECK = {"type": "python", "name": "check", "function": "checks:check"}
CODE = """
    import os, pathlib, time

    def check(run):
        number, stuck = int(run.output.split()[1]), pathlib.Path(__file__).with_name("stuck")
        if {hangs} and number == 37 and not stuck.exists():
            stuck.write_text(str(os.getpid()))
            time.sleep(120)
        return number % {divisor} == 0
"""


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """The scheduler's address, and the workers by process id. They know nothing of the test's environment."""
    home, port = tmp_path_factory.mktemp("dask"), free_port()
    clean = {"PATH": os.defpath, "HOME": str(home), "TMPDIR": str(home), "AWS_EC2_METADATA_DISABLED": "true"}
    local = ["--host=127.0.0.1", "--no-dashboard", "--dashboard-address=127.0.0.1:0"]
    address = f"tcp://127.0.0.1:{port}"
    with ExitStack() as stack:

        def start(*arguments):
            process = subprocess.Popen(
                [sys.executable, "-m", "dask", *arguments, *local], cwd=home, env=clean
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        start("scheduler", f"--port={port}")
        workers = [start("worker", address, "--nthreads=1", "--no-nanny") for _ in range(3)]
        yield address, {worker.pid: worker for worker in workers}


def outcome(project):
    job = ScoringJob.model_validate(list_jobs(project, 1)[0].model_dump())
    return job.state, job.matched, job.scored, job.unchanged, job.changes, shown(project.store, "check")


@pytest.mark.frameworks
def test_a_worker_killed_midway_changes_no_result(cli, project, store, cluster):
    address, workers = cluster
    with open_project(cli.folder / "alone") as alone:
        for place in (store, alone.store):
            numbered_runs(place, 120)
        file = evaluators_file(cli.folder, CHECK, code=CODE.format(hangs=False, divisor=2))
        cli("reevaluate", "--evaluators", file, "--dask", address)
        cli("reevaluate", "--evaluators", file, "--store", "alone")
        assert outcome(project) == outcome(alone)

        # The workers have imported the old code.
        evaluators_file(cli.folder, CHECK, code=CODE.format(hangs=True, divisor=3))
        command = [*PROGRAM, "reevaluate", "--evaluators", file, "--dask", address, "--json"]
        with subprocess.Popen(command, cwd=cli.folder, stdout=subprocess.PIPE) as launched:
            try:
                stuck = eventually(lambda: (path := cli.folder / "stuck").exists() and path.read_text())
                eventually(lambda: len(store.read_scores([f"{36 + 1:032x}", f"{38 + 1:032x}"])) > 2)
                workers[int(stuck)].kill()
                counts = json.loads(launched.communicate(timeout=120)[0])
            finally:
                launched.kill()
        assert counts == cli.json("reevaluate", "--evaluators", file, "--store", "alone")
        assert counts["scored"] == 120 and outcome(project) == outcome(alone)


@pytest.mark.frameworks
def test_workers_share_one_budget_and_get_the_launchers_variables(cli, opensearch, cluster):
    (cli.folder / "spanjudge.yaml").write_text(json.dumps({"prices": PRICES}))
    with open_project() as project, scripted_judge(GOOD) as judge:
        numbered_runs(project.store, 60)
        file = evaluators_file(cli.folder, JUDGE, judge=judge_at(judge, api_key="${KEY}"))
        arguments = ["reevaluate", "--evaluators", file, "--dask", cluster[0]]
        assert cli.json(*arguments, "--dry-run", env={"KEY": "k"})["estimate"]["llm_calls"] == 60
        counts = cli.json(*arguments, "--max-cost", 20.5 * CENT, env={"KEY": "${dummy}"})
    assert 15 <= counts["scored"] == len(judge.requests) <= 20
    assert {request.headers["authorization"] for request in judge.requests} == {"Bearer ${dummy}"}


@pytest.mark.frameworks
def test_a_scheduler_that_is_not_there_is_named(cli):
    file = evaluators_file(cli.folder, "loops")
    with refusing() as url:
        address = url.replace("http", "tcp")
        assert address in cli.complaint("reevaluate", "--evaluators", file, "--dask", address, code=3)
    assert "such as tcp://" in cli.complaint("reevaluate", "--evaluators", file, "--dask", "foo://x:y")


def test_code_and_named_files_travel_to_a_machine_that_lacks_them(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    (folder := tmp_path / "launcher").mkdir()
    (folder / "far_limits.py").write_text("MOST = 7\n")
    (folder / "far_checks.py").write_text("from far_limits import MOST\ndef check(run): return MOST\n")
    (folder / "answer.json").write_text('{"type": "object"}')
    entries = {**CHECK, "function": "far_checks:check"}, {"type": "json_schema", "schema": "answer.json"}
    with open_project(tmp_path / "store") as project:
        suite = load_suite(evaluators_file(folder, *entries), project.settings)
        job = ScoringJob(
            evaluators={evaluator.name: evaluator.fingerprint for evaluator in suite.evaluators()}
        )
        sent = pickle.dumps(
            WorkerSetup.pack(
                project, WrittenEvaluators(suite.evaluator_entries, suite.judge, suite.file.folder, 1), job
            )
        )
    folder.rename(tmp_path / "out-of-reach")
    check, _ = pickle.loads(sent).evaluators()
    assert check.evaluate(None, None) == 7
    assert not sys.modules["far_limits"].__file__.startswith(str(tmp_path))
