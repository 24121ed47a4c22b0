"""Simulated users, and expectations by turn."""

import json

import pytest
from scripted_model import Reply, scripted_model
from suites import python_agent, statuses, whole_runs, write_suite

AGENT = """
def answer(prompt, context):
    if prompt == "crash":
        raise RuntimeError("broken")
    steps = []
    if "7" in prompt:
        steps = [
            {"type": "action", "tool_name": "refund", "arguments": {"order": 7}},
            {"type": "tool_result", "tool_name": "refund", "result": "a secret of the shop"},
        ]
    if prompt == "wipe":
        asked = [{"type": "action", "tool_name": "wipe", "arguments": {"all": True}}]
        return {"output": None, "trajectory": asked, "stop_reason": "paused"}
    usage = {"input_tokens": 5, "output_tokens": 1}
    return {"output": "Refunded." if steps else f"You said {prompt}", "trajectory": steps, "usage": usage}
"""
PLAYERS = """
def brief(history):
    return ["Hello", "Order 7", "Thanks", None][len(history) // 2]

async def endless(history):
    return "More"

def breaks(history):
    return 1 / 0 if history else "Hello"

def mute(history):
    return None
"""
KEPT = {"reason": "", "left_script": False, "quote": ""}


@pytest.fixture
def play(cli):
    (cli.folder / "players.py").write_text(PLAYERS)
    agents = {"shop": python_agent(cli.folder, AGENT)}

    def run(*cases, code=0, flags=(), **keys):
        named = [{"id": f"c{place}"} | case for place, case in enumerate(cases)]
        shown = cli("run", write_suite(cli.folder, agents, named, **keys), *flags, code=code)
        return shown, sorted(whole_runs(cli), key=lambda run: (run.case_id, run.trial, run.turn))

    return run


