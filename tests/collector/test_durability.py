"""Real collectors are killed, share a store and lose it. Each acknowledged span is stored once."""

import gzip
import shutil
import tempfile
import threading
import time
from pathlib import Path

import httpx
import pytest
from loopback import Response, refusing
from otlp import INPUT_TOKENS, OPERATION, PROTOBUF, Client, collecting, traces_request, wire_span
from processes import eventually, free_port
from store_proxy import PASS, store_proxy

from spanjudge.formats.otlp import decode_traces
from spanjudge.project.project import open_project
from spanjudge.store.opensearch.installation import DEFAULT_VERSION, install
from spanjudge.store.opensearch.local_node import LocalNode

CHATS = 4


def traces(count):
    """For each trace its chats, of 100 tokens each, and then its root."""
    roots = [wire_span({OPERATION: "invoke_agent"}) for _ in range(count)]
    chat = {OPERATION: "chat", INPUT_TOKENS: 100, "text": "x" * 500}
    return [[*(wire_span(chat, root) for _ in range(CHATS)), root] for root in roots]


class Load:
    """Sends batches of new traces until the block ends. What was acknowledged is never sent again."""

    def __init__(self, url, most_batches=300):
        self.acknowledged, self.unanswered, self.answers = [], [], []
        self._url, self._left, self._stop = url, most_batches, threading.Event()
        self._threads = [threading.Thread(target=self._send) for _ in range(3)]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *exception):
        self._stop.set()
        for thread in self._threads:
            thread.join()

    def goes_on(self, batches=3):
        wanted = len(self.answers) + batches
        eventually(lambda: len(self.answers) >= wanted)

    def _send(self):
        deadline = time.monotonic() + 240
        with httpx.Client(trust_env=False, timeout=10) as client:
            while (
                len(self.answers) < self._left and time.monotonic() < deadline and not self._stop.wait(0.01)
            ):
                batch = traces(10)
                try:
                    body = traces_request(*(span for trace in batch for span in trace))
                    status = client.post(f"{self._url}/v1/traces", content=body, headers=PROTOBUF).status_code
                except httpx.TransportError as error:
                    self.unanswered += [] if isinstance(error, httpx.ConnectError) else batch
                    self._stop.wait(0.2)
                    continue
                self.acknowledged += batch * (status == 200)
                self.answers.append(status)


def assert_whole(store, sent):
    ids = [trace[0].trace_id.hex() for trace in sent]
    assert [(run.span_count, run.usage.input_tokens) for run in store.read_runs(ids)] == [
        (CHATS + 1, 100 * CHATS)
    ] * len(ids)
    assert store.counts().spans == sum(run.span_count for run in store.find_runs())


def settled(client, store):
    eventually(lambda: not client.metrics()["spool_records"] and not store.counts().pending, 120)


@pytest.mark.slow
def test_sigkill_under_load_loses_nothing_that_was_acknowledged(cli, store):
    port = f"--http-port={free_port()}"
    served = cli.serve(port, settle=0.02)
    with Load(served.http) as load:
        for batches in (3, 8, 5):
            load.goes_on(batches)
            served.kill()
            served = cli.serve(port, settle=0.02)
    client = Client(served)
    # As an exporter does. Some of it may be stored already.
    client.post(traces_request(*(span for trace in load.unanswered for span in trace))).raise_for_status()
    settled(client, store)
    assert set(load.answers) == {200}
    assert_whole(store, load.acknowledged + load.unanswered)


@pytest.mark.slow
def test_two_collectors_may_share_each_traces_spans(cli, store):
    clients, sent = [Client(cli.serve(settle=0)) for _ in range(2)], traces(60)

    def send(client, share):
        for place in share:
            for first in range(0, len(sent), 10):
                client.post(
                    traces_request(*(trace[place] for trace in sent[first : first + 10]))
                ).raise_for_status()

    other = threading.Thread(target=send, args=(clients[1], (4, 1, 3)))
    other.start()
    send(clients[0], (0, 2, 1))
    other.join()
    settled(clients[0], store)
    assert_whole(store, sent)


