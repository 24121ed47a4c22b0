"""Secrets planted in every field and wrapping are found nowhere afterwards."""

import asyncio
import json
import random
import re
import time
from urllib.parse import quote

import pytest
from loopback import Response, refusing, serving
from opentelemetry.proto.collector.logs.v1.logs_service_pb2 import ExportLogsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from otlp import OPERATION, collecting, pairs, wire_span
from scripted_judge import opinion, scripted_judge, settings
from suites import export, python_agent, whole_runs, write_suite
from traces import span

from spanjudge.project.collectors import COLLECTOR, KEY_MARK
from spanjudge.project.project import open_project
from spanjudge.project.without_secrets import for_editing
from spanjudge.service.doctor import check_all
from spanjudge.service.serving import serving as serving_project
from spanjudge.store.records import StoredDocument

RULES = {"presets": ["api_keys", "emails"], "keys": ["password"], "patterns": [r"CUST-\w+"]}
PLANTED = re.compile(r"(?i)hush\d+")
KEYS = ("note", "parent_id", "session_id", "thread_id", "recall_id", "id", "traceparent")
WRAPPINGS = [
    json.dumps,
    repr,
    lambda data: json.dumps(data, indent=2),
    lambda data: json.dumps([data, "and more"])[:-6],
    lambda data: f"The tool said:\n```json\n{json.dumps(data)}\n```\nThat is all.",
    lambda data: f'{{"row": 1}}\n{json.dumps(data)}\n',
    lambda data: json.dumps(data)[:-1] + ", " + json.dumps(dict.fromkeys(data, "later"))[1:],
    lambda data: "\n".join(f"{key}: {value}" for key, value in data.items()),
    lambda data: "https://shop.example/?" + "&".join(f"{k}={quote(str(v))}" for k, v in data.items()),
]


class Planter:
    def __init__(self, seed):
        self.random, self.planted = random.Random(seed), 0

    def __call__(self):
        """A text with a new secret, wrapped up to three times."""
        mark = self.mark()
        key, choice = self.random.choice(KEYS), self.random.choice
        data = choice(
            [
                {"user": "ann", "password": choice([mark, f"a \"b' {mark}", [1, {"was": mark}]])},
                {
                    key: choice(["", "keys:\n", "\t"])
                    + choice([f"{mark}@corp.example", f"sk-{mark}{'A' * 20}"])
                },
                {key: f"CUST-{mark}"},
            ]
        )
        text = choice(WRAPPINGS)(data)
        for _ in range(self.random.randrange(3)):
            text = choice(WRAPPINGS[:7])({choice(KEYS): text})
        return text

    def mark(self):
        self.planted += 1
        return f"hush{self.planted}"

    def address(self):
        return f"{self.mark()}@corp.example"


def send_trace(client, plant):
    def said(role):
        return json.dumps([{"role": role, "parts": [{"type": "text", "content": plant()}]}])

    ids = {"session.id": plant.address(), "user.id": plant.address(), "metadata": json.dumps({"a": plant()})}
    root = wire_span({OPERATION: "invoke_agent", "gen_ai.agent.name": plant.address(), **ids}, name=plant())
    chat = {
        OPERATION: "chat",
        "gen_ai.input.messages": said("user"),
        "gen_ai.output.messages": said("assistant"),
    }
    tool = {
        OPERATION: "execute_tool",
        "gen_ai.tool.name": plant.address(),
        "gen_ai.tool.call.id": plant.address(),
    }
    tool |= {
        "gen_ai.tool.call.arguments": plant(),
        "gen_ai.tool.call.result": plant(),
        plant.address(): [plant()],
    }
    linked = {"trace_id": root.trace_id, "span_id": root.span_id, "attributes": pairs({"a": plant()})}
    spans = [
        wire_span(
            tool,
            root,
            status={"code": 2, "message": plant()},
            events=[{"name": plant(), "attributes": pairs({"a": {"b": plant().encode()}})}],
            links=[linked],
            trace_state=plant.address(),
        ),
        wire_span(chat, root),
        root,
        wire_span(name=f"{'a long name ' * 4}mail to {plant.address()}", trace_id=b"short"),
    ]
    resource = {"attributes": pairs({"service.name": plant.address(), "a": plant()})}
    scope = {"name": plant(), "version": plant.address(), "attributes": pairs({"a": plant()})}
    group = {"resource": resource, "scope_spans": [{"scope": scope, "spans": spans, "schema_url": plant()}]}
    assert client.post(ExportTraceServiceRequest(resource_spans=[group]).SerializeToString()).is_success
    log = {"trace_id": root.trace_id, "body": {"string_value": plant()}, "severity_text": plant.address()}
    group = {"resource": resource, "scope_logs": [{"scope": scope, "log_records": [log]}]}
    assert client.post(
        ExportLogsServiceRequest(resource_logs=[group]).SerializeToString(), "/v1/logs"
    ).is_success
    steps = [
        {"type": "action", "tool_name": plant.address(), "arguments": plant(), "agent": plant.address()},
        {"type": "tool_result", "result": {"rows": [plant()]}, "error": plant()},
    ]
    capture = {"trace_id": root.trace_id.hex(), "input": plant(), "output": plant(), "steps": steps}
    capture |= {"conversation_id": plant.address(), "metadata": {"a": plant()}, "model": plant.address()}
    assert (answer := client.http.post("/v1/captures", json=capture)).is_success, answer.text


