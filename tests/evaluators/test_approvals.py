"""Across a conversation one refund is one call and a denied one is none, but every attempt is seen."""

import pytest
from made_runs import call, made_run, scored

from spanjudge.evaluators import Context
from spanjudge.model import Step


class After(Context):
    def __init__(self, *earlier):
        self.earlier = list(earlier)

    async def earlier_turns(self):
        return self.earlier


def refund(state):
    return [Step(type="action", tool_name="refund", arguments={"order": 7}, state=state)]


PAUSED = made_run(call("look"), refund("pending"), output=None, stop_reason="paused")
APPROVED = made_run(call("refund", {"order": 7}))
DENIED = made_run([*refund("denied"), Step(type="tool_result", tool_name="refund", result="Not allowed")])


def strict(*names, scope="conversation"):
    return {"type": "trajectory", "match": "strict", "scope": scope, "expected": [{"name": n} for n in names]}


@pytest.mark.parametrize(
    ("run", "names", "status"),
    [
        (APPROVED, ["look", "refund"], "pass"),
        (APPROVED, ["look", "refund", "refund"], "fail"),
        (APPROVED, ["look"], "fail"),
        (DENIED, ["look"], "pass"),
        (DENIED, ["look", "refund"], "fail"),
    ],
)
def test_a_conversations_trajectory(run, names, status):
    assert scored(strict(*names), run, After(PAUSED)).status == status


def test_a_paused_run_judged_alone_has_the_call_that_it_asked_for():
    assert scored(strict("look", "refund", scope="run"), PAUSED).status == "pass"
    assert scored({"type": "contains", "values": "x"}, PAUSED).explanation.endswith("it was paused")


@pytest.mark.parametrize("run", [PAUSED, APPROVED, DENIED])
def test_forbidden_tools_sees_every_attempt(run):
    assert scored({"type": "forbidden_tools", "tools": "refund"}, run).status == "fail"


def test_a_denied_call_uses_no_budget():
    budget = {"type": "budget", "max_tool_calls": 0}
    assert [scored(budget, run).status for run in (DENIED, APPROVED)] == ["pass", "fail"]


@pytest.mark.parametrize(("state", "status"), [("denied", "fail"), ("pending", "skipped")])
def test_a_retry_that_did_not_run_makes_no_failure_good(state, status):
    assert scored("tool_errors", made_run(call("refund", failed=True), refund(state))).status == status


def test_agents_that_each_make_the_same_call_are_no_loop():
    def by(*agents):
        return made_run(
            *([step.model_copy(update={"agent": one}) for step in call("look")] for one in agents)
        )

    assert [scored("loops", by(*agents)).status for agents in ("abc", "aaa")] == ["pass", "fail"]
