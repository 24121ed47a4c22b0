"""Messages that differ only in values are one, and different causes are not."""

import random

import pytest

from spanjudge.findings.templates import is_generic, template

TRACEBACK = 'Traceback (most recent call last):\n  File "{}", line {}, in f\n    x()\n{}\n'
CAUSES = [
    ["total is 375, but paid 255", "Error: total is $1,002.50, but paid 9"],
    [
        "card declined for Alice Smith",
        "card declined for O'Brien",
        "card declined for 'bob'",
        "card declined for Zoë",
    ],
    ["card expired for Alice Smith"],
    ["no mailbox ann@example.com", "no mailbox b.c+d@mail.example.org"],
    [
        "cannot reach https://a.example/x?y=1",
        "cannot reach 10.0.0.7:5432",
        "cannot reach db-primary.internal",
    ],
    ["cannot open /var/a/b.txt: no such file", "cannot open C:\\data\\c.csv: no such file"],
    [
        "booking ZFAOYB is locked",
        "booking 4WQ150 is locked",
        "booking 0b9e6a4c-1d2f-4e5a-9b7c-aaaaaaaaaaaa is locked",
    ],
    ["query took 30 s", "query took 1200ms", "query took 2 minutes"],
    ["1 seat is gone: 12A", "3 seats is gone: 1A, 2B and 3C"],
    ["order 404 not found", "order 503 not found", "order not found"],
    ["upstream said HTTP 404"],
    ["upstream said HTTP 503"],
    [
        "Client error '404 Not Found' for url 'https://a.example/1'\nFor more information check: https://b.example"
    ],
    ["Client error '403 Forbidden' for url 'https://a.example/1'"],
    ["KeyError: 'price'", "KeyError('price')", TRACEBACK.format("a.py", 3, "KeyError: 'price'")],
    ["KeyError: 'address'"],
    ["'price'"],
    ["'address'"],
    ["KeyError: 'u17'", "KeyError: 99"],
    ["ValueError: out of stock", "Error: ValueError('out of stock')\n Please fix your mistakes."],
    ["ValueError: out of budget", TRACEBACK.format("b.py", 9, "ValueError: out of budget")],
    ['{"error": "card_stolen", "customer": "ann"}', "{'error': 'card_stolen', 'customer': 'bob', 'at': 7}"],
    ['{"error": "card_blocked", "customer": "ann"}', '{"error": "card_blocked", "customer": "an'],
    ["Payment Declined"],
    ["Payment Cancelled"],
    ["the body is invalid JSON"],
    ["the body is invalid XML"],
    ["connect failed with ECONNREFUSED 127.0.0.1:1"],
    ["connect failed with ETIMEDOUT 127.0.0.1:1"],
    ["quota of user=ann is used up, reason=daily", "quota of user=bob is used up, reason=daily"],
    ["quota of user=ann is used up, reason=fraud"],
    ["search failed: 'the index is closed'"],
    ["search failed: 'the query is empty'"],
    ["订单12345不存在", "订单9不存在"],
    ["订单12345已取消"],
    ["Die Karte 4242 ist abgelaufen", "Die Karte 1881 ist abgelaufen"],
    ["Die Sitzung 77 ist abgelaufen"],
    ["Fehler beim Laden der Rechnung ZFAOYB", "Fehler beim Laden der Rechnung 12"],
    ["Fehler beim Löschen der Rechnung 12"],
    ["no slot at 9 IST for Ann", "no slot at 10 IST for Bob"],
    [
        "TypeError: x is not a function\n    at run (a.js:1:2)",
        "TypeError: x is not a function\n    at go (b.js:9:9)",
    ],
]


def test_each_cause_has_one_template_and_no_two_share_one():
    templates = [{template(message).loose.words for message in messages} for messages in CAUSES]
    assert [own for own in templates if len(own) > 1] == []
    assert len(set().union(*templates)) == len(CAUSES)


def test_a_word_that_the_call_was_given_is_a_value():
    assert template("no stock of blue shoes", ["Blue Shoes"]).loose.text == "no stock of …"
    assert (
        template("no stock of blue shoes", ["no stock of blue shoes"]).loose.text == "no stock of blue shoes"
    )


@pytest.mark.parametrize(
    ("message", "generic"),
    [
        ("", True),
        ("TimeoutError: timed out after 30s", True),
        ("HTTP 502 Bad Gateway", True),
        ("database timed out", False),
        ("payment method not found", False),
    ],
)
def test_a_message_that_does_not_say_what_failed_is_told(message, generic):
    assert is_generic(template(message).loose.words) is generic


def test_any_text_gives_a_short_title_whose_words_were_compared():
    chance = random.Random(3)
    parts = [
        *"'\"{}:\n\\/@=.( ",
        "error",
        " Ann ",
        "7",
        " word ",
        "错",
        "Traceback (most recent call last)",
        '"error": "',
    ]
    for _ in range(500):
        made = template("".join(chance.choices(parts, k=chance.choice([3, 30, 3000]))))
        assert len(made.exact.text) <= 160 and len(made.exact.words) <= 40
        assert not any(map(str.isdigit, made.loose.text))
