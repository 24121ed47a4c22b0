"""Plays the MLflow story into a local tracking store, and saves the trace in each of MLflow's forms."""

import runpy
import subprocess
import sys
from pathlib import Path

import mlflow
import shop

with mlflow.tracing.context(session_id=shop.SESSION, user=shop.USER):
    runpy.run_path("mlflow_decorators.py")
mlflow.flush_trace_async_logging()
trace_id = mlflow.get_last_active_trace_id()
mlflow.log_feedback(trace_id=trace_id, name="helpful", value=0.25, rationale="No text was sent.")
mlflow.log_expectation(trace_id=trace_id, name="expected_response", value="It is ready.")

Path("out/trace.json").write_text(mlflow.get_trace(trace_id).to_json())
mlflow.search_traces(locations=["0"]).to_json(
    "out/frame.jsonl", orient="records", lines=True, default_handler=str
)
search = [sys.executable, "-m", "mlflow", "traces", "search", "--experiment-id", "0", "--output", "json"]
Path("out/search.json").write_bytes(subprocess.check_output(search))
