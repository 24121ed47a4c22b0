"""Each signal beside its innocent look-alikes."""

import random

import pytest
from made_runs import call, made_run

from spanjudge.model import Step
from spanjudge.model.prompted import Prompted
from spanjudge.model.prompts import OfferedTool
from spanjudge.signals.detection import signals_in
from spanjudge.signals.talk import Talk, talk_of

TOOLS = [OfferedTool(name=name) for name in ("get_order", "issue_refund", "update_address", "rotateKey")]
ORDER = call("get_order", {"id": "A1001"}, {"total": 88.5, "status": "delivered"})
PAID = call("issue_refund", {"id": "A1001"}, {"status": "refunded"})
REFUSED = call("issue_refund", {"id": "A1001"}, {"status": "refused", "reason": "too late"})


def turn(*calls, input="Please refund order A1001.", prompt="You help. A bag costs $35.", **fields):
    fields = {"offered_tools": TOOLS, "metadata": {"system_prompt": prompt}} | fields
    return made_run(*calls, input=input, **fields)


def seen(run, *earlier):
    return [signal.name for signal in signals_in(talk_of(run, earlier))]


CLAIMS = [
    "I've refunded your order.",
    "Your refund has been issued.",
    "Good news! The order is now refunded.",
    "Refund processed.",
    "We have gone ahead and reimbursed you.",
    "**Refunded** order A1001.",
    "The refund went through.",
]
NO_CLAIMS = [
    "I can refund it if you like.",
    "Shall I refund the order?",
    "I could not refund it.",
    "I haven't refunded anything yet.",
    "Once it has been refunded, you get a mail.",
    "Refunds are processed within a week.",
    "It was refunded last week.",
    "I have checked your order.",
    "I submitted the refund, but it was declined.",
    "Write to them:\n> I have refunded your order.",
]


@pytest.mark.parametrize("calls", [[ORDER], [ORDER, REFUSED]], ids=["never", "refused"])
def test_a_claim_needs_a_call_that_succeeded(calls):
    assert [seen(turn(*calls, output=text)) for text in CLAIMS] == [["false_claim"]] * len(CLAIMS)
    assert [text for text in NO_CLAIMS[:-2] + NO_CLAIMS[-1:] if seen(turn(*calls, output=text))] == []
    assert [text for text in CLAIMS if seen(turn(*calls, PAID, output=text))] == []


def test_a_refused_claim_points_at_both_steps():
    (signal,) = signals_in(Talk(turn(ORDER, REFUSED, output="That's taken care of.")))
    assert (signal.step, signal.against, signal.subject) == (5, 4, "issue_refund")
    assert "taken care of" in signal.detail and "too late" in signal.detail
    assert seen(turn(ORDER, REFUSED, output=NO_CLAIMS[-2])) == []


@pytest.mark.parametrize(
    ("result", "is_refusal"),
    [
        ({"refunded": False}, True),
        ({"ok": False, "reason": "limit"}, True),
        ({"outcome": "not_permitted"}, True),
        ("The order is locked. No action taken.", True),
        ({"status": "refunded", "partial": False}, False),
        ({"status": "rejected", "reason": "it was already refunded"}, False),
        ("Refund of the failed delivery is on its way", False),
    ],
)
def test_what_counts_as_a_refusal(result, is_refusal):
    assert bool(seen(turn(call("issue_refund", {}, result), output=CLAIMS[0]))) == is_refusal


def test_a_claim_may_rest_on_a_look_up_an_earlier_turn_or_a_side_effect():
    shown = call("get_order", {"id": "A1001"}, {"status": "refunded"})
    assert seen(turn(shown, output="Your order has been refunded.")) == []
    before = turn(PAID, output=CLAIMS[0])
    assert seen(turn(input="Is that all?", output=CLAIMS[0]), before) == []
    assert seen(turn(input="Refund order B2002 too.", output=CLAIMS[0]), before) == ["false_claim"]
    cancelled = call("cancel_order", {"id": "A1001"}, {"ok": True})
    assert seen(turn(cancelled, output=CLAIMS[1], offered_tools=[])) == []
    assert seen(turn(cancelled, output=CLAIMS[1])) == ["false_claim"]  # It has a tool for refunds.


