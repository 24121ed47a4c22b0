"""A call begins only once every earlier result is stored, so a kill repeats only the calls in flight."""

import asyncio
import time

from suites import python_agent, write_suite

from spanjudge.experiments.experiment import Options, run_experiment
from spanjudge.project.project import open_project
from spanjudge.project.suite import load_suite

AGENT = """
    from pathlib import Path

    def answer(prompt):
        with Path(__file__).with_name("events").open("a") as events:
            print("called", file=events)
        return "Done"
"""


def test_calls_do_not_outrun_a_slow_store(tmp_path, monkeypatch):
    cases = [{"id": str(number), "input": "Hi"} for number in range(12)]
    suite = write_suite(
        tmp_path, {"mine": python_agent(tmp_path, AGENT, "noting_agent")}, cases, concurrency=2
    )
    with open_project(tmp_path / "store") as project:
        write = project.store.write

        def slowly(evidence, timeout=None):
            time.sleep(0.1 * bool(evidence.captures))
            unwritten = write(evidence, timeout)
            with (tmp_path / "events").open("a") as events:
                events.write("stored\n" * len(evidence.captures))
            return unwritten

        monkeypatch.setattr(project.store, "write", slowly)
        asyncio.run(run_experiment(project, load_suite(tmp_path / suite, project.settings), Options()))
    events = (tmp_path / "events").read_text().split()
    assert events.count("called") == 12
    assert max(events[:end].count("called") - events[:end].count("stored") for end in range(len(events))) <= 2
