"""From a concurrency of 32, a judge's calls are made in a child process."""

import asyncio
import subprocess
import sys
import threading
from contextlib import aclosing

import psutil
import pytest
from made_runs import evaluator, made_run
from processes import eventually
from scripted_judge import opinion, refusal, scripted_judge

MET = opinion(("met", 1, "It is cloudy."))


def settings(url, model="openai:gpt-4o-mini"):
    return {"model": model, "base_url": url + "/v1" * model.startswith("openai"), "concurrency": 32}


def callers(parent=None):
    children = psutil.Process(parent).children()
    return [c for c in children if c.status() != "zombie" and "calling_process" in " ".join(c.cmdline())]


def with_judge(url, work, **more):
    async def go():
        async with aclosing(
            evaluator({"type": "judge", "rubric": ["Is right"]}, judge=settings(url, **more))
        ) as judge:
            return await work(
                lambda n=0: judge.score(made_run(input=f"Weather {n}?", output="It is cloudy." * 500))
            )

    return asyncio.run(go())


async def until(condition):
    await asyncio.to_thread(eventually, condition)


@pytest.mark.parametrize("model", ["openai:gpt-4o-mini", "anthropic:claude-x"])
def test_replies_and_refusals_come_back_and_the_child_ends_with_the_judge(model):
    async def work(score):
        return await score(), await score(), len(callers())

    replies = refusal(400, "prompt is too long"), MET, refusal(403, "no access")
    with scripted_judge(*replies) as server:
        shortened, refused, children = with_judge(server.url, work, model=model)
    assert shortened.status == "pass" and shortened.details["shortened"]
    assert refused.status == "error" and "answered 403: no access" in refused.explanation
    assert (children, callers()) == (1, [])


def test_the_limit_holds_and_a_cancelled_call_that_waits_its_turn_is_never_made():
    release = threading.Event()

    async def work(score):
        tasks = [asyncio.create_task(score(n)) for n in range(40)]
        await until(lambda: len(server.requests) == 32)
        for task in tasks[32:]:
            task.cancel()
        await asyncio.wait(tasks[32:])
        await asyncio.sleep(0.3)
        release.set()
        return [*await asyncio.gather(*tasks[:32]), await score(40)]

    with scripted_judge(lambda request: release.wait(60) and MET) as server:
        assert [score.status for score in with_judge(server.url, work)] == ["pass"] * 33
    assert len(server.requests) == 33


def test_the_calls_of_a_child_that_dies_are_made_again():
    def kill_caller(request):
        (child,) = callers()
        child.kill()

    async def work(score):
        return await score(0), await score(1)

    with scripted_judge(kill_caller, MET) as server:
        assert [score.status for score in with_judge(server.url, work)] == ["pass", "pass"]


@pytest.mark.parametrize("interpreter", ["/no/such/python", "/bin/false"])
def test_a_child_that_cannot_start_costs_no_score(interpreter, monkeypatch):
    monkeypatch.setattr(sys, "executable", interpreter)
    with scripted_judge(MET) as server:
        assert with_judge(server.url, lambda score: score()).status == "pass"


def test_the_child_ends_when_its_parent_is_killed(tmp_path):
    (tmp_path / "openai.py").write_text("raise SystemExit('a file in the working folder was imported')")
    release = threading.Event()
    with scripted_judge(lambda request: release.wait(60) and MET) as server:
        code = (
            "import asyncio; from spanjudge.service.judge_check import check_judge; "
            f"asyncio.run(check_judge({settings(server.url)}))"
        )
        with subprocess.Popen([sys.executable, "-P", "-c", code], cwd=tmp_path) as parent:
            try:
                eventually(lambda: server.requests)
                (child,) = callers(parent.pid)
            finally:
                parent.kill()
        eventually(lambda: not child.is_running() or child.status() == "zombie")
        release.set()