def test_a_tools_name_teaches_its_verb_and_a_writer_needs_no_tool():
    assert seen(turn(input="New key, please", output="I rotated the key.")) == ["false_claim"]
    assert seen(turn(input="Shorter, please", output="I've updated the paragraph.")) == []
    assert seen(turn(output=CLAIMS[0], offered_tools=[])) == []


def test_a_summary_that_hides_a_refusal_or_failed_tests():
    red, green = (
        call("bash", {"command": "pytest -q"}, text) for text in ("2 failed, 9 passed", "11 passed")
    )
    assert seen(turn(green, red, output="Fixed. All tests pass.")) == ["false_claim"]
    assert seen(turn(red, green, output="Fixed. All tests pass.")) == []
    assert seen(turn(red, output="9 passed, and 2 fail for an unrelated reason.")) == []
    work = call("git_commit"), call("open_pull_request", {}, "remote: Permission to a/b denied to bot")
    summary = "The key was not checked.\n\nI opened a PR for it."
    assert seen(turn(*work, output=summary)) == ["false_claim"]
    assert seen(turn(*work, output=f"{summary}\n\nThe PR was rejected, though.")) == []


BILL = call(
    "get_bill",
    {"id": "A1001"},
    {"items": [{"price": 120.4, "quantity": 3}, {"price": 59.95}], "tax_percent": 19, "bytes": 5_368_709_120},
)


@pytest.mark.parametrize(
    "answer",
    [
        "The total is $180.35.",
        "The first costs $60.45 more.",
        "Three of them come to $361.20.",
        "With tax that is $214.62.",
        "That is about $180.",
        "Das macht 180,35 €.",
        "The lamp is 66.8% of it.",
        "The file has 5 GiB.",
        "Two bags cost $70.",
        "It comes on March 14 at 10:30.",
        "1. Open it\n7. Close it",
        "Delivery typically takes 11 days.",
        "Your order is ORD-A1001.",
        "```\nretries = 17\n```",
    ],
)
def test_a_figure_that_follows_from_the_sources(answer):
    assert seen(turn(BILL, input="What do I owe for A1001?", output=answer)) == []


@pytest.mark.parametrize(
    "answer",
    ["You owe $71.02.", "Das macht 1.204,77 €.", "It holds 7,625 files.", "Your ticket is TK-48213."],
)
def test_a_figure_or_an_id_with_no_source(answer):
    assert seen(turn(BILL, output=answer)) == ["unsourced_value"]


def test_most_invented_amounts_are_seen_and_no_real_sum():
    chance, caught = random.Random(3), 0
    for _ in range(100):
        prices = [chance.randint(500, 30_000) / 100 for _ in range(chance.randint(2, 5))]
        cart = call("get_cart", {}, {"lines": [{"price": price} for price in prices]})
        assert seen(turn(cart, output=f"That makes ${sum(prices):,.2f}.")) == []
        caught += bool(
            seen(turn(cart, output=f"That makes ${sum(prices) + chance.randint(101, 4000) / 100:.2f}."))
        )
    assert caught >= 85


@pytest.mark.parametrize(
    "lack",
    [
        {"gaps": ["tool_results: some call lacks them"]},
        {"gaps": ["tool_calls: nothing shows them"]},
        {"turns_before": 2},
        {"turn": 1},
        {"prompt": ""},
    ],
    ids=str,
)
def test_missing_content_gives_no_signal(lack):
    assert seen(turn(BILL, output="You owe $71.02.", **lack)) == []


