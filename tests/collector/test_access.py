"""Who may send to the collector, and how it proves itself to OpenSearch."""

import base64
import hashlib
import ssl

import grpc
import httpx
import pytest
import trustme
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials
from loopback import Response, refusing
from otlp import PROTOBUF, Client, collecting, traces_request, wire_span
from processes import eventually
from store_proxy import PASS, store_proxy

from spanjudge.model.errors import Unreachable
from spanjudge.project.project import Project
from spanjudge.project.settings import Settings


@pytest.fixture
def certificates(tmp_path):
    authority = trustme.CA()
    issued = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    issued.cert_chain_pems[0].write_to_path(tmp_path / "cert.pem")
    issued.private_key_pem.write_to_path(tmp_path / "key.pem")
    issued.configure_cert(context := ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER))
    return context


@pytest.mark.slow
def test_another_address_needs_a_token_and_bad_flags_get_one_line(cli):
    assert "SPANJUDGE_TOKEN" in cli.complaint("serve", "--host", "0.0.0.0")
    assert "both tls_cert and tls_key" in cli.complaint("serve", "--tls-cert", "cert.pem")
    served, free = cli.serve(), ["--web-port=0", "--grpc-port=0", "--http-port=0"]
    for transport in ("grpc", "http"):
        port = getattr(served, transport).rpartition(":")[2]
        assert f"port {port} is in use" in cli.complaint("serve", *free, f"--{transport}-port", port)


def test_both_transports_speak_tls_and_demand_the_token(tmp_path, certificates):
    own = {"token": "s3cret", "tls_cert": tmp_path / "cert.pem", "tls_key": tmp_path / "key.pem"}
    trusted = grpc.ssl_channel_credentials((tmp_path / "ca.pem").read_bytes())
    verify = ssl.create_default_context(cafile=tmp_path / "ca.pem")
    with (
        collecting(tmp_path, collector=own) as client,
        httpx.Client(base_url=client.url, verify=verify, trust_env=False, timeout=60) as web,
    ):
        for header, status, code in (
            ("", 401, "UNAUTHENTICATED"),
            ("Bearer s3cre", 401, "UNAUTHENTICATED"),
            ("bearer s3cret", 200, "OK"),
            ("Basic " + base64.b64encode(b"any:s3cret").decode(), 200, "OK"),
            ("Basic " + base64.b64encode(b"s3cret:wrong").decode(), 401, "UNAUTHENTICATED"),
            ("Basic s3cret", 401, "UNAUTHENTICATED"),
        ):
            by_http, by_grpc = wire_span(), wire_span()
            headers = PROTOBUF | {"authorization": header}
            assert (
                web.post("/v1/traces", content=traces_request(by_http), headers=headers).status_code == status
            )
            try:
                client.call(
                    traces_request(by_grpc), credentials=trusted, metadata=[("authorization", header)]
                )
                assert code == "OK"
            except grpc.RpcError as error:
                assert error.code().name == code
            assert bool(client.stored(by_http)) == bool(client.stored(by_grpc)) == (status == 200)
        assert web.post("/v1/captures", json={}).status_code == 401 and web.get("/healthz").status_code == 200


def test_opensearch_is_reached_with_a_password_and_a_private_authority(
    on_opensearch, opensearch_url, tmp_path, certificates
):
    right = "Basic " + base64.b64encode(b"me:p@ss/word").decode()
    prefix, trusted = on_opensearch.store.indices.prefix, {"ca_file": tmp_path / "ca.pem"}

    def check(url, **opensearch):
        with Project(Settings(store=url, index_prefix=prefix, opensearch=opensearch)) as project:
            project.store.check()

    with store_proxy(opensearch_url, tls=certificates) as proxy:
        proxy.fault = lambda request: PASS if request.headers["authorization"] == right else Response({}, 401)
        check(proxy.url, username="me", password="p@ss/word", **trusted)
        check(proxy.url.replace("//", "//me:p%40ss%2Fword@"), **trusted)
        with pytest.raises(Unreachable, match="did not accept the credentials") as raised:
            check(proxy.url.replace("//", "//me:wrong@"), **trusted)
        assert "wrong" not in str(raised.value)
        with pytest.raises(Unreachable, match="CERTIFICATE_VERIFY_FAILED"):
            check(proxy.url, username="me", password="p@ss/word")


