import json

import pytest
from traces import new_id, span

from spanjudge.enrich.decide.identity import joining_keys
from spanjudge.model.capture import Capture
from spanjudge.model.evidence import Evidence
from spanjudge.model.redaction.redactor import RedactionSettings, Redactor
from spanjudge.model.telemetry import Event, Link, Log, Resource, Scope

RULES = RedactionSettings(
    presets=["api_keys", "emails", "card_numbers"],
    keys=["password", "*_secret", "*token*"],
    patterns=[r"CUST-\d+"],
)
redactor = Redactor(RULES, b"one key", joining_keys())
MAIL = "ann.lee+x@mail.example.com"


@pytest.mark.parametrize(
    "secret",
    [
        MAIL,
        "sk-proj-" + "a1B_" * 8,
        "AKIA" + "A1" * 8,
        "ghp_" + "x" * 36,
        "4111 1111 1111 1111",
        "4111-1111-1111-1111",
        "378282246310005",
        "CUST-77",
    ],
)
def test_a_secret_gets_one_placeholder_wherever_it_stands(secret):
    placeholder = redactor.value(secret)
    assert secret not in placeholder and redactor.value(placeholder) == placeholder
    assert redactor.value(f"Use ({secret}), please") == f"Use ({placeholder}), please"
    nested = json.dumps({"arguments": json.dumps({"note": f"line\n{secret}"})})
    assert json.loads(json.loads(redactor.value(nested))["arguments"]) == {"note": f"line\n{placeholder}"}
    assert Redactor(RULES, b"another key").value(secret) != placeholder


@pytest.mark.parametrize(
    "text",
    [
        "4111 1111 1111 1112",
        "1798189577625000000",
        "order 12345",
        "task-list",
        "@home",
        '{"a":  1}',
        "0.4111111111111111",
    ],
)
def test_what_only_looks_like_one_stays(text):
    assert redactor.value(text) == text


def attributes(sent):
    return redactor.evidence(Evidence([span(attributes=sent)])).spans[0].attributes


def test_a_keys_whole_value_goes_but_counts_and_ids_stay():
    sent = {
        "db.password": {"a": 1},
        "CLIENT_SECRET": "x",
        "auth_token": "y",
        "gen_ai.usage.input_tokens": 5,
        "gen_ai.conversation.id": "CUST-1",
    }
    kept = attributes(sent)
    assert [key for key in sent if kept[key] == sent[key]] == [
        "gen_ai.usage.input_tokens",
        "gen_ai.conversation.id",
    ]
    assert "hunter2" not in redactor.value('{"user": {"password": "hunter2"}}')


def test_only_the_ids_that_join_traces_and_calls_are_spared():
    spared = {
        "session.id": "CUST-1",
        "metadata": '{"thread_id":  "CUST-2"}',
        "gen_ai.tool.call.id": "call_CUST-3",
        "gen_ai.output.messages": '[{"parts": [{"type": "tool_call", "id": "call_CUST-3"}]}]',
    }
    assert attributes(spared) == spared
    others = {
        "session.id": MAIL,
        "thread_id": {"password": "CUST"},
        "shop.session_id": "CUST-1",
        "metadata": '{"thread_id": "t", "recall_id": "CUST-2"}',
        "gen_ai.tool.call.result": '{"parent_id": "CUST-3", "session_id": "CUST-4", "call_id": "CUST-5"}',
    }
    assert "CUST" not in str(attributes(others)) and MAIL not in str(attributes(others))


@pytest.mark.parametrize(
    "text",
    [
        "{'user': 'a', 'password': '§', 'n': 1}",
        '{"password": "§", "rows": [1, 2',
        '{"rows": [1], "password": "§',
        'Got:\n```json\n{\n  "password" : "§"\n}\n```',
        '{"a": 1}\n{"db.password": "§"}',
        '{"body": "{\\"password\\": \\"§\\", \\"n\\": 1}", "cut',
        '{"log": "user=a\\npassword=§\\nhost=b", "cut',
        "Login(user='a', password='§')",
        "[('user', 'a'), ('password', '§')]",
        "{'password': SecretStr('§')}",
        "user: a\npassword: §\nhost: b",
        "db:\n  password: |\n    §\n  host: b",
        "- **Password:** §",
        "export CLIENT_SECRET=§ && run",
        "GET /login?password=§&next=1",
        "connect --password § --host b",
        "<user>a</user><password>§</password>",
        "\x1b[1mpassword\x1b[0m=§\nok",
    ],
)
def test_a_keys_value_goes_from_text_that_does_not_parse(text):
    placeholder = redactor.value({"password": "hunter2"})["password"]
    assert redactor.value(text.replace("§", "hunter2")) == text.replace("§", placeholder)
    assert redactor.value(text.replace("§", placeholder)) == text.replace("§", placeholder)


@pytest.mark.parametrize(
    "text",
    [
        "Your password is wrong. Reset the password, or enter a password:\nThanks",
        "{'password': None, 'max_tokens': 50, 'passwords_changed': 'twice'",
        "https://example.org/password://x and <b>password</b>",
    ],
)
def test_talk_of_a_key_stays(text):
    assert redactor.value(text) == text


def test_a_text_made_to_slow_the_search_is_read_once():
    for piece in ("\\", "password", "password=[", 'password:"\\', "password \t", "%41", "password:\n"):
        assert isinstance(redactor.value(piece * 30_000), str)


def test_no_part_of_any_evidence_is_passed_over():
    held, trace_id = {"a": [MAIL, MAIL.encode()], MAIL: 1}, new_id()
    origin = {"resource": Resource(held), "scope": Scope(attributes=held), "attributes": held}
    text = dict.fromkeys(("input", "output", "error", "diff", "user_id"), MAIL)
    step = {"type": "action", "content": MAIL, "arguments": held, "result": MAIL, "error": MAIL}
    case = {
        "input": MAIL,
        "expected_contains": MAIL,
        "expected_tools": [{"name": "t", "arguments": held}],
        "context": [{"description": MAIL, "value": held}],
    }
    sent = Evidence(
        [
            span(
                trace_id,
                name=MAIL,
                status_message=MAIL,
                events=[Event(MAIL, 0, held)],
                links=[Link(attributes=held)],
                **origin,
            )
        ],
        [Log(trace_id, body=held, **origin)],
        [
            Capture(
                trace_id=trace_id,
                origin="api",
                steps=[step],
                case=case,
                metadata=held,
                scores={"a": {"status": "pass", "explanation": MAIL}},
                **text,
            )
        ],
    )
    before, redacted = repr(sent), redactor.evidence(sent)
    assert "example.com" not in repr(redacted) and redacted.trace_ids() == {trace_id}
    assert repr(sent) == before and redactor.evidence(redacted) == redacted