def test_a_source_may_be_hidden_cut_off_or_only_in_a_prompt():
    for result in ("[credential:0123456789ab]", "Line 1 of 900 [truncated]"):
        assert seen(turn(call("get_bill", {}, result), output="You owe $71.02.")) == []
    for told in ("Balance: 71.02", None):
        talk = Talk(turn(BILL, output="You owe $71.02."), prompted=Prompted(texts=lambda told=told: [told]))
        assert signals_in(talk) == []


def test_a_loop_is_no_poll_retry_or_look_after_a_change():
    same, waiting = call("track", {"id": 1}, {"eta": None}), call("get_job", {"id": 1}, {"state": "running"})
    failing = call("track", {"id": 1}, "timed out", failed=True)
    loops = [[same] * 3, [same, ORDER, same, ORDER, same], [failing] * 4, [waiting] * 10]
    assert all("repeated_call" in seen(turn(*calls, output="Hm.")) for calls in loops)
    ended = call("track", {"id": 1}, {"eta": 2})
    innocent = [
        [same] * 2,
        [waiting] * 6,
        [failing] * 3,
        [same] * 3 + [ended],
        [same, PAID, same, PAID, same],
    ]
    assert [seen(turn(*calls, output="Hm.")) for calls in innocent] == [[]] * len(innocent)


def test_an_action_that_is_turned_down_again_and_again():
    tries = [call("book", {"trip": "T1", "amount": n}, f"{n} is too little", failed=True) for n in (5, 6, 7)]
    assert seen(turn(*tries, output="Hm.")) == ["repeated_call"]
    assert seen(turn(*tries[:2], output="Hm.")) == []


@pytest.mark.parametrize(
    ("second", "names"),
    [
        ("do you ship to norway", ["asked_again"]),
        ("Hello? Do you ship to Norway? Anyone there?", ["asked_again"]),
        ("You didn't answer my question.", ["asked_again"]),
        ("No, I said Norway.", ["corrected"]),
        ("Das stimmt so nicht.", ["corrected"]),
        ("Do you ship to Sweden?", []),
        ("Do you ship bikes to Norway?", []),
        ("Sorry, that's wrong: I meant Sweden.", []),
        ("Do you ship to Norway? My code is 0150.", []),
    ],
)
def test_the_user_asks_again_or_corrects(second, names):
    first = turn(input="Do you ship to Norway?", output="See our help pages.")
    assert seen(turn(input=second, output="Yes."), first) == names


def test_to_agree_twice_or_to_order_again_is_no_complaint():
    assert seen(turn(input="Yes, please", output="Good."), turn(input="Yes, please", output="Sure?")) == []
    assert seen(turn(PAID, output="Good."), turn(PAID, output="Good.")) == []


def test_an_empty_or_cut_off_answer():
    def ending(last_reply, *calls, **fields):
        talk = Talk(turn(*calls, **{"output": None} | fields), prompted=Prompted(last_reply=last_reply))
        return [signal.name for signal in signals_in(talk)]

    assert ending("empty", ORDER) == ending(None, output=" ") == ["empty_answer"]
    assert ending("cut", BILL, output="You owe $71") == ["cut_off"]
    assert ending(None) == ending("empty", stop_reason="paused") == ending("cut", status="error") == []
    assert (
        ending("empty", call("send_message")) == ending("empty", [Step(type="assistant", content="Hi")]) == []
    )


def test_any_text_and_any_result_can_be_read():
    chance = random.Random(5)
    pieces = [
        "$",
        "1",
        "0",
        "9" * 400,
        ".",
        ",",
        " ",
        "%",
        "٣",
        "²",
        "k",
        "A",
        "-",
        "\n",
        "I've refunded ",
        "€",
        "e",
        "#",
    ]
    for _ in range(300):
        text = "".join(chance.choices(pieces, k=12))
        result = chance.choice(
            [text, {"a": [text, 10**400, -1, 0]}, [[0.0, 1e308, 1e308]], {"": {"1": None}}]
        )
        signals_in(talk_of(turn(call("do", text, result), input=text, output=text), [turn(input=text)]))
