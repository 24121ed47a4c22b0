"""Generated scripts as programs: input, output, signals and telemetry."""

import json
import signal
import subprocess
import sys
import threading

import pytest
import workflow_targets
from loopback import Response, serving
from scripted_model import Reply, scripted_model
from workflow_scripts import EXAMPLES, PYTHONS, clean_environment, run_process, script_of, workflow

from spanjudge.workflows import TARGETS

pytestmark = pytest.mark.frameworks

every_target = pytest.mark.parametrize("target", TARGETS)


@pytest.fixture
def run(tmp_path):
    def start(source, url, *arguments, embed=None, target="langgraph", **options):
        (tmp_path / "flow.py").write_text(script_of(source, embed, target), encoding="utf-8")
        return run_process(["flow.py", *arguments], tmp_path, url, python=PYTHONS[target], **options)

    return start


@pytest.fixture
def receiver():
    with workflow_targets.receiver() as server:
        yield server


def test_run_time_input_beats_embedded_input_which_beats_defaults(run, model, tmp_path):
    source = workflow(state="a: int @default(1) b: int @default(1) c: int @default(1) x: int", A="")
    (tmp_path / "flag.json").write_text('{"c": 3}')
    (tmp_path / "variable.json").write_text('{"c": 4}')
    options = {"embed": {"b": 2, "c": 2}, "OAF_INPUT_FILE": "variable.json"}
    url = model().url
    assert json.loads(run(source, url, "-i", "flag.json", **options).stdout) == {
        "a": 1,
        "b": 2,
        "c": 3,
        "x": None,
    }
    assert json.loads(run(source, url, **options).stdout)["c"] == 4


def test_bad_input_stops_the_script_before_any_model_is_called(run, model):
    server = model()
    source = workflow(state="x: string @required y: int")
    done = run(source, server.url, "--input", "-", embed={"x": "a"}, stdin=b'{"x": "", "y": true}')
    assert (done.returncode, done.stdout, server.requests) == (2, "", [])
    assert done.stderr == "error: required variable x is missing; y must be int, but is true\n"


@every_target
def test_stdout_holds_only_the_state_and_is_utf8_on_any_console(run, model, tmp_path, target):
    (tmp_path / "noisy.py").write_text("import os\ndef shout():\n    print('東')\n    os.write(1, b'raw')\n")
    server = model({"A": [Reply(calls=[("shout", {})]), "東京 🙂"]})
    source = workflow(state="x: string", A='tools: ["shout"] outputs: [x]')
    done = run(source, server.url, "--tools", "noisy", target=target, PYTHONIOENCODING="cp1252", LC_ALL="C")
    assert (done.returncode, done.stdout) == (0, '{\n  "x": "東京 🙂"\n}\n')
    assert "A: calls shout\n東\nraw" in done.stderr


@every_target
def test_without_the_framework_its_package_is_named(tmp_path, model, target):
    (tmp_path / "flow.py").write_text(script_of(workflow(), target=target), encoding="utf-8")
    done = run_process(["-S", "flow.py"], tmp_path, model().url)
    assert done.returncode == 2
    assert f"pip install {target}" in done.stderr


@every_target
def test_sigterm_to_the_command_stops_the_script_and_keeps_its_spans(receiver, tmp_path, target):
    asked, over = threading.Event(), threading.Event()

    def never_answer(request):
        asked.set()
        over.wait(120)
        return Reply("late")

    (tmp_path / "w.oaf").write_text(workflow())
    with scripted_model(never_answer) as server:
        environment = clean_environment(tmp_path, server.url, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
        command = [sys.executable, "-m", "spanjudge.cli", "workflow", "run", "w.oaf"]
        command += ["--target", target, "--python", PYTHONS[target]]
        with subprocess.Popen(command, cwd=tmp_path, env=environment, stdout=subprocess.PIPE) as process:
            assert asked.wait(120)
            process.terminate()
            assert process.wait(60) == 128 + signal.SIGTERM
        over.set()
    assert [span.status_message for span in receiver.spans()] == ["stopped by SIGTERM"] * 3


def test_spans_hold_no_content_when_that_is_switched_off(run, model, receiver):
    server = model({"A": [Reply(calls=[("look_up_order", {"number": 1042})]), "1042"]})
    run(
        workflow(A='tools: ["look_up_order"] outputs: [x]'),
        server.url,
        f"--tools={EXAMPLES / 'shop.py'}",
        OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url,
        OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT="false",
    )
    assert len(receiver.spans()) == 5
    assert not any("1042" in str(span.attributes) for span in receiver.spans())


def test_langsmith_gets_nothing_even_if_the_environment_asks(run, model):
    with serving(lambda request: Response({})) as langsmith:
        switches = {
            "LANGSMITH_TRACING": "true",
            "LANGSMITH_API_KEY": "dummy",
            "LANGSMITH_ENDPOINT": langsmith.url,
        }
        assert run(workflow(), model().url, **switches).returncode == 0
    assert langsmith.requests == []


def test_crewai_has_its_telemetry_off_and_leaves_dotenv_to_the_tools(run, model, tmp_path):
    (tmp_path / ".env").write_text("FROM_DOTENV=1")
    (tmp_path / "probe.py").write_text(
        "import os, dotenv\n"
        "from crewai.events.listeners.tracing.utils import should_enable_tracing\n"
        "from crewai.telemetry import Telemetry\n"
        "def probe():\n"
        "    return [Telemetry().ready, should_enable_tracing(), dotenv.load_dotenv('.env')]\n"
    )
    server = model({"A": [Reply(calls=[("probe", {})]), "1"]})
    with serving(lambda request: Response({})) as platform:
        switches = {"CREWAI_TRACING_ENABLED": "true", "CREWAI_PLUS_URL": platform.url}
        done = run(workflow(A='tools: ["probe"]'), server.url, "--tools=probe", target="crewai", **switches)
    assert (done.returncode, platform.requests) == (0, [])
    assert server.requests[1].json["messages"][-1]["content"] == "[false, false, true]"
