"""Alerts, sent through the real Apprise to servers on loopback."""

import json
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import pytest
from apprise.plugins.slack import NotifySlack
from clocks import SkippingClock
from loopback import Response, refusing, serving
from traces import new_id
from troubles import crashed, failing, found

from spanjudge.analysis.alerts.watching import Watcher
from spanjudge.analysis.findings.views import set_state
from spanjudge.model.run import Run
from spanjudge.model.values import to_nanos
from spanjudge.project.lease import Lease
from spanjudge.store.records import Build

HOUR = 3600


@pytest.fixture
def watched(project):
    """Each `check` is by a new watcher, as after a restart, and gives the messages that it sent."""
    project.clock = clock = SkippingClock()
    own = SimpleNamespace(status=200, clock=clock)

    def rule(**keys):
        project.settings.alerts = [{"name": "watch", "notify": own.address, **keys}]

    def arrive(*runs, age=0):
        runs = [Run(**{"id": new_id(), "started_at": clock.now(), **run}) for run in runs]
        project.store.write_builds(
            [Build(run.id, run, received_ns=to_nanos(clock.now()) - age) for run in runs]
        )

    def check():
        server.requests.clear()
        Watcher(project).check()
        return [(request.json["title"], request.json["message"]) for request in server.requests]

    with serving(lambda request: Response({}, own.status)) as server:
        own.address = server.url.replace("http", "json") + "/hook"
        vars(own).update(rule=rule, arrive=arrive, check=check, server=server)
        yield own


def titles(messages):
    return [title for title, _ in messages]


def test_a_rate_needs_enough_runs_fires_once_and_recovers(project, watched):
    watched.rule(when="error_rate", above="20%", where="agent:shop")
    watched.arrive(*[crashed("boom", agent="shop")] * 3, *[crashed("boom", agent="other")] * 30)
    assert watched.check() == [] and Watcher(project).statuses()[0].state == "too_few_runs"
    watched.arrive(*[crashed("boom", agent="shop")] * 3, *[{"agent": "shop"}] * 14)
    ((title, body),) = watched.check()
    assert title == "Firing: watch" and "6 of 20 runs (30.0%)" in body
    (linked,) = parse_qs(urlsplit(body.split("\n")[-1]).query)["where"]
    assert project.store.count_runs(project.store.parse(linked)) == 6
    assert watched.check() == [] and Watcher(project).statuses()[0].state == "firing"

    watched.clock.ahead += 2 * HOUR
    assert watched.check() == []  # No runs are no recovery.
    watched.arrive(*[{"agent": "shop"}] * 20)
    assert titles(watched.check()) == ["Recovered: watch"] and watched.check() == []


def test_a_rate_that_hovers_at_its_limit_does_not_flap(watched):
    watched.rule(when="error_rate", above=0.5, window="10m")
    watched.arrive(*[crashed("boom")] * 11, *[{}] * 9)
    assert len(watched.check()) == 1
    watched.arrive(*[{}] * 3)
    assert watched.check() == []
    watched.clock.ahead += 601
    watched.arrive(*[crashed("boom"), {}] * 10)
    assert titles(watched.check()) == ["Recovered: watch"]


def scored(status, **more):
    return {"scores": {"polite": {"status": status, **more}}}


@pytest.mark.parametrize(
    ("keys", "fine", "bad", "said"),
    [
        (
            {"when": "pass_rate", "below": 0.8, "score": "polite"},
            [*[scored("pass")] * 20, *[scored("fail", stale=True), scored("error")] * 9],
            [scored("fail")] * 10,
            "20 of 30 runs (66.7%) passed polite",
        ),
        (
            {"when": "pass_rate", "below": 0.8},
            [*[scored("pass")] * 16, *[scored("fail")] * 4],
            [scored("fail")],
            "16 of 21",
        ),
        (
            {"when": "p95_latency", "above": 500},
            [{"duration_ms": 100}] * 20,
            [{"duration_ms": 900}] * 5,
            "is 900 ms",
        ),
        (
            {"when": "spending", "above": 5},
            [{"usage": {"cost_usd": 4}}, {}],
            [{"usage": {"cost_usd": 2}}],
            "$6.00 was spent in the last 1h, and the limit is $5.00; the cost of 1 run is unknown",
        ),
    ],
)
def test_each_limit(watched, keys, fine, bad, said):
    watched.rule(**keys)
    watched.arrive(*fine)
    watched.arrive(*[run | {"started_at": "2020-01-01T00:00:00Z"} for run in bad])  # An import of old runs.
    assert watched.check() == []
    watched.arrive(*bad)
    ((_, body),) = watched.check()
    assert said in body


def test_silence_counts_from_when_the_rule_began(watched):
    watched.rule(when="silence", window="10m")
    assert watched.check() == []
    watched.clock.ahead += 601
    assert titles(watched.check()) == ["Firing: watch"]
    watched.arrive({})
    assert titles(watched.check()) == ["Recovered: watch"]


