"""Plays one session with a real coding agent against a scripted model, and keeps its telemetry and its logs.

    PYTHONPATH=tests/support .venv/bin/python tests/senders/record_coding_agents.py NAME PROGRAM FOLDER

With `--no-traces` after them, Gemini CLI keeps its default of spans without content.
NAME is `claude-code`, `codex` or `gemini-cli`. The session has three turns: two commands, of which one
fails; a task for a sub-agent; and a request that the model refuses with an error.
"""

import gzip
import itertools
import json
import re
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from loopback import Response, event_stream, serving, sse
from real_agents import claude_code, clean_environment
from scripted_model import Reply, scripted_model

from spanjudge.formats import otlp, otlp_json
from spanjudge.formats.otlp_writer import write_logs, write_traces
from spanjudge.model.evidence import Evidence

QUESTIONS = ("Run the tests.", "Ask a helper to count them.", "Now deploy.")
TASK = "Count the tests."
LONGEST_TEXT = 200  # Prompts and descriptions of tools are their makers' own, and are cut.
LONG_LISTS = ("tools", "functionDeclarations", "systemPrompt", "addedLines", "rendered", "description")
numbers = itertools.count(1)


def script(shell, delegate):
    """For each question, the replies in turn."""
    return {
        QUESTIONS[0]: [
            Reply("Running them.", [shell("cat results.txt")], thinking="The results are in a file."),
            Reply(calls=[shell("cat missing.txt")]),
            Reply("All 12 tests pass."),
        ],
        QUESTIONS[1]: [*(Reply(calls=[call]) for call in delegate), Reply("The helper counted 12.")],
        QUESTIONS[2]: [Reply("The request was refused.", status=400)],
        TASK: [Reply(calls=[shell("cat results.txt")]), Reply("There are 12.")],
    }


def player(replies):
    """Takes the user's messages of a request, and gives the next reply to the last question among them."""
    played = {question: itertools.count() for question in replies}

    def play(said):
        text = json.dumps(said)
        question = max(replies, key=text.rfind)
        return replies[question][min(next(played[question]), len(replies[question]) - 1)]

    return play


def claude_session(program, home, collector):
    helper = {"description": "Count", "prompt": TASK, "subagent_type": "general-purpose"}
    delegate = [("Agent", helper | {"run_in_background": False})]
    play = player(script(lambda command: ("Bash", {"command": command}), delegate))

    def respond(request):
        said = [message for message in request["messages"] if message["role"] == "user"]
        return Reply("The tests pass.") if "<summary>" in json.dumps(said[-1]) else play(said)

    with scripted_model(respond) as model:
        environment = claude_code(home, model.url)["env"]
        options = ["--model", "claude-sonnet-4-5", "--allowedTools", "Bash(cat:*),Agent"]
        for turn, question in enumerate([*QUESTIONS, "/compact"]):
            yield [program, "-p", question, *options, *["--continue"] * bool(turn)], environment


