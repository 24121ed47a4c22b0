"""Plays the LangGraph story into a Phoenix on loopback, and saves the spans in each of Phoenix's forms."""

import json
import os
import time
from pathlib import Path

import httpx
import phoenix
import shop_graph
import tracing
from openinference.instrumentation.langchain import LangChainInstrumentor
from phoenix.client import Client
from phoenix.server.grpc_server import GrpcServer


async def stay_closed(*_):
    """Phoenix would open its gRPC port to every address."""


GrpcServer.__aenter__ = GrpcServer.__aexit__ = stay_closed
phoenix.launch_app()
url = os.environ["OTEL_EXPORTER_OTLP_ENDPOINT"]

LangChainInstrumentor().instrument()
print(shop_graph.answer())
tracing.provider.force_flush()
time.sleep(5)

spans = Client(base_url=url).spans
Path("out/list.json").write_text(json.dumps(spans.get_spans(project_identifier="default")))
frame = spans.get_spans_dataframe(project_identifier="default")
frame.to_json("out/frame.jsonl", orient="records", lines=True, date_format="iso", date_unit="us")
frame.to_json("out/frame-milliseconds.json", orient="records")
for name, path in {"api": "spans", "api-otlp": "spans/otlpv1"}.items():
    Path(f"out/{name}.json").write_bytes(httpx.get(f"{url}/v1/projects/default/{path}").content)
