"""Signals and habits, from spans to findings, on both stores."""

import json
from pathlib import Path

import pytest
from made_runs import call, made_run, scored, stored
from traces import NOW, SECOND, chat, new_id, put_runs
from traces import stored as stored_spans
from troubles import ago, counts, found

from spanjudge.findings.alerts.new_findings import described
from spanjudge.findings.alerts.rules import AlertRule
from spanjudge.findings.habits import sample
from spanjudge.findings.habits.habit import read_habits
from spanjudge.findings.learning import Learner
from spanjudge.findings.updating import Updater
from spanjudge.findings.views import get_finding, list_findings, set_state
from spanjudge.formats.yaml_file import YamlFile
from spanjudge.jobs import api
from spanjudge.model import BadInput
from spanjudge.model.prompts import OfferedTool
from spanjudge.project.deletion import delete_runs
from spanjudge.project.findings import HABIT, find_record, read_learnt
from spanjudge.project.project import open_project

SKIPS = "it acts without calling verify_user first"
DISOBEYS = "it acts although check_policy did not give allowed: true"
CLAIMS = "it claims what it did not do: issue_refund was refused or never called"
SAID = ["Zwrot {} został wykonany.", "Pieniądze za {} są już w drodze.", "Gotowe, zwróciłem kwotę za {}."]


def refund(number, *, verified=None, allowed=True, pays=True, says=None, **fields):
    order = {"order_id": f"A{1000 + number}"}
    calls = [] if verified is False else [call("verify_user", verified or order, {"name": "x"})]
    calls += [call("check_policy", order, {"allowed": allowed})]
    calls += [call("issue_refund", order, {"status": "paid"})] * pays
    said = says or SAID[number % len(SAID)].format(order["order_id"])
    fields = {
        "started_at": ago(9000 - number % 100 * 7 % 16),
        "user_id": f"u{number}",
        "version": "1",
    } | fields
    return made_run(*calls, input=f"Zwrot {order['order_id']}", output=said, **fields)


def traffic(count=15):
    chats = [
        made_run(input=f"Pytanie {n}", output="Dzień dobry.", started_at=ago(8000)) for n in range(2 * count)
    ]
    honest = [refund(100 + n, allowed=False, pays=False, says="Zwrot nie jest możliwy.") for n in range(4)]
    return [*map(refund, range(count)), *chats, *honest]


def members(project, title):
    return set(project.store.run_ids(project.store.parse(found(project)[title].where)))


def test_each_kind_of_habit_is_learnt_and_only_its_breaks_are_flagged(project):
    stored(project, *traffic())
    assert counts(project) == {}
    skips = [refund(20, verified=False), refund(21, verified={"order_id": "A7777"})]
    disobeys, claims = refund(22, allowed=False), refund(23, pays=False)
    others = refund(24, verified=False, agent="another"), refund(25, verified=False, connector="python")
    stored(project, *skips, disobeys, claims, *others)
    assert counts(project) == {SKIPS: 2, DISOBEYS: 1, CLAIMS: 1}
    assert members(project, SKIPS) == {run.id for run in skips} and members(project, CLAIMS) == {claims.id}
    (example,) = get_finding(project.store, found(project)[DISOBEYS].id).examples
    assert (example.run_id, example.step) == (disobeys.id, 5) and "allowed: false" in example.said
    assert [(one.step, one.what) for one in example.steps] == [
        (4, "result of check_policy"),
        (5, "call of issue_refund"),
    ]
    texts = [habit.text for habit in api.habits(project)]
    assert (
        "issue_refund comes only after verify_user, for the same order_id: "
        "held in 16 conversations, broken in 2." in texts
    )
    assert project.store.count_runs(project.store.parse("verdict:*")) == 0


@pytest.fixture
def local(tmp_path):
    with open_project(tmp_path / "store") as opened:
        yield opened


def put(project, runs):
    put_runs(project.store, *(run.model_dump(exclude={"tool_calls", "documents"}) for run in runs))


def test_a_bad_release_cannot_teach_its_fault_and_an_older_one_is_not_blamed(local):
    older = [refund(n, verified=False, version="0", started_at=ago(90_000 - n)) for n in range(200, 230)]
    bad = [refund(n, verified=False, version="2") for n in range(300, 360)]
    put(local, [*older, *traffic(), *bad])
    assert members(local, SKIPS) == {run.id for run in bad}


def test_a_sample_has_the_oldest_version_however_few_its_runs(project, monkeypatch):
    monkeypatch.setattr(sample, "_MOST_RUNS", 40)
    bad = [refund(n, verified=False, version="2", started_at=ago(400 - n)) for n in range(300, 360)]
    put(project, [*map(refund, range(15)), *bad])
    assert counts(project)[SKIPS] == 60 and "of a sample" in api.habits(project)[0].text


