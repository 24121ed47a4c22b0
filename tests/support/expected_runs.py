"""Folders of telemetry, and whether their runs are what each expected.json says.

`runs` there is a list. An entry is found by its `trace_id`, or is the only run. Only its keys are compared:

    input, output, status, stop_reason, conversation_id, model, ...   equal; a mapping is compared as JSON
    agent                                                             equal, or one of a list
    input_contains, output_contains, input_lacks, output_lacks        text
    llm_calls, *_tokens, cost_usd                                     equal; cost within 0.1%
    tools, ran_tools, failed_tools, tool_arguments, tool_depths       lists, in the order of the calls
    tool_calls                                                        all calls of the tools that it names
    agents, documents, gap                                            each is there
    any_of                                                            one of these entries holds

With `may_split`, the trace may give several runs, and the entry must hold for each.
"""

import functools
import gzip
import json
import math
from pathlib import Path

from spanjudge.enrich.build import build_run
from spanjudge.enrich.settings import EnrichSettings
from spanjudge.enrich.structure.parts import trace_parts
from spanjudge.formats import otlp, otlp_json
from spanjudge.formats.evidence_files import read_evidence_file
from spanjudge.model.evidence import Evidence
from spanjudge.model.run import gap_names
from spanjudge.model.values import as_text, parse_json

DATA = Path(__file__).parents[1] / "data"


@functools.cache
def read_evidence(path):
    """OTLP requests: one file, or a folder's traces-* and logs-*. Do not change what it returns."""
    evidence = Evidence()
    for file in sorted([*path.glob("traces-*"), *path.glob("logs-*")]) if path.is_dir() else [path]:
        body = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
        is_logs = file.name.startswith("logs")
        if ".json" in file.suffixes:
            decoded = (otlp_json.read_logs if is_logs else otlp_json.read_traces)(json.loads(body))
        else:
            decoded = (otlp.decode_logs if is_logs else otlp.decode_traces)(body)
        evidence.extend(decoded.evidence)
    return evidence


def imported(*paths):
    """The evidence in files of any kind that `import` reads."""
    evidence = Evidence()
    for path in paths:
        with path.open("rb") as file:
            for piece in read_evidence_file(file):
                assert not piece.problems
                evidence.extend(piece.evidence)
    return evidence


def runs_of(evidence):
    """In order of time."""
    trace_ids = evidence.trace_ids()
    traces = {one: trace_parts(evidence.without({"", *trace_ids} - {one}), {}) for one in trace_ids}
    runs = [build_run(one, part, EnrichSettings()) for one in traces for part in traces[one].values()]
    return sorted(filter(None, runs), key=lambda run: run.started_at.timestamp() if run.started_at else 0)


def faults(folder, runs):
    """Where the runs differ from the folder's expected.json."""
    found, expected = [], json.loads((folder / "expected.json").read_text(encoding="utf-8"))
    for entry in expected["runs"]:
        matching = [run for run in runs if entry.get("trace_id", run.id) in run.trace_ids]
        if len(matching) == 1 or (matching and expected.get("may_split")):
            found += [difference for run in matching for difference in differences(run, entry)]
        else:
            found.append(f"{len(matching)} runs for one")
    return found


def differences(run, expected):
    found = []
    for key, wanted in expected.items():
        if key == "any_of":
            options = [differences(run, option) for option in wanted]
            found += [" or ".join(map(str, options))] if all(options) else []
        elif key != "trace_id" and not _holds(key, wanted, got := _fact(run, key)):
            found.append(f"{key}: expected {wanted!r}, got {got!r}")
    return found


def _fact(run, key):
    calls = run.tool_calls
    views = {
        "tools": [call.name for call in calls],
        "ran_tools": [call.name for call in calls if call.state in ("done", "failed")],
        "failed_tools": [call.name for call in calls if call.failed],
        "tool_arguments": [call.arguments for call in calls],
        "tool_depths": [run.steps[call.step].depth for call in calls],
        "documents": [document.content for document in run.documents],
        "gap": gap_names(run),
    }
    name = key.removesuffix("_contains").removesuffix("_lacks")
    return views[key] if key in views else getattr(run.usage if hasattr(run.usage, name) else run, name)


def _holds(key, wanted, got):
    if key.endswith(("_contains", "_lacks")):
        return (wanted in (got or "")) == key.endswith("_contains")
    if key == "tool_calls":
        named = [call for call in got if call.name in {one["name"] for one in wanted}]
        return len(named) == len(wanted) and all(any(_is_call(call, one) for call in named) for one in wanted)
    if key in ("agents", "documents"):
        return all(item in got for item in wanted)
    if key == "gap":
        return wanted in got
    if key == "agent" and isinstance(wanted, list):
        return got in wanted
    if key == "cost_usd" and None not in (got, wanted):
        return math.isclose(got, wanted, rel_tol=1e-3)
    if isinstance(got, str):
        return (parse_json(got) if isinstance(wanted, dict) else got.strip()) == wanted
    return got == wanted


def _is_call(call, wanted):
    exact = all(getattr(call, key) == wanted[key] for key in ("name", "arguments", "agent") if key in wanted)
    return exact and wanted.get("result", "") in as_text(call.result)
