"""`serve` keeps findings current, sends alerts, and counts runs for Prometheus."""

import json
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from loopback import Response, serving
from processes import eventually
from prometheus_client.parser import text_string_to_metric_families
from traces import put_runs
from troubles import crashed

from spanjudge.service.agent_metrics import OTHERS, AgentMetrics

WEEK = Path(__file__).parents[1] / "support" / "stories" / "a_week.py"


def test_metrics_are_by_agent_with_bounded_labels(store):
    usage = {"input_tokens": 5, "cost_usd": 0.25}
    checked = {"polite": {"status": "fail"}}
    put_runs(
        store,
        *[{"agent": 'sh"op', "usage": usage, "duration_ms": 500, "scores": checked}] * 2,
        crashed("boom", agent='sh"op'),
        crashed("in a launch", agent='sh"op', connector="python"),
        {},
        {},
    )
    put_runs(store, *({"agent": f"bot{number}"} for number in range(30)))
    samples = {
        (s.name.removeprefix("spanjudge_agent_"), *s.labels.values()): s.value
        for family in AgentMetrics(store)()
        for s in family.samples
    }
    own = {
        (name, *labels): value
        for (name, agent, *labels), value in samples.items()
        if agent == 'sh"op' and value
    }
    assert own == {
        ("runs",): 3,
        ("errors",): 1,
        ("cost_usd",): 0.5,
        ("unknown_cost_runs",): 1,
        ("tokens", "input"): 10,
        ("latency_seconds", "50"): 0.5,
        ("latency_seconds", "95"): 0.5,
        ("scores", "polite", "fail"): 2,
    }
    runs = {key[1]: value for key, value in samples.items() if key[0] == "runs"}
    assert (len(runs), sum(runs.values()), runs[""], runs[OTHERS]) == (21, 35, 2, 12)
    assert ("cost_usd", OTHERS) not in samples


@pytest.mark.frameworks
def test_from_a_week_of_real_traffic_to_its_faults_an_alert_and_a_reopening(project, cli):
    def send(server, what):
        command = [sys.executable, "-P", WEEK, server.http, what]
        env = {"HOME": str(cli.folder), "AWS_EC2_METADATA_DISABLED": "true"}
        return json.loads(subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout)

    def messages(count):
        eventually(lambda: len(hook.requests) >= count)
        return [request.json["message"] for request in hook.requests]

    with serving(lambda request: Response({})) as hook:
        rule = {"name": "new", "when": "finding", "notify": hook.url.replace("http", "json")}
        (cli.folder / "spanjudge.yaml").write_text(json.dumps({"alerts": [rule]}))
        first, second = cli.serve(), cli.serve()
        planted = send(first, "week") | {"currency": send(second, "now")["currency"]}
        eventually(lambda: project.store.counts()[2:] == (290, 0))
        assert "version 3" in messages(1)[0]  # No command has grouped anything yet.

        findings = cli.lines("findings", "list")
        named = {
            fault: next(one for one in findings if fault in one["title"])
            for fault in ("database", "declined", "currency")
        }
        assert len(findings) == 3 and all(one["runs"] == planted[fault] for fault, one in named.items())
        assert [[(c["field"], c["value"]) for c in one["concentrated_in"]] for one in named.values()] == [
            [],
            [("version", "2")],
            [("version", "3")],
        ]

        cli("findings", "resolve", named["currency"]["id"])
        assert "now resolved" in messages(2)[1]
        first.stop()
        send(second, "now")
        assert "it is back" in messages(3)[2] and "version 3" in messages(3)[2]
        assert cli.json("findings", "show", named["currency"]["id"])["reopened"]["version"] == "3"
        eventually(lambda: project.store.counts()[2:] == (310, 0))
        families = text_string_to_metric_families(httpx.get(f"{second.http}/metrics", trust_env=False).text)
        assert next(one for one in families if one.name == "spanjudge_agent_runs").samples[0].value == 310
        second.stop()
        assert len(hook.requests) == 3