@pytest.mark.slow
def test_sigterm_answers_what_is_under_way_and_builds_the_runs(cli, store):
    served = cli.serve(settle=600)
    with Load(served.http) as load:
        load.goes_on()
        served.stop()
    assert set(load.answers) == {200} and store.counts().pending == 0
    assert_whole(store, load.acknowledged)


def test_a_slow_busy_or_read_only_store_is_ridden_out(opensearch, opensearch_url, tmp_path):
    sent, stalling = traces(4), threading.Event()

    def block_writes(blocked):
        setting = {"index.blocks.write": blocked}
        opensearch.put(f"/{client.store.indices.spans}/_settings", json=setting).raise_for_status()

    def send(trace):
        assert client.post(gzip.compress(traces_request(*trace)), content_encoding="gzip").content == b""

    with (
        store_proxy(opensearch_url) as proxy,
        collecting(
            tmp_path, proxy.url, {"settle": 0}, store_seconds=0.5, index_prefix=opensearch.prefix
        ) as client,
    ):
        send(sent[0])
        settled(client, client.store)
        faults = [
            lambda request: Response({"error": "busy"}, 429),
            lambda request: stalling.wait(60) and PASS,
        ]
        for trace, fault in zip(sent[1:], [*faults, None], strict=True):
            proxy.fault = fault or proxy.fault
            block_writes(not fault)
            send(trace)
            assert sum(entry.records for entry in client.project.intake.spool.entries()) >= CHATS + 1
            proxy.fault = lambda request: PASS
            if fault is faults[1]:
                stalling.set()
            block_writes(False)
            settled(client, client.store)
        assert_whole(client.store, sent)


def test_a_full_disk_is_a_reason_to_retry(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(28, "No space left on device")

    with refusing() as url, collecting(tmp_path, url) as client:
        monkeypatch.setattr("spanjudge.collector.spool.os.fsync", full)
        response = client.post(traces_request(wire_span()))
        assert response.status_code == 503 and b"No space left" in response.content
        assert not [path for path in (tmp_path / "spool").rglob("*") if path.is_file()]


def test_a_damaged_spool_file_is_set_aside_and_blocks_nothing(cli):
    with open_project(cli.folder / ".spanjudge") as project:
        for trace in traces(2):
            project.intake.spool.add(decode_traces(traces_request(*trace)).evidence)
        first = project.intake.spool.entries()[0].path
        first.write_bytes(first.read_bytes()[:50])
    assert cli.json("spool", "status")["waiting"] == 10
    state = cli.json("spool", "replay")
    assert (state["waiting"], len(state["damaged"]), cli.json("status")["runs"]) == (0, 1, 1)


@pytest.mark.frameworks
@pytest.mark.timeout(900)
def test_opensearch_itself_may_be_stopped_under_load(cli, monkeypatch):
    """It has a node of its own, which takes too long to start for the usual run."""
    node, port, program = (
        LocalNode(Path(tempfile.mkdtemp(prefix="spanjudge-test-node-"))),
        free_port(),
        install(DEFAULT_VERSION),
    )
    monkeypatch.setenv("SPANJUDGE_STORE", f"http://127.0.0.1:{port}")
    try:
        served = cli.serve()  # While the store is down.
        node.start(program, port=port, short_lived=True)
        with open_project() as project:
            with Load(served.http) as load:
                eventually(lambda: project.store.counts().runs)
                node.stop()
            with Load(served.http) as while_down:
                while_down.goes_on(10)
            served.kill()
            served = cli.serve()
            node.start(program, port=port, short_lived=True)
            settled(Client(served), project.store)
            assert set(load.answers + while_down.answers) == {200}
            assert_whole(project.store, load.acknowledged + while_down.acknowledged)
    finally:
        node.stop()
        shutil.rmtree(node.folder, ignore_errors=True)