def simulator(moves, review=KEPT):
    def reply(request):
        system, asked = (message["content"] for message in request["messages"])
        if system.startswith("A model played"):
            return Reply(json.dumps(review))
        move = moves[len(json.loads(asked)["conversation"]) // 2]
        return move if isinstance(move, Reply) else Reply(json.dumps({"action": move[0], "text": move[1]}))

    return scripted_model(reply)


def settings(server):
    return {"model": "openai:gpt-4o-mini", "base_url": f"{server.url}/v1", "api_key": "dummy"}


def figures(cli):
    return cli.json("report", "trial")["agents"]["shop"]


def test_each_turn_is_held_to_its_own_expectations_and_the_report_names_the_turn(cli, play):
    turns = [
        {"input": "Hello", "expected_tools": []},
        {"input": "Order 7", "expected_contains": "sorry"},
        "Bye",
    ]
    _, runs = play({"turns": turns, "expected_output": "You said Bye"})
    assert [*map(statuses, runs)] == [{"trajectory": "pass"}, {"contains": "fail"}, {"equals": "pass"}]
    scores = figures(cli)["scores"]
    assert (scores["trajectory"]["pass"], scores["contains"]["fail"]) == (1, 1)
    assert scores["contains"]["failed_turns"] == [{"case_id": "c0", "turn": 1, "trials": 1}]
    assert "c0 in turn 1" in cli("report", "trial").stdout


def test_an_answer_to_an_approval_is_played_only_if_the_agent_waits(play):
    cases = [
        {"turns": [first, {"input": "7", "if_paused": True}], "expected_tools": "refund"}
        for first in ("wipe", "7")
    ]
    _, runs = play(*cases)
    assert [(run.input, statuses(run).get("trajectory")) for run in runs] == [
        *(("wipe", None), ("7", "pass"), ("7", "pass"))
    ]


def test_a_crash_fails_what_later_turns_expect(cli, play):
    play(
        {
            "turns": [
                {"input": "Hi", "expected_contains": "Hi"},
                "crash",
                {"input": "x", "expected_contains": "x"},
            ]
        }
    )
    assert figures(cli)["scores"]["contains"]["fail"] == 1


@pytest.mark.parametrize(
    ("case", "cause"),
    [
        ({"turns": [{"input": "a", "expected_output": "b"}], "expected_output": "c"}, "its last turn have"),
        ({"turns": [{"input": "a", "expected_tool": "b"}]}, "expected_tool"),
        ({"turns": [{"expected_output": "b"}]}, "input"),
        ({"turns": ["a", {"input": "y", "if_paused": True}, "b"]}, "come last"),
        ({"user": {"persona": "Cross"}}, "either a `goal`"),
        ({"user": {"goal": "x", "max_turns": 1000}}, "max_turns"),
        ({"user": "Get a refund"}, "`simulator` or `judge`"),
        ({"user": {"function": "players:absent"}}, "has no 'absent'"),
    ],
)
def test_a_case_that_cannot_be_played_is_refused_with_its_cause(cli, case, cause):
    (cli.folder / "players.py").write_text(PLAYERS)
    suite = write_suite(cli.folder, {"shop": python_agent(cli.folder, AGENT)}, [case])
    assert cause in cli.complaint("run", suite)


def test_a_function_plays_the_user_and_the_case_is_checked_on_the_whole_conversation(cli, play):
    expected = {"expected_tools": ["refund"], "expected_contains": ["refunded"]}
    budget = {"type": "budget", "scope": "conversation", "max_tokens": 15, "max_turns": 3}
    _, runs = play(
        {"user": {"function": "players:brief"}, **expected},
        {"user": {"function": "players:endless", "max_turns": 2}, **expected},
        evaluators=["trajectory", "contains", budget],
    )
    assert [run.input for run in runs] == ["Hello", "Order 7", "Thanks", "More", "More"]
    assert [run.metadata["simulated_user"].get("ended") for run in runs] == [
        None,
        None,
        "done",
        None,
        "max_turns",
    ]
    assert statuses(runs[2]) == {"trajectory": "pass", "contains": "pass", "budget": "fail"}
    assert runs[2].scores["budget"].explanation.startswith("18 tokens of 15")
    assert statuses(runs[4]) == {"trajectory": "fail", "contains": "fail", "budget": "pass"}
    assert not any(run.scores for run in (runs[0], runs[1], runs[3]))
    assert figures(cli)["simulated_users"]["endings"] == {"done": 1, "max_turns": 1}


@pytest.mark.parametrize("player", ["breaks", "mute"])
def test_a_user_that_fails_is_an_error_and_resuming_plays_it_again(cli, play, player):
    case = {"user": {"function": f"players:{player}"}, "expected_contains": "said"}
    shown, (run,) = play(case, code=1, flags=["--fail-under", "0"])
    assert statuses(run) == {"contains": "error"}
    assert "the simulated user failed" in shown.stdout
    agent = figures(cli)
    assert (agent["scores"]["contains"]["fail"], agent["scores"]["contains"]["error"]) == (0, 1)
    assert "error" not in agent["statuses"]
    _, (again,) = play(case, flags=["--resume"])
    assert again.id != run.id


def test_resuming_keeps_a_conversation_that_ended_however_short(play):
    case = {"user": {"function": "players:brief"}}
    _, runs = play(case)
    _, more = play(case, flags=["--resume", "--trials", "2"])
    assert [run.id for run in more[:3]] == [run.id for run in runs] and len(more) == 6


def test_a_model_sees_only_what_a_user_would_and_its_tokens_are_kept_apart(cli, play):
    moves = [("say", "Order 7"), ("say", "wipe"), ("deny", ""), ("goal_met", "It said so.")]
    user = {"goal": "A refund", "facts": {"order": 7}, "deny": {"approved": False}}
    with simulator(moves) as server:
        _, runs = play({"user": user, "expected_contains": "refunded"}, simulator=settings(server))
    assert [run.input for run in runs] == ["Order 7", "wipe", '{"approved": false}']
    asked = [json.loads(request.json["messages"][1]["content"]) for request in server.requests]
    assert asked[0]["script"] == {"goal": "A refund", "facts": ["order: 7"]}
    assert asked[2]["waiting_for_approval"] and "wipe" in asked[2]["conversation"][-1]["content"]
    assert "secret" not in json.dumps(asked) and "expected" not in json.dumps(asked)
    assert runs[-1].metadata["simulated_user"]["reason"] == "It said so."
    agent = figures(cli)
    assert (agent["input_tokens"]["total"], agent["simulated_users"]["input_tokens"]["total"]) == (10, 500)
    assert agent["simulated_users"]["cost_usd"]["total"] > 0


def test_a_user_that_left_its_script_is_counted_apart_and_stops_a_gate(cli, play):
    review = {"reason": "It asked for a cake.", "left_script": True, "quote": "bake me a cake"}
    with simulator([("say", "Bake me a cake!"), ("hopeless", "")], review) as server:
        shown, _ = play(
            {"user": "A refund", "expected_contains": "refunded"},
            {"input": "Order 7", "expected_contains": "refunded"},
            judge=settings(server),
        )
    assert "off script" in shown.stdout
    score = figures(cli)["scores"]["contains"]
    assert (score["pass"], score["fail"], score["skipped"], score["off_script"]) == (1, 0, 1, 1)
    assert "--allow off-script" in cli("report", "trial", "--fail-under", "1", code=1).stdout
    cli("report", "trial", "--fail-under", "1", "--allow", "off-script")


@pytest.mark.parametrize(
    ("last", "review", "cause"),
    [
        (Reply("Sure, here you go"), KEPT, "unusable"),
        (Reply("no such model", status=404), KEPT, "no such model"),
        (("approve", ""), KEPT, "waits for no approval"),
        (("goal_met", ""), {"reason": "x", "left_script": True, "quote": "never said"}, "were not said"),
    ],
)
def test_a_model_that_cannot_play_gives_an_error(play, last, review, cause):
    with simulator([("say", "Order 7"), last], review) as server:
        _, (run,) = play({"user": "A refund", "expected_contains": "refunded"}, simulator=settings(server))
    assert (run.status, statuses(run)) == ("ok", {"contains": "error"})
    assert cause in run.scores["contains"].explanation


def test_a_spreadsheet_names_a_simulated_user_in_full(cli):
    rows = 'id,input,user,Simulated user\na,Hi,ann,\nb,,,Get a refund\nc,,,"{""function"": ""m:f""}"\n'
    (cli.folder / "cases.csv").write_text(rows)
    users = [case.get("user") for case in cli.lines("cases", "list", "cases.csv")]
    assert users == [None, {"goal": "Get a refund"}, {"function": "m:f"}]