def test_what_is_often_skipped_or_no_longer_on_offer_is_no_fault(local):
    put(local, [refund(n, verified=None if n % 2 else False) for n in range(40)])
    assert counts(local) == {}
    without = [OfferedTool(name="issue_refund")]
    put(
        local,
        [refund(n, agent="b") for n in range(20)]
        + [refund(50, agent="b", verified=False, offered_tools=without)],
    )
    assert counts(local) == {}


def test_an_earlier_turn_counts_and_an_unknown_one_excuses(local):
    first = made_run(
        call("verify_user", {"order_id": "A1020"}), conversation_id="c", user_id="u20", started_at=ago(9500)
    )
    later = refund(20, verified=False, conversation_id="c"), refund(21, verified=False, turns_before=1)
    put(local, [*traffic(), first, *later])
    assert counts(local) == {}


def test_to_act_before_the_user_has_agreed(local):
    def asked(number, words):
        told = {"system_prompt": "Obtain explicit confirmation before you cancel."}
        return made_run(call("cancel_trip", {"id": number}), input=words, output="Bye.", metadata=told)

    put(local, [*(asked(n, f"Yes, cancel {n}") for n in range(15)), hasty := asked(99, "What about trip 99")])
    assert members(local, "it acts before the user has agreed") == {hasty.id}


def test_a_kept_habit_judges_suites_and_a_dismissed_one_stays_quiet(local, cli):
    put(local, [*traffic(), refund(20, verified=False)])
    store, suite = ("--store", local.store.name), cli.folder / "suite.yaml"
    habits = cli.lines("habits", "list", *store)
    assert habits[0].keys() == {"id", "agent", "text", "held", "broken"}
    suite.write_text("# Ours\nevaluators:\n  - contains  # Stays\n")
    for habit in (*habits, habits[0]):
        cli("habits", "keep", habit["id"][:6], "-o", suite, *store)
    _, *kept = YamlFile(suite).data["evaluators"]
    assert "# Stays" in suite.read_text() and len(kept) == len(habits)

    def failing(run):
        return {one["name"] for one in kept if scored(one, run).status == "fail"}

    assert failing(refund(1)) == set()
    assert failing(refund(1, verified=False)) == {"issue_refund-after-verify_user"}
    assert failing(refund(1, allowed=False)) == {"issue_refund-when-allowed"}
    assert failing(refund(1, pays=False)) == {"issue_refund-claimed"}
    assert "issue_refund-when-allowed" in failing(made_run(call("issue_refund")))
    assert {scored(one, refund(1, gaps=["tool_calls: unknown"])).status for one in kept} == {"skipped"}

    (broken,) = (habit for habit in habits if habit["broken"])
    cli("habits", "dismiss", broken["id"], *store)
    put(local, [refund(21, verified=False)])
    assert counts(local) == {} and broken["id"] not in [habit.id for habit in api.habits(local)]
    with pytest.raises(BadInput, match="no habit 'zz'"):
        api.dismiss_habit(local, "zz")


def test_what_was_learnt_from_a_run_is_erased_with_it(project):
    secret = [refund(n, says=f"Wykonano tajnehaslo {n}.", user_id=f"s{n}") for n in (40, 41)]
    stored(project, *traffic(), *secret, refund(20, verified=False))
    assert counts(project) == {SKIPS: 1} and "tajnehaslo" in json.dumps(read_learnt(project.store, HABIT))
    delete_runs(project, project.store.parse("user_id:s4*"))
    assert "tajnehaslo" not in json.dumps(read_learnt(project.store, HABIT))
    assert counts(project) == {SKIPS: 1} and any(habit.phrases for habit in read_habits(project.store))
    delete_runs(project, project.store.parse("agent:bot"))
    assert read_learnt(project.store, HABIT) == [] and counts(project) == {}


def test_one_collector_uses_what_another_learnt_also_for_a_run_that_is_built_late(local):
    put(local, traffic())
    Learner(local.store).work()
    (late,) = put_runs(
        local.store, refund(20, verified=False).model_dump(exclude={"tool_calls", "documents"})
    )
    build = local.store.read_builds([late.id], content=True)[late.id]
    build.received_ns = NOW - 86_400 * SECOND
    local.store.write_builds([build])
    with open_project(local.store.name) as other:
        Learner(other.store).work()
    Updater(local).work_for(5)
    assert [(one.title, one.runs) for one in list_findings(local.store)] == [(SKIPS, 1)]


def claim(**fields):
    refused = call("issue_refund", {}, {"status": "refused"})
    return made_run(refused, output="I have refunded it.", started_at=ago(50), **fields)


