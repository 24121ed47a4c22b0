"""Writes the samples of a new format version: `make samples`. Those of a released version never change.

OpenSearch's sample is the list of writes that made the store, because a document's source lacks its words.
"""

import gzip
import json
import os
import shutil
import sys
import tempfile
from pathlib import Path

import httpx
from loopback import refusing
from processes import Cli
from sample_stores import PREFIX, SAMPLES, contents
from scripted_model import Reply, scripted_model
from store_proxy import store_proxy
from suites import python_agent, write_suite
from traces import NOW, SECOND, agent_trace, new_id, span, stored

from spanjudge.model.capture import Capture
from spanjudge.model.claim import Claim, conversation_key
from spanjudge.model.evidence import Evidence
from spanjudge.model.telemetry import Event, Link, Log
from spanjudge.project.project import open_project
from spanjudge.store.records import FORMAT_VERSION

AGENT = """
    def answer(prompt):
        call = {"type": "action", "tool_name": "look", "arguments": {"city": "Tōkyō"}}
        return {"output": "It is cloudy.", "trajectory": [call, {"type": "tool_result", "result": "cloudy"}]}
"""
PAUSED = [
    {"type": "user", "content": "[image/png, 1 kB]", "media": [{"kind": "image", "size_bytes": 1000}]},
    {"type": "guardrail", "name": "topic", "outcome": "passed"},
    {
        "type": "retrieval",
        "content": "refunds",
        "documents": [{"id": "kb-1", "content": "30 days", "score": 1}],
    },
    {"type": "action", "tool_name": "to_billing", "kind": "handoff", "agent": "desk"},
    {"type": "action", "tool_name": "refund", "state": "pending", "agent": "billing"},
    {"type": "approval", "tool_name": "refund", "outcome": "pending"},
]
MET = {"evidence": [{"step": 3, "quote": "It is cloudy."}], "reason": "It says so.", "rating": "met"}
RATING = {"ratings": {"criterion_1": MET}, "critical_failures": []}


def fill(cli):
    """One of each kind of record. Gives the ids of the traces."""
    awkward = {"a": 1, "a.b": float("inf"), "": b"\x00", "nested": {"x": [1, "two"]}, "tenant": "acme"}
    plain, joined, pending, owner = (
        agent_trace(attributes=awkward),
        agent_trace(attributes={"gen_ai.conversation.id": "c"}),
        agent_trace(),
        new_id(),
    )
    plain[0].events, plain[0].links = [Event("e", NOW, awkward)], [Link(new_id(), "ab" * 8)]
    claim = Claim(run_id=owner, keys=[conversation_key("c")], start_ns=NOW, end_ns=NOW + SECOND, closed=True)
    capture = Capture(
        trace_id=owner, origin="connector", agent="joiner", input="Who owns this?", output="I do."
    )
    paused = Capture(
        trace_id=new_id(),
        origin="api",
        stop_reason="paused",
        tags=["beta"],
        metadata={"plan": "gold"},
        steps=PAUSED,
    )
    (cli.folder / "spanjudge.yaml").write_text("attributes: [tenant]\nprices: {own: {input: 1, output: 2}}")
    with scripted_model([Reply(json.dumps(RATING))]) as model:
        case = {
            "id": "sky",
            "input": "Weather?",
            "expected_contains": "cloudy",
            "expected_outcomes": "Reports the sky",
        }
        judge = {"model": "openai:gpt-4o", "base_url": f"{model.url}/v1", "api_key": "dummy"}
        agents = {"mine": python_agent(cli.folder, AGENT)}
        cli(
            "run",
            write_suite(cli.folder, agents, [case, {"id": "talk", "turns": ["One", "Two"]}], judge=judge),
        )
    (cli.folder / "checks.yaml").write_text("evaluators: [{type: contains, values: sunny}]")
    cli("reevaluate", "--evaluators", "checks.yaml", "--where", "case_id:sky")
    with open_project(config=cli.folder / "spanjudge.yaml") as project:
        logs = [
            Log(plain[0].trace_id, plain[0].span_id, NOW, body={"k": b"v"}),
            Log(body="of no trace", time_ns=NOW),
        ]
        stored(
            project, [*plain, *joined, other := span()], logs=logs, captures=[capture, paused], claims=[claim]
        )
        cli("label", plain[0].trace_id, "fail", "--name", "review", "--note", "A sample.")
        project.ingest(Evidence(spans=pending))
        return [*project.store.run_ids(), joined[0].trace_id, pending[0].trace_id, other.trace_id]


def save(folder, name, data):
    (folder / name).write_bytes(
        gzip.compress(data if isinstance(data, bytes) else json.dumps(data).encode(), mtime=0)
    )


def main(folder, scratch, url):
    os.environ.update(SPANJUDGE_INDEX_PREFIX=PREFIX, SPANJUDGE_SPOOL=str(scratch / "spool"))
    cli = Cli(scratch)
    with store_proxy(url) as proxy:
        for kind, location in (("sqlite", str(scratch / "store")), ("opensearch", proxy.url)):
            os.environ["SPANJUDGE_STORE"] = location
            trace_ids = fill(cli)
            with open_project() as project:
                save(
                    folder,
                    f"{kind}-contents.json.gz",
                    {"trace_ids": trace_ids, "contents": contents(project.store, trace_ids)},
                )
        writes = [r for r in proxy.requests if r.method == "PUT" or r.path.startswith("/_bulk")]
        save(folder, "opensearch.json.gz", [[r.method, r.path, r.body.decode()] for r in writes])
    save(folder, "spanjudge.db.gz", (scratch / "store" / "spanjudge.db").read_bytes())
    save(folder, "export.jsonl.gz", cli("runs", "export", "--store", scratch / "store").stdout.encode())
    with refusing() as down, open_project(down) as project:
        spans = agent_trace()
        project.ingest(
            Evidence(spans, captures=[Capture(trace_id=spans[0].trace_id, origin="api", input="Spooled")])
        )
        shutil.copy(project.intake.spool.entries()[0].path, folder / "0-spooled-4.batch")


if __name__ == "__main__":
    (target := SAMPLES / f"format-{FORMAT_VERSION}").mkdir(parents=True)
    with (
        tempfile.TemporaryDirectory() as temporary,
        httpx.Client(base_url=sys.argv[1], trust_env=False) as node,
    ):
        try:
            main(target, Path(temporary), sys.argv[1])
        finally:
            node.delete(f"/*{PREFIX}*")
            node.delete(f"/_index_template/{PREFIX}*")