def test_every_request_to_aws_bears_a_signature_that_holds(
    on_opensearch, opensearch_url, tmp_path, monkeypatch
):
    for name, value in {
        "AWS_ACCESS_KEY_ID": "AKIADUMMY",
        "AWS_SECRET_ACCESS_KEY": "dummy",
        "HOME": str(tmp_path),
    }.items():
        monkeypatch.setenv(name, value)
    for name in ("AWS_SESSION_TOKEN", "AWS_PROFILE"):
        monkeypatch.delenv(name, raising=False)
    signer, verdicts = SigV4Auth(Credentials("AKIADUMMY", "dummy"), "es", "eu-west-1"), []

    def verify(request):
        """As the service does it: from what came over the wire."""
        parts = dict(
            part.strip().split("=") for part in request.headers["authorization"].partition(" ")[2].split(",")
        )
        headers = {name: request.headers[name] for name in parts["SignedHeaders"].split(";")}
        seen = AWSRequest(request.method, proxy.url + request.path, headers, request.body)
        seen.context["timestamp"] = request.headers["x-amz-date"]
        signature = signer.signature(signer.string_to_sign(seen, signer.canonical_request(seen)), seen)
        body_holds = request.headers["x-amz-content-sha256"] in (
            None,
            hashlib.sha256(request.body).hexdigest(),
        )
        verdicts.append((request.path, signature == parts["Signature"] and body_holds))
        return PASS

    with store_proxy(opensearch_url) as proxy:
        proxy.fault = verify
        settings = {
            "index_prefix": on_opensearch.store.indices.prefix,
            "opensearch": {"aws_region": "eu-west-1"},
        }
        with collecting(tmp_path, proxy.url, **settings) as client:
            client.send()
    assert len(verdicts) > 5 and [path for path, holds in verdicts if not holds] == []


@pytest.mark.slow
def test_no_secret_reaches_the_log_or_the_spool(cli):
    with refusing() as url:
        store = url.replace("//", "//me:hush1@")
        served = cli.serve("--store", store, env={"SPANJUDGE_TOKEN": "hush2", "SPANJUDGE_SPOOL": "spool"})
        client = Client(served)
        assert client.post(traces_request(wire_span()), authorization="Bearer hush3").status_code == 401
        assert client.post(traces_request(wire_span()), authorization="Bearer hush2").status_code == 200
        eventually(lambda: "spooling" in served.log())
        said = (
            served.log()
            + cli.complaint("status", "--store", store, code=3)
            + client.http.get("/metrics").text
        )
    (spooled,) = (cli.folder / "spool").rglob("*.batch")
    assert "hush" not in said + str(spooled) and b"hush" not in spooled.read_bytes()


def test_the_path_that_langfuses_sdks_add_takes_otlp(tmp_path):
    with collecting(tmp_path) as client, httpx.Client(base_url=client.url, trust_env=False) as web:
        for body, status in ((traces_request(wire_span()), 200), (b"\xff", 400)):
            assert (
                web.post("/api/public/otel/v1/traces", content=body, headers=PROTOBUF).status_code == status
            )


def test_the_scores_of_langfuses_sdks_are_taken_and_its_older_traces_refused(tmp_path):
    score = {"traceId": "ab" * 16, "name": "helpful", "value": 0.25}
    with collecting(tmp_path) as client, httpx.Client(base_url=client.url, trust_env=False) as web:
        for path, body, status, words in (
            ("scores", score, 200, "Accepted"),
            ("scores", [score], 200, "Accepted"),
            ("ingestion", {"batch": [{"type": "score-create", "body": score}]}, 200, "Accepted"),
            ("ingestion", {"batch": [{"type": "trace-create", "body": {}}]}, 400, "version 3 or later"),
            ("scores", [{"sessionId": "s", "name": "helpful", "value": 1}], 400, "about no trace"),
            ("scores", 7, 400, "needs a name"),
        ):
            reply = web.post(f"/api/public/{path}", json=body)
            assert reply.status_code == status and words in reply.text