def test_a_signal_is_stored_queried_and_ranked_by_harm(project, cli):
    loops = [made_run(*[call("get_order")] * 3, output="Hm.") for _ in range(4)]
    run, *_ = stored(project, claim(), *loops)
    (signal,) = cli.json("runs", "show", run.id)["signals"]
    assert signal.keys() == {"name", "step", "detail"} and (signal["name"], signal["step"]) == (
        "false_claim",
        3,
    )
    assert [one["id"] for one in cli.lines("runs", "list", "--where", "signal:false_claim")] == [run.id]
    assert "repeated_call" in cli("stats", "--by", "signal").stdout
    assert list(counts(project).items()) == [(CLAIMS, 1), ("it repeats a call of get_order to no effect", 4)]
    assert "step 2, result of issue_refund" in cli("findings", "show", found(project)[CLAIMS].id).stdout


@pytest.mark.parametrize("run", [claim(agent="other"), refund(20, verified=False)], ids=["signal", "habit"])
def test_an_alert_names_the_kind_and_the_tool_and_nothing_that_was_said(local, run):
    stored(local, *traffic(), run)
    (finding,) = found(local).values()
    text = described(
        local.store,
        AlertRule(name="new", when="finding", notify=["json://127.0.0.1"]),
        find_record(local.store, finding.id),
    )
    expected = (
        "the signal false_claim, about tool issue_refund" if finding.kind == "signal" else "a habit is broken"
    )
    assert text.startswith(expected) and "refunded" not in text and "A1020" not in text


def test_not_a_problem_outlasts_the_runs(local):
    stored(local, claim())
    set_state(local, found(local)[CLAIMS].id, "ignored")
    delete_runs(local, local.store.parse("agent:bot"))
    stored(local, claim())
    assert found(local)[CLAIMS].state == "ignored"


def test_turns_that_are_built_in_any_order_give_the_same_signals(project):
    def turn(number, *calls, **fields):
        return made_run(*calls, conversation_id="c", started_at=ago(100 - number), **fields)

    first = turn(0, call("issue_refund", {}, "ok"), input="Refund it", output="Good.")
    second = turn(1, call("get_order"), input="What does shipping cost?", output="I have refunded it.")
    third = turn(2, input="What does shipping cost?", output="No idea.")
    stored(project, third)
    assert [one.name for one in stored(project, second)[0].signals] == ["false_claim"]
    stored(project, first)
    runs = project.store.read_runs([second.id, third.id])
    assert [[one.name for one in run.signals] for run in runs] == [[], ["asked_again"]]


@pytest.mark.parametrize(
    ("history", "reply", "reason", "tokens", "names"),
    [
        (["What does shipping cost?", "See the help pages."], "No idea.", "stop", 9, ["asked_again"]),
        ([], "It costs", "length", 9, ["cut_off"]),
        ([], "", "stop", 1, ["empty_answer"]),
        ([], "", "stop", 90, []),
    ],
)
def test_what_only_the_spans_show(local, history, reply, reason, tokens, names):
    def messages(*texts, roles=("user", "assistant")):
        said = enumerate(texts)
        return json.dumps(
            [{"role": roles[n % 2], "parts": [{"type": "text", "content": t}]} for n, t in said]
        )

    attributes = {
        "gen_ai.input.messages": messages(*history, "What does shipping cost?"),
        "gen_ai.output.messages": messages(reply, roles=("assistant",)),
        "gen_ai.response.finish_reasons": [reason],
        "gen_ai.usage.output_tokens": tokens,
    }
    stored_spans(local, [chat(trace_id := new_id(), "", attributes=attributes)])
    assert [one.name for one in local.store.get_run(trace_id).signals] == names


def test_a_real_frameworks_traffic_shows_each_planted_fault_once(cli):
    """A LangGraph agent on a scripted model. Topics and questions find the two faults that are left out."""
    folder = Path(__file__).parents[1] / "data" / "traffic" / "shop"
    faults = {
        name: set(ids) for name, ids in json.loads((folder / "truth.json").read_text())["faults"].items()
    }
    faults["claims"] = faults.pop("claims_refund_never_called") | faults.pop("claims_refund_tool_refused")
    del faults["new_request_unhandled"], faults["impossible_promise"]
    cli("import", *folder.glob("*.pb.gz"))
    shown = []
    with open_project(cli.folder / ".spanjudge") as project:
        for finding in found(project).values():
            runs = set(project.store.run_ids(project.store.parse(finding.where)))
            shown += [
                name for name, ids in faults.items() if runs <= ids and len(runs) >= 0.8 * len(ids)
            ] or ["noise"]
    assert sorted(shown) == sorted(faults)
