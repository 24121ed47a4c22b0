import pytest

from spanjudge.model.errors import BadInput
from spanjudge.project.settings import Settings, load_settings
from spanjudge.project.suite import load_suite
from spanjudge.project.without_secrets import without_secrets

AGENTS = "agents:\n  a: {type: command, command: cat}\n"
CASES = "cases:\n  - input: Hi\n"


def ready(tmp_path, text, settings=None):
    (path := tmp_path / "suite.yaml").write_text(text, encoding="utf-8")
    suite = load_suite(path, settings or Settings())
    suite.check_cases()
    return suite, suite.agents.chosen(), suite.evaluators()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("- a list", "suite.yaml:1: this is a list, not a suite"),
        (AGENTS + "case: []", "suite.yaml:3: case: unknown key; did you mean 'cases'?"),
        (AGENTS, "there is no case"),
        (CASES, "there is no agent"),
        ("```yaml\n" + CASES, "suite.yaml:1: not valid YAML: remove the ``` lines"),
        ("name:\u00a0a\n" + CASES, "suite.yaml:1: not valid YAML: it has a no-break space"),
        (AGENTS + "cases: {a: b}", "suite.yaml:3: cases: should be a list of cases, or the path of a file"),
        (AGENTS + "cases: absent.yaml", "absent.yaml"),
        (
            AGENTS + CASES + "    expected_contain: [x]",
            "suite.yaml:5: cases[0].expected_contain: unknown key",
        ),
        (AGENTS + CASES + "  - input: Hi\n", "suite.yaml:5: cases[1]: two cases are"),
        (AGENTS + "cases:\n  - id: a\n", "suite.yaml:4: cases[0]: the case 'a' needs an `input` or `turns`"),
        (
            AGENTS + CASES + "    workspace: absent",
            "suite.yaml:5: cases[0].workspace: absent is not a folder",
        ),
        (
            CASES + "agents:\n  a:\n    type: comand",
            "suite.yaml:5: agents.a.type: unknown agent type 'comand'",
        ),
        (
            CASES + "agents:\n  a: {type: http, url: '${NOPE}'}",
            "suite.yaml:4: agents.a.url: the environment variable NOPE",
        ),
        (
            AGENTS + CASES + "evaluators:\n  - type: contain",
            "suite.yaml:6: evaluators[0].type: unknown evaluator",
        ),
        (AGENTS + CASES + "trials: 0", "suite.yaml:5: trials: should be greater than or equal to 1"),
    ],
    ids=range(16),
)
def test_a_fault_is_named_with_its_line(tmp_path, text, cause):
    with pytest.raises(BadInput) as raised:
        ready(tmp_path, text)
    assert cause in str(raised.value)


def test_a_suite_falls_back_on_the_settings_and_on_what_its_cases_expect(tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / "spanjudge.yaml").write_text(AGENTS)
    (tmp_path / "cases.jsonl").write_text('{"input": "Echo ${HOME}", "expected_tools": []}\n')
    suite, (agent,), evaluators = ready(
        tmp_path, "cases: cases.jsonl", load_settings(elsewhere / "spanjudge.yaml")
    )
    assert (suite.name, agent.connector.folder, [e.type for e in evaluators]) == (
        "suite",
        elsewhere,
        ["trajectory"],
    )
    assert suite.cases[0].input == "Echo ${HOME}"


@pytest.mark.parametrize(
    ("written", "stored"),
    [
        ({"api_key": "${KEY}", "token": "${KEY:-real}"}, {"api_key": "${KEY}", "token": "***"}),
        ({"url": "https://me:pw@host/a?sig=1&b=2"}, {"url": "https://***@host/a?sig=***&b=***"}),
        ({"command": "run --token abc KEY=def -v"}, {"command": "run --token *** KEY=*** -v"}),
        ({"max_tokens": 5, "model": "m", "on": None}, {"max_tokens": 5, "model": "m", "on": None}),
    ],
)
def test_what_could_be_a_secret_is_hidden(written, stored):
    assert without_secrets(written) == stored


def test_a_suites_own_cases_are_read_as_a_files_are(tmp_path):
    (tmp_path / "suite.yaml").write_text("cases:\n  - Hello\n  - input: Bye\n    labels:\n")
    assert [case.input for case in load_suite(tmp_path / "suite.yaml", Settings()).cases] == ["Hello", "Bye"]