def codex_session(program, home, collector):
    delegate = [("spawn_agent", {"message": TASK, "task_name": "count"}), ("wait_agent", {})]
    play = player(script(lambda command: ("exec_command", {"cmd": command, "login": False}), delegate))

    def respond(request):
        if not request.path.endswith("/responses"):
            return Response({}, 404)
        said = [one for one in request.json["input"] if one.get("role") == "user" or "recipient" in one]
        if (reply := play(said)).status != 200:
            return Response({"error": {"message": reply.text, "type": "invalid_request_error"}}, reply.status)
        summary, words = (
            [{"type": "summary_text", "text": reply.thinking}],
            [{"type": "output_text", "text": reply.text}],
        )
        phase = "commentary" if reply.calls else "final_answer"
        items = [{"type": "reasoning", "summary": summary}] if reply.thinking else []
        items += (
            [{"type": "message", "role": "assistant", "content": words, "phase": phase}] if reply.text else []
        )
        for name, arguments in reply.calls:
            call = {"name": name, "arguments": json.dumps(arguments), "call_id": f"call_{next(numbers)}"}
            items.append(
                {"type": "function_call"} | call | ({"namespace": "collaboration"} if "agent" in name else {})
            )
        usage = {"input_tokens": 100, "output_tokens": 20, "total_tokens": 120}
        usage |= {
            "input_tokens_details": {"cached_tokens": 40},
            "output_tokens_details": {"reasoning_tokens": 5},
        }
        response = {"id": f"resp_{next(numbers)}"}
        events = [{"type": "response.created", "response": response}]
        events += [
            {"type": "response.output_item.done", "item": {"id": f"item_{next(numbers)}"} | item}
            for item in items
        ]
        events.append({"type": "response.completed", "response": response | {"usage": usage}})
        return event_stream([sse(event, event["type"]) for event in events])

    with serving(respond) as model:
        (home / ".codex").mkdir(parents=True)
        (home / ".codex/config.toml").write_text(f"""
            model = "gpt-5-codex"
            model_provider = "scripted"
            check_for_update_on_startup = false
            sandbox_mode = "danger-full-access"
            analytics.enabled = false
            feedback.enabled = false
            model_providers.scripted = {{ name = "scripted", base_url = "{model.url}/v1", env_key = "KEY" }}
            [features]
            multi_agent_v2 = true
            apps = false
            plugins = false
            remote_plugin = false
            daemon_auto_start = false
            daemon_updates = false
            api_key_model_discovery = false
            model_catalog_lookup = false
            [otel]
            log_user_prompt = true
            log_agent_responses = true
            metrics_exporter = "none"
            exporter.otlp-http = {{ endpoint = "{collector}/v1/logs", protocol = "binary" }}
            trace_exporter.otlp-http = {{ endpoint = "{collector}/v1/traces", protocol = "binary" }}
        """)
        environment = clean_environment(home, model.url, KEY="dummy")
        for turn, question in enumerate(QUESTIONS):
            yield (
                [program, "exec", "--skip-git-repo-check", *["resume", "--last"] * bool(turn), question],
                environment,
            )


