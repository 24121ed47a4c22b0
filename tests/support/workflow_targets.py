"""Runs a workflow on any target's real framework, against a scripted model of any provider."""

import json
import subprocess
from collections import Counter, defaultdict
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from loopback import Response, serving
from scripted_model import INPUT_TOKENS, OUTPUT_TOKENS, scripted_model
from workflow_scripts import PYTHONS, clean_environment, model_environment, script_of, workflow

from spanjudge.formats.otlp import decode_traces

KEYS = {"ANTHROPIC_API_KEY": "dummy", "GOOGLE_API_KEY": "dummy"}


@dataclass
class Outcome:
    """`requests` are as the model's script saw them."""

    code: int
    events: list
    stderr: str
    requests: list
    spans: list

    @property
    def end(self):
        assert self.events and self.events[-1]["event"] == "end", self.stderr
        return self.events[-1]

    @property
    def state(self):
        return {name: value for name, value in self.end["state"].items() if value is not None}

    @property
    def route(self):
        return [event["agent"] for event in self.of("turn")]

    @property
    def warnings(self):
        return sorted(event["message"] for event in self.of("warning"))

    def of(self, kind):
        return [event for event in self.events if event["event"] == kind]

    @property
    def by_agent(self):
        """Each agent's events in order, without times and ids, or the token counts that few clients give."""
        events = defaultdict(list)
        for event in self.events:
            if "agent" in event:
                kept = {key: value for key, value in event.items() if key not in ("time", "id", "usage")}
                tokens = [event.get("usage", {}).get(key) for key in ("input_tokens", "output_tokens")]
                events[event["agent"]].append(kept | {"tokens": tokens})
        return events

    @property
    def span_tree(self):
        names = {span.span_id: span.name for span in self.spans}
        return Counter((names.get(s.parent_span_id, s.parent_span_id), s.name) for s in self.spans)


@contextmanager
def forker(target, home):
    """Gives `run(source, script, folder, ...)`. A run costs no import, which for CrewAI takes seconds."""
    models = {"A": "gpt-4o", "B": "claude-x", "C": "gemini-x"}
    agents = {name: f'model: "{model}"' for name, model in models.items()}
    (home / "flow.py").write_text(
        script_of(workflow("start -> A A -> B B -> C C -> end", **agents), target=target), encoding="utf-8"
    )
    command = [PYTHONS[target], Path(__file__).with_name("script_forker.py"), home / "flow.py"]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        serving(lambda request: Response(status=404)) as unused,
        subprocess.Popen(
            command, cwd=home, env=clean_environment(home, unused.url, **KEYS), **pipes
        ) as process,
    ):

        def run(source, script, folder, given=None, arguments=(), traced=False, **environment):
            (folder / "flow.py").write_text(script_of(source, target=target), encoding="utf-8")
            (folder / "input.json").write_text(json.dumps(given or {}))
            requests = []
            with (
                any_provider(lambda request: requests.append(request) or script(request)) as model,
                receiver() as otlp,
            ):
                tracing = {"OTEL_EXPORTER_OTLP_ENDPOINT": otlp.url} if traced else {}
                job = {
                    "folder": str(folder),
                    "arguments": ["--events", "--input=input.json", *arguments],
                    "environment": model_environment(model.url) | tracing | environment,
                }
                print(json.dumps(job), file=process.stdin, flush=True)
                code = int(process.stdout.readline())
            events = [json.loads(line) for line in (folder / "stdout").read_text().splitlines()]
            return Outcome(code, events, (folder / "stderr").read_text("utf-8"), requests, otlp.spans())

        yield run


@contextmanager
def receiver():
    with serving(lambda request: Response(content_type="application/x-protobuf")) as server:
        server.spans = lambda: sorted(
            (span for request in server.requests for span in decode_traces(request.body).evidence.spans),
            key=lambda span: span.start_ns,
        )
        yield server


@contextmanager
def any_provider(script):
    """The scripted model, with Gemini's API too. The script sees such a request in OpenAI's form."""
    with scripted_model(script) as server:
        others = server.respond

        def respond(request):
            if not request.path.endswith(":generateContent"):
                return others(request)
            return _gemini_response(script(_from_gemini(request)))

        server.respond = respond
        yield server


def _from_gemini(request):
    body = request.json
    messages = [{"role": "system", "content": body["systemInstruction"]["parts"][0]["text"]}]
    for content in body["contents"]:
        role, parts = content["role"], content["parts"]
        results = [part["functionResponse"]["response"] for part in parts if "functionResponse" in part]
        messages += [{"role": "tool", "content": json.dumps(result)} for result in results] or [
            {"role": "assistant" if role == "model" else role, "content": parts[0].get("text")}
        ]
    return {"model": request.path.rpartition("/")[2].partition(":")[0], "messages": messages}


def _gemini_response(reply):
    if reply.status != 200:
        return Response({"error": {"code": reply.status, "message": reply.text}}, reply.status)
    parts = [{"text": reply.text}] if reply.text or not reply.calls else []
    parts += [{"functionCall": {"name": name, "args": arguments}} for name, arguments in reply.calls]
    candidate = {"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}
    usage = {"promptTokenCount": INPUT_TOKENS, "candidatesTokenCount": OUTPUT_TOKENS}
    return Response(
        {"candidates": [candidate], "usageMetadata": usage | {"totalTokenCount": sum(usage.values())}}
    )