def files(folder):
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file()).decode("latin-1")


@pytest.mark.parametrize("seed", range(2))
def test_no_planted_secret_reaches_the_store_the_spool_the_log_an_export_or_the_judge(cli, caplog, seed):
    plant, store = Planter(seed), cli.folder / ".spanjudge"
    with collecting(cli.folder, str(store), redaction=RULES) as client:
        for _ in range(20):
            send_trace(client, plant)
        client.project.assemble()
        left = {"the store's files": files(store)}
    with refusing() as down, collecting(cli.folder / "down", down, redaction=RULES) as client:
        for _ in range(10):
            send_trace(client, plant)
        spool = client.project.intake.spool
        left["the spool"] = repr([spool.read(entry) for entry in spool.entries()])
    with scripted_judge(opinion(("met", 0, ""))) as judge:
        evaluators = {
            "judge": settings(judge.url),
            "evaluators": [{"type": "judge", "rubric": "task_completion"}],
        }
        (cli.folder / "checks.yaml").write_text(json.dumps(evaluators))
        cli("reevaluate", "--evaluators", "checks.yaml")
    left["the judge's requests"] = repr([request.json for request in judge.requests])
    left["the log"] = caplog.text
    left |= {form: cli("runs", "export", "--format", form).stdout for form in ("jsonl", "csv")}
    assert {place: re.findall(r"(?i).{0,90}hush\d+.{0,20}", text)[:3] for place, text in left.items()} == {
        place: [] for place in left
    }
    assert all("[email:" in text for text in left.values())


def test_a_case_whose_id_is_an_address_is_stored_reported_and_resumed_without_it(cli):
    (cli.folder / "spanjudge.yaml").write_text(json.dumps({"redaction": RULES}))
    agent = python_agent(cli.folder, "def answer(prompt):\n    return 'Hi'")
    cases = [{"id": f"hush{n}@corp.example", "input": "Hi", "expected_contains": "Hi"} for n in (1, 2)]
    suite = write_suite(cli.folder, {"a": agent}, cases)
    printed = cli("run", suite).stdout + cli("run", suite, "--resume").stdout
    assert len({run.case_id for run in whole_runs(cli)}) == len(whole_runs(cli)) == 2
    assert not PLANTED.findall(printed + files(cli.folder / ".spanjudge") + cli("runs", "export").stdout)


def test_an_agents_own_secrets_are_masked_wherever_it_repeats_them(cli):
    def refuse(request):
        return Response({"error": f"bad credentials: {request.headers['authorization']}"}, 401)

    script = 'echo "using $API_TOKEN"; echo "denied: $API_TOKEN" >&2; exit 1'
    with serving(refuse) as server:
        agents = {
            "web": {"type": "http", "url": server.url, "headers": {"Authorization": "Bearer ${WEB}"}},
            "shell": {
                "type": "command",
                "command": ["sh", "-c", script],
                "env": {"API_TOKEN": "hush2-token"},
            },
        }
        (cli.folder / "spanjudge.yaml").write_text(json.dumps({"agents": agents}))
        done = [
            cli(*words, code=3, env={"WEB": "hush1-token"})
            for words in (["ask", "web", "Hi"], ["ask", "shell", "Hi"], ["agents", "test", "web"])
        ]
    printed = [result.stdout + result.stderr for result in done]
    assert all("***" in text for text in printed)
    assert not PLANTED.findall(
        "".join(printed) + files(cli.folder / ".spanjudge") + cli("runs", "export").stdout
    )


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (["curl", "-H", "Authorization: Bearer x"], ["curl", "-H", "Authorization: Bearer ***"]),
        (["curl", "-u", "bob:pw", "--user=al:pw"], ["curl", "-u", "bob:***", "--user=al:***"]),
        ("curl -H 'Cookie: a=1; b=2' -u 'bob:p w' x", "curl -H 'Cookie: ***' -u 'bob:***' x"),
        ('run --token "a b" -ubob:pw X-Api-Key:abc', "run --token *** -ubob:*** X-Api-Key:***"),
        ("https://h/a?api-version=2024-10-21&sig=1", "https://h/a?api-version=2024-10-21&sig=***"),
        ("https://h/a?t=f81d4fae7dec11d0a765", "https://h/a?t=***"),
        ("The password: hunter2 opens it", "The password: *** opens it"),
        *[
            (plain, plain)
            for plain in (
                "For the password: ask the user",
                ["python", "-u", "agent.py"],
                "curl -H 'Authorization: Bearer ${KEY}' --token \"${KEY}\"",
            )
        ],
    ],
)
def test_a_form_hides_secrets_in_commands_and_shows_plain_words(written, shown):
    assert for_editing(written) == shown