def gemini_session(program, home, collector):
    delegate = [("invoke_agent", {"agent_name": "generalist", "prompt": TASK})]
    replies = script(lambda command: ("run_shell_command", {"command": command}), delegate)
    replies[TASK][-1] = Reply(calls=[("complete_task", {"result": {"response": "There are 12."}})])
    play = player(replies)

    def respond(request):
        if ":countTokens" in request.path:
            return Response({"totalTokens": 100})
        said = [one for one in request.json["contents"] if one.get("role") == "user"]
        reply = play(said) if request.json.get("tools") else Reply('{"next_speaker": "user"}')
        if reply.status != 200:
            return Response({"error": {"message": reply.text, "code": reply.status}}, reply.status)
        parts = [{"text": reply.thinking, "thought": True}] if reply.thinking else []
        parts += [{"text": half} for half in (reply.text[:6], reply.text[6:]) if half]
        parts += [{"functionCall": {"name": name, "args": arguments}} for name, arguments in reply.calls]
        head = {"responseId": f"resp_{next(numbers)}", "modelVersion": "gemini-2.5-pro"}
        chunks = [head | {"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
        chunks[-1]["candidates"][0]["finishReason"] = "STOP"
        usage = {"promptTokenCount": 100, "candidatesTokenCount": 15, "totalTokenCount": 120}
        chunks[-1]["usageMetadata"] = usage | {"cachedContentTokenCount": 40, "thoughtsTokenCount": 5}
        if "stream" in request.path:
            return event_stream(map(sse, chunks))
        chunks[-1]["candidates"][0]["content"]["parts"] = parts
        return Response(chunks[-1])

    with serving(respond) as model:
        settings = {
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
            "tools": {"useRipgrep": False},
            "telemetry": {
                "enabled": True,
                "traces": TRACES,
                "otlpProtocol": "http",
                "otlpEndpoint": collector,
            },
        }
        (home / ".gemini").mkdir(parents=True)
        (home / ".gemini/settings.json").write_text(json.dumps(settings))
        environment = clean_environment(
            home, model.url, GEMINI_API_KEY="dummy", GOOGLE_GEMINI_BASE_URL=model.url
        )
        for turn, question in enumerate(QUESTIONS):
            resume = ["--resume", "latest"] * bool(turn)
            yield [program, "--yolo", "-m", "gemini-2.5-pro", *resume, "-p", question], environment


TRACES = "--no-traces" not in sys.argv
AGENTS = {
    "claude-code": (claude_session, ".claude/projects"),
    "codex": (codex_session, ".codex/sessions"),
    "gemini-cli": (gemini_session, ".gemini/tmp"),
}


def received(requests):
    evidence = Evidence()
    for request in requests:
        is_logs = request.path.endswith("logs")
        if not is_logs and not request.path.endswith("traces"):
            continue
        if "json" in request.headers["content-type"]:
            decoded = (otlp_json.read_logs if is_logs else otlp_json.read_traces)(request.json)
        else:
            decoded = (otlp.decode_logs if is_logs else otlp.decode_traces)(request.body)
        evidence.extend(decoded.evidence)
    return evidence


def shortened(value):
    """Without long texts, also within JSON text."""
    if isinstance(value, dict):
        return {
            key: shortened(item[:1] if key in LONG_LISTS and isinstance(item, list | str) else item)
            for key, item in value.items()
        }
    if isinstance(value, list):
        return [*map(shortened, value)]
    if not isinstance(value, str) or len(value) <= LONGEST_TEXT:
        return value
    try:
        return json.dumps(shortened(json.loads(value)))
    except ValueError:
        return f"{value[:24]} … {value[-24:]}"


def telling(evidence):
    """The spans that say something, and those above them. Codex sends 600 in a turn."""
    parents = {span.span_id: span.parent_span_id for span in evidence.spans}
    marks = {"gen_ai.operation.name", "gen_ai.usage.input_tokens", "model", "call_id"}
    kept = {
        span.span_id for span in evidence.spans if marks & span.attributes.keys() or span.status_code == 2
    }
    kept |= {log.span_id for log in evidence.logs}
    while above := {parents[one] for one in kept if one in parents} - kept:
        kept |= above
    return [span for span in evidence.spans if span.span_id in kept]


def keep(path, records, places):
    text = "".join(json.dumps(shortened(record)) + "\n" for record in records)
    for place, name in places.items():
        text = text.replace(place, name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(text.encode(), mtime=0))


def record(name, program, folder):
    session, logs = AGENTS[name]
    with tempfile.TemporaryDirectory() as scratch, serving(lambda request: Response(b"")) as collector:
        home, shop = Path(scratch, "home"), Path(scratch, "shop")
        shop.mkdir()
        (shop / "results.txt").write_text("12 passed\n")
        for command, environment in session(program, home, collector.url):
            environment |= {"TMPDIR": scratch}
            subprocess.run(command, cwd=shop, env=environment, stdin=subprocess.DEVNULL, timeout=50)
        places = {
            scratch: "",
            re.sub(r"\W|_", "-", scratch): "",
            str(Path(program).parents[2]): "/opt",
            f'"{socket.gethostname()}"': '"host"',
        }
        for path in (home / logs).rglob("*.jsonl"):
            lines = map(json.loads, path.read_text().splitlines())
            keep(folder / "sessions" / f"{path.name}.gz", lines, places)
        if evidence := received(collector.requests):
            keep(folder / "traces-01.json.gz", [write_traces(telling(evidence))], places)
            keep(folder / "logs-01.json.gz", [write_logs(evidence.logs)], places)


if __name__ == "__main__":
    record(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
