"""Generated scripts on real LangGraph: which agents run, and how often."""

import json
import random

import pytest
from workflow_scripts import flow_of, imported, sample, workflow

pytestmark = pytest.mark.frameworks

REVISE = sample("revise-loop").replace("gemini-2.5-flash", "gpt-4o-mini")
AUTHOR, EDITOR, ESCALATE = "Draft it.", "Judge it.", "Say why it is stuck."
DRAFT = json.dumps({"draft": "text", "rounds": 1})


def verdict(word, quality=0.5, blocked=False):
    return json.dumps({"verdict": word, "quality": quality, "blocked": blocked, "remarks": [word]})


@pytest.mark.parametrize(
    ("verdicts", "route"),
    [
        ([verdict("accept", 0.9)], [AUTHOR, EDITOR]),
        ([verdict("accept", 0.7), verdict("accept", 0.8)], [AUTHOR, EDITOR] * 2),
        ([verdict("revise")], [AUTHOR, EDITOR] * 3 + [ESCALATE]),
        ([verdict("revise", blocked=True)], [AUTHOR, EDITOR, ESCALATE]),
        ([verdict("drop")], [AUTHOR, EDITOR, ESCALATE]),
        (["no JSON, so quality stays unset"], [AUTHOR, EDITOR, ESCALATE]),
    ],
)
def test_the_revision_loop(play, verdicts, route):
    run = play(REVISE, {AUTHOR: DRAFT, EDITOR: verdicts}, brief="b")
    assert run.route == route
    assert run.state["rounds"] == route.count(AUTHOR)


@pytest.mark.parametrize(
    ("condition", "given", "taken"),
    [
        ("x > 1", {}, False),
        ("x != 1", {}, False),
        ("not (x > 1)", {}, True),
        ("not flag", {}, True),
        ("flag", {"flag": True}, True),
        ("flag == false", {"flag": False}, True),
        ("x", {"x": 0}, False),
        ("word < 3", {"word": "a"}, False),
        ('word == "yes"', {"word": "yes\n"}, True),
        ("(x or flag) == true", {"x": 7}, True),
        ("(x < 1 or x > 5) and flag", {"x": 0}, False),
        ("x < 1 or x > 5 and flag", {"x": 0}, True),
    ],
)
def test_conditions(play, condition, given, taken):
    source = flow_of(
        f"start -> A A -> end A -> B when {condition} B -> end", state="x: int flag: bool word: string"
    )
    assert play(source, **given).route == (["A", "B"] if taken else ["A"])


def test_the_first_true_condition_wins_whether_or_not_it_ends(play):
    assert play(flow_of("start -> A A -> B when x > 5 A -> end when x > 1 B -> end"), x=9).route == ["A", "B"]
    assert play(flow_of("start -> A A -> end when x > 1 A -> B when x > 5 B -> end"), x=9).route == ["A"]


def test_with_no_true_condition_and_no_fallback_the_branch_ends_with_a_warning(play, capsys):
    assert play(flow_of("start -> A A -> B when x > 5 B -> end"), x=1).route == ["A"]
    assert "warning: no condition after A is true" in capsys.readouterr().err


@pytest.mark.parametrize("seed", range(12))
def test_in_any_graph_without_loops_each_agent_runs_once_after_all_that_lead_to_it(play, seed):
    pick = random.Random(seed)
    names = [f"N{n}" for n in range(8)]
    edges = {
        (pick.choice(names[:place]), names[place]) for place in range(1, 8) for _ in range(pick.randint(1, 3))
    }
    ends = {(name, "end") for name in names if not any(source == name for source, _ in edges)}
    run = play(flow_of("start -> N0 " + " ".join(f"{a} -> {b}" for a, b in sorted(edges | ends))))
    assert sorted(run.route) == names
    assert all(run.route.index(source) < run.route.index(target) for source, target in edges)


def test_a_loop_with_no_conditional_exit_runs_max_iterations_times(play):
    run = play(flow_of("start -> A A -> B B -> A B -> end", "max_iterations: 15"))
    assert run.route == ["A", "B"] * 15


def test_a_loop_whose_exit_is_never_taken_fails_at_max_iterations(model):
    server = model()
    script = imported(flow_of("start -> A A -> B B -> end when x > 1 B -> A", "max_iterations: 3"))
    with pytest.raises(script.RunError, match=r"max_iterations \(3\) is used up"):
        script.build_graph().invoke({"x": 0})
    assert len(server.requests) == 6


def test_reducers(play):
    state = """x: int @reducer(add) @default(10) last: int @reducer("replace") text: string @reducer(append)
               seen: map[string, int] @reducer(add) plain: string"""
    outputs = "outputs: [x, last, text, seen, plain]"
    replies = {
        name: json.dumps({"x": n, "last": n, "text": name, "seen": {name: n}, "plain": name})
        for n, name in enumerate("ABC", 1)
    }
    run = play(
        flow_of("start -> A A -> B A -> C B -> end C -> end", "", state, A=outputs, B=outputs, C=outputs),
        replies,
    )
    assert run.state == {"x": 16, "last": 3, "text": "ABC", "seen": {"A": 1, "B": 2, "C": 3}, "plain": "C"}


def test_an_agent_may_share_a_name_with_a_variable_or_with_the_scripts_own_code(play):
    source = workflow("start -> x x -> graph graph -> END END -> end", x="outputs: [x]", graph="", END="")
    assert play(source, {"x": "4"}).state == {"x": 4}