def test_inherited_keys_are_masked_and_a_command_check_gets_only_those_it_names(cli, monkeypatch):
    variables = {"SHOP_TOKEN": "hush1 plain words", "OTHER": "hush2-of-the-judge", "CI_PASSWORD": "hush3word"}
    for name, value in (variables | {"COLOUR": "purple"}).items():
        monkeypatch.setenv(name, value)
    (cli.folder / "ws").mkdir()
    prints = 'echo "a $SHOP_TOKEN b $OTHER c $CI_PASSWORD d $COLOUR"'
    suite = {
        "agents": {"a": {"type": "command", "command": ["sh", "-c", f"{prints} | tee out /dev/stderr"]}},
        "judge": {"model": "openai:m", "api_key": "${OTHER}"},
        "cases": [{"input": "q", "workspace": "ws"}],
        "evaluators": [{"type": "command", "command": prints, "pass_env": ["CI_PASSWORD"]}],
    }
    (cli.folder / "suite.yaml").write_text(json.dumps(suite))
    shown = cli("run", "suite.yaml").stdout
    run = cli.json("runs", "show", cli.json("runs", "list")["id"])
    assert run["output"] == "a *** b *** c *** d purple" and run["output"] in run["diff"]
    assert run["scores"]["command"]["details"]["output"] == "a  b  c *** d purple"
    assert not PLANTED.search(shown + files(cli.folder / ".spanjudge"))


def test_a_file_imported_again_under_a_new_rule_is_not_stored_twice(cli):
    log = {"traceId": "1" * 32, "eventName": "gen_ai.user.message", "body": {"stringValue": "API_KEY=hush1"}}
    chat = {
        "traceId": "1" * 32,
        "spanId": "2" * 16,
        "attributes": [{"key": OPERATION, "value": {"stringValue": "chat"}}],
    }
    lines = [
        {"resourceLogs": [{"scopeLogs": [{"logRecords": [log]}]}]},
        {"resourceSpans": [{"scopeSpans": [{"spans": [chat]}]}]},
    ]
    (cli.folder / "in.jsonl").write_text("\n".join(map(json.dumps, lines)))
    for is_on in (False, True):
        (cli.folder / "spanjudge.yaml").write_text(json.dumps({"redaction": {"credentials": is_on}}))
        cli("import", "in.jsonl")
        assert cli.json("status")["logs"] == 1


def test_doctor_says_what_is_redacted_and_notices_another_key(cli):
    def finding():
        with open_project(cli.folder / ".spanjudge") as project:
            return next(one for one in asyncio.run(check_all(project, None)) if one.subject == "redaction")

    assert (finding().status, finding().message) == ("ok", "redacts credentials")
    with open_project(cli.folder / ".spanjudge") as project:
        project.store.put_document(StoredDocument(COLLECTOR, "a", {KEY_MARK: "another"}, [], time.time_ns()))
    assert finding().status == "warning" and "SPANJUDGE_REDACTION_KEY" in finding().message


def test_serve_masks_the_long_keys_of_its_own_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGE_API_KEY", "hush1-has-no-known-shape")
    monkeypatch.setenv("DB_PASSWORD", "support")
    with open_project(tmp_path / "store") as project:
        project.settings.collector.grpc_port = project.settings.collector.http_port = 0
        with serving_project(project) as endpoints:
            export(endpoints.http, [sent := span(name="support says hush1-has-no-known-shape")])
        assert project.store.read_evidence([sent.trace_id])[sent.trace_id].spans[0].name == "support says ***"


def test_a_home_that_cannot_be_written_stops_no_redaction(tmp_path, monkeypatch, caplog):
    (tmp_path / "file").touch()
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "file"))
    with open_project(tmp_path / "store") as project:
        assert project.redactor.value("API_KEY=hush1").startswith("API_KEY=[credential:")
    assert "SPANJUDGE_REDACTION_KEY" in caplog.text
