"""How often the judge agrees with the labels of tau-bench and Who&When.

    SPANJUDGE_PUBLIC_DATA=... python benchmarks/judge_agreement.py tau-bench FOLDER

The judge's endpoint is FOLDER: each request is written to HASH.prompt.txt, and answered from HASH.reply.txt.
So run this once, have a model that sees nothing but the prompts write the replies, and run it again.
"""

import argparse
import gzip
import hashlib
import json
import math
import os
import subprocess
import sys
import tempfile
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

Record = dict[str, Any]
FILES = {"tau-bench": "airline.jsonl.gz", "who-and-when": "runs.jsonl.gz"}


def part_of(data: str, record: Record) -> str | None:
    """Split by task, so that no task that a prompt was developed on is reported."""
    task = int(record["case"]["id"].removeprefix("task-"))
    if data == "who-and-when":
        return "develop" if task % 10 == 1 else "report"
    trials = {task % 4, (task + 2) % 4} if task % 5 in (0, 1, 3) else {task % 4}
    if record["trial"] not in trials:
        return None
    return "develop" if task % 5 == 0 else "report"


def selected(folder: Path, data: str, part: str) -> list[Record]:
    with gzip.open(folder / FILES[data], "rt") as lines:
        return [record for record in map(json.loads, lines) if part_of(data, record) == part]


def without_answers(record: Record) -> Record:
    return {key: value for key, value in record.items() if key != "scores"} | {
        "case": {"id": record["case"]["id"]}
    }


@contextmanager
def endpoint(folder: Path) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            parts = [f"=== {message['role']} ===\n{message['content']}" for message in request["messages"]]
            if shape := request.get("response_format", {}).get("json_schema", {}).get("schema"):
                parts.append(f"=== the reply must fit this JSON schema ===\n{json.dumps(shape)}")
            prompt = "\n\n".join(parts) + "\n"
            name = hashlib.sha256(prompt.encode()).hexdigest()[:12]
            (folder / f"{name}.prompt.txt").write_text(prompt)
            if not (reply := folder / f"{name}.reply.txt").exists():
                return self.answer(404, {"error": {"message": f"no reply yet for {name}"}})
            message = {"role": "assistant", "content": reply.read_text()}
            return self.answer(200, {"choices": [{"index": 0, "message": message, "finish_reason": "stop"}]})

        def answer(self, status: int, body: Record) -> None:
            data = json.dumps(body).encode()
            self.send_response(status)
            self.send_header("content-type", "application/json")
            self.send_header("content-length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        def log_message(self, *_: Any) -> None:
            pass

    folder.mkdir(parents=True, exist_ok=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/v1"
        server.shutdown()


def judged(records: list[Record], program: str, url: str, *, diagnose: bool) -> list[Record]:
    """The runs, in the records' order, after `program` has judged them through its command line."""
    with tempfile.TemporaryDirectory() as folder:

        def spanjudge(*arguments: str) -> str:
            command = [program, *arguments, "--store", "runs.db"]
            return subprocess.run(command, cwd=folder, check=True, stdout=subprocess.PIPE, text=True).stdout

        known = {"scores": {"solved": False}} if diagnose else {}
        lines = [json.dumps(without_answers(record) | known) + "\n" for record in records]
        Path(folder, "runs.jsonl").write_text("".join(lines))
        settings = {"judge": {"model": "openai:files", "base_url": url, "retries": 0}}
        Path(folder, "spanjudge.yaml").write_text(json.dumps(settings))
        suite = {"evaluators": [{"type": "judge", "rubric": "task_completion"}]}
        Path(folder, "suite.yaml").write_text(json.dumps(suite))
        spanjudge("import", "runs.jsonl")
        spanjudge(*(["diagnose"] if diagnose else ["reevaluate", "--evaluators", "suite.yaml"]), "--json")
        listed = spanjudge("runs", "list", "--json", "--limit", str(len(records)))
    runs = {(run["case_id"], run["trial"] or 0): run for run in map(json.loads, listed.splitlines())}
    return [runs[record["case"]["id"], record.get("trial", 0)] for record in records]


def share(count: int, total: int) -> str:
    """With Wilson's 95% interval."""
    if not total:
        return "0 of 0"
    z = 1.96
    middle = (count + z * z / 2) / (total + z * z)
    half = z * math.sqrt(count * (total - count) / total + z * z / 4) / (total + z * z)
    return f"{count} of {total}, {count / total:.0%} ({middle - half:.0%} to {middle + half:.0%})"


def print_agreement(records: list[Record], runs: list[Record]) -> None:
    """A score that is neither a pass nor a failure counts as no pass."""
    pairs = Counter(
        (run["scores"]["judge"]["status"] == "pass", bool(record["scores"]["reward"]))
        for record, run in zip(records, runs, strict=True)
    )
    total, agreed = len(runs), pairs[True, True] + pairs[False, False]
    passed, good = pairs[True, True] + pairs[True, False], pairs[True, True] + pairs[False, True]
    by_chance = (passed * good + (total - passed) * (total - good)) / total**2
    print(f"agreement: {share(agreed, total)}")
    print(f"kappa: {(agreed / total - by_chance) / (1 - by_chance):.2f}")
    print(f"passes that are true: {share(pairs[True, True], passed)}")
    print(f"failed runs caught: {share(pairs[False, False], total - good)}")
    print(f"good runs passed: {share(pairs[True, True], good)}")


def print_steps(records: list[Record], named: list[int | None], labels: Record) -> None:
    """Each of these runs' messages is one step."""
    right = [labels[record["case"]["id"]] for record in records]
    steps = sum(step == label["message"] for step, label in zip(named, right, strict=True))
    agents = sum(
        step is not None and record["messages"][step].get("name") == label["agent"]
        for record, step, label in zip(records, named, right, strict=True)
    )
    commonest, times = Counter(label["message"] for label in right).most_common(1)[0]
    print(f"right step: {share(steps, len(right))}")
    print(f"right agent: {share(agents, len(right))}")
    print(f"no step named: {named.count(None)}")
    print(f"always step {commonest}: {share(times, len(right))}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", choices=FILES)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--part", choices=("develop", "report"), default="report")
    parser.add_argument("--diagnose", action="store_true", help="measure `diagnose`, on who-and-when")
    parser.add_argument("--program", default=str(Path(sys.executable).with_name("spanjudge")))
    parser.add_argument("--save", type=Path, help="write the judged runs to this file")
    options = parser.parse_args()
    source = Path(os.environ["SPANJUDGE_PUBLIC_DATA"], options.data)
    records = selected(source, options.data, options.part)
    with endpoint(options.folder) as url:
        runs = judged(records, options.program, url, diagnose=options.diagnose)
    if options.save:
        options.save.write_text("".join(json.dumps(run) + "\n" for run in runs))
    prompts = list(options.folder.glob("*.prompt.txt"))
    if waiting := len(prompts) - len(list(options.folder.glob("*.reply.txt"))):
        sys.exit(f"{waiting} of the {len(prompts)} prompts in {options.folder} have no reply yet")
    if options.diagnose:
        named = [(run["diagnosis"] or {}).get("step") for run in runs]
    else:
        print(f"verdicts: {dict(Counter(run['scores']['judge']['status'] for run in runs))}")
        named = [run["scores"]["judge"]["details"].get("step") for run in runs]
    if options.data == "tau-bench":
        print_agreement(records, runs)
    else:
        print_steps(records, named, json.loads((source / "labels.json").read_text()))


if __name__ == "__main__":
    main()