def test_a_new_or_reopened_finding_alerts_and_an_old_one_does_not(project, watched):
    watched.rule(when="finding")
    watched.arrive(
        failing("an old story", started_at="2020-01-01T00:00:00Z"),
        failing("an old story"),
        failing("no seats"),
    )
    new = found(project)["no seats"].id
    ((_, body),) = watched.check()
    assert '"no seats": it is new' in body and body.endswith(f"/findings/{new}") and watched.check() == []
    set_state(project, new, "resolved")
    assert titles(watched.check()) == ["Recovered: watch"]
    for version in ("2", "3"):  # The second time, no check falls between resolving and reopening.
        set_state(project, new, "resolved")
        watched.arrive(failing("no seats", version=version))
        found(project)
        ((_, body),) = watched.check()
        assert "it is back" in body and f"with version {version}" in body


def test_a_flood_of_findings_is_summed_up(project, watched):
    watched.rule(when="finding")
    watched.arrive(
        *(crashed(word) for word in ["ash", "birch", "cedar", "elm", "fir", "larch", "oak", "pine"])
    )
    found(project)
    messages = watched.check()
    assert len(messages) == 6 and "3 more findings" in messages[-1][1] and watched.check() == []


def test_messages_wait_for_an_address_that_is_down_and_hold_up_no_other(project, watched):
    with serving(lambda request: Response({})) as other:
        watched.rule(when="spending", above=1, notify=[watched.address, other.url.replace("http", "json")])
        watched.status = 503
        watched.arrive({"usage": {"cost_usd": 2}})
        assert len(watched.check()) == 1 and watched.check() == []  # It pauses before the next try.
        watched.clock.ahead += 2 * HOUR
        watched.check()
        watched.status, watched.clock.ahead = 200, 3 * HOUR
        assert Watcher(project).statuses()[0].unsent == 2
        assert titles(watched.check()) == ["Firing: watch", "Recovered: watch"] and watched.check() == []
        assert len(other.requests) == 2
    assert "127.0.0.1" not in json.dumps(
        [document.body for document in project.store.find_documents("alert")]
    )


def test_only_the_holder_of_the_lease_sends(project, watched):
    watched.rule(when="spending", above=1)
    watched.arrive({"usage": {"cost_usd": 2}})
    with Lease(project.store, "alerts", seconds=60).waited_for():
        assert watched.check() == []
    assert len(watched.check()) == 1


def test_a_runs_text_mentions_nobody_in_slack(project, watched, monkeypatch):
    with serving(lambda request: Response(b"ok")) as slack:
        monkeypatch.setattr(NotifySlack, "webhook_url", slack.url)
        watched.rule(when="finding", notify="slack://T0000000/B0000000/abcdefghijklmnopqrstuvwx")
        watched.arrive(crashed("hey <!channel> see &lt;!here&gt; *now* [this](www.evil.example)"))
        found(project)
        watched.check()
    sent = json.dumps(slack.requests[0].json, ensure_ascii=False)
    assert "hey" in sent and not any(
        part in sent for part in ("<!", "&lt;!", "*now*", "[this]", "evil.example")
    )


def test_the_commands_list_and_test_the_rules(cli):
    with serving(lambda request: Response({})) as server, refusing() as down:
        rules = [
            {"name": name, "when": "silence", "notify": url.replace("http", "json") + "/${HOOK}"}
            for name, url in (("up", server.url), ("down", down))
        ]
        (cli.folder / "spanjudge.yaml").write_text(
            json.dumps({"alerts": rules, "web": {"url": "https://runs.test/"}})
        )
        env = {"HOOK": "hush"}
        assert [(one["name"], one["state"]) for one in cli.lines("alerts", "list", env=env)] == [
            ("up", "ok"),
            ("down", "ok"),
        ]
        assert cli("alerts", "test", "up", env=env).stdout == "up: sent to json\n"
        said = cli("alerts", "test", env=env, code=3).stderr
    assert "json of down" in said and "hush" not in said
    assert server.requests[0].path == "/hush" and server.requests[0].json["message"].endswith(
        "https://runs.test/runs"
    )


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ("when: error_rate", "needs `above`"),
        ("when: error_rate, above: 10", "a share between 0 and 1"),
        ("when: pass_rate, below: 0.9, above: 0.1", "`above` means nothing"),
        ("when: silence, window: soon", "length of time"),
        ("when: silence, where: 'agnet:x'", "agent"),
        ("when: errors", "error_rate"),
        ("when: silence, notify: 'hush.example/x'", "no Apprise URL"),
    ],
)
def test_a_faulty_rule_is_named_with_its_line(cli, keys, cause):
    notify = "" if "notify" in keys else ", notify: 'json://127.0.0.1:1'"
    (cli.folder / "spanjudge.yaml").write_text(f"alerts:\n  - {{name: a, {keys}{notify}}}\n")
    said = cli.complaint("alerts", "list")
    assert cause in said and "spanjudge.yaml" in said and "2" in said and "hush" not in said
