"""Projects and keys, at the collector and on the command line."""

import base64
import json
from datetime import timedelta

import grpc
import pytest
from loopback import refusing
from otlp import traces_request, wire_span
from sites import refusal
from teams import bearer, collector_of, two_projects, write_settings
from traces import put_runs

from spanjudge.access import audit
from spanjudge.access.register import change_register
from spanjudge.model.errors import BadInput
from spanjudge.project.project import Project, open_project
from spanjudge.project.settings import Settings, load_server_settings, settings_of
from spanjudge.service import door
from spanjudge.service.dashboards.saved_objects import ndjson
from spanjudge.service.served import _audit_settings


@pytest.fixture(autouse=True)
def no_caching(monkeypatch):
    monkeypatch.setattr(door, "_FRESH_SECONDS", 0)


def sent(collector, key, span=None):
    return collector.post(traces_request(span or wire_span()), **bearer(key)).status_code


def spans_of(*projects):
    for project in projects:
        project.intake.drain()  # On a busy machine, a write may have gone to the spool.
    return [project.store.counts().spans for project in projects]


def test_the_key_decides_the_project_on_every_transport_until_it_is_revoked(tmp_path):
    with two_projects(tmp_path, collects=True) as teams:
        collector, everywhere = teams.collector, (teams.home, teams.shop, teams.bank)
        assert sent(collector, None) == 200 and teams.api.get("/api/runs").status_code == 200
        assert sent(collector, "sjk_of_another_server") == 401
        (record, shop), bank = teams.projects.create_key("shop", "ingest"), teams.key("bank", "ingest")
        over_grpc = {"metadata": [("authorization", f"Bearer {shop}")]}
        langfuse = "Basic " + base64.b64encode(f"pk-any:{bank}".encode()).decode()

        assert sent(collector, shop) == 200
        collector.call(traces_request(wire_span()), **over_grpc)
        collector.post(traces_request(wire_span()), "/api/public/otel/v1/traces", authorization=langfuse)
        assert spans_of(*everywhere) == [1, 2, 1]

        assert [sent(collector, key) for key in (None, "anything", shop[:-1] + "x")] == [401] * 3
        assert sent(collector, teams.key("shop", "admin")) == 403
        teams.projects.revoke_key(record.id, None)
        assert sent(collector, shop) == 401
        with pytest.raises(grpc.RpcError) as refused:
            collector.call(traces_request(wire_span()), **over_grpc)
        assert refused.value.code() == grpc.StatusCode.UNAUTHENTICATED

        for key in teams.projects.keys(None):
            teams.projects.revoke_key(key.id, None)
        assert sent(collector, None) == teams.api.get("/api/runs").status_code == 401
        assert collector.http.get("/metrics").status_code == 401
        assert spans_of(*everywhere) == [1, 2, 1]
        on_disk = b"".join(path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())
        assert bank.encode() not in on_disk


def test_the_tokens_keep_working_and_each_project_has_its_own_limit_and_metrics(tmp_path):
    write_settings(tmp_path, "shop", "limits: {max_mb_per_minute: 0.001}")
    settings = "collector: {token: ingest}\nweb: {read_token: reader, admin_token: admin}"
    with two_projects(tmp_path, settings, collects=True) as teams:
        collector, shop, bank = teams.collector, teams.key("shop", "ingest"), teams.key("bank", "ingest")

        assert [sent(collector, shop, wire_span({"a": "b" * 50_000})) for _ in range(2)] == [200, 503]
        assert [sent(collector, key) for key in (bank, bank, "ingest", "reader")] == [200, 200, 200, 401]

        def accepted(token, **query):
            answer = collector.http.get("/metrics", headers=bearer(token), params=query)
            _, found, rest = answer.text.partition('spanjudge_accepted_total{signal="traces"} ')
            return float(rest.split()[0]) if found else answer.status_code

        viewer = teams.key("bank", "viewer")
        assert [accepted(viewer), accepted("reader"), accepted("admin", project="bank")] == [2, 1, 2]
        assert [accepted(viewer, project="shop"), accepted(bank)] == [403, 403]
        assert [accepted("reader", project="bank"), accepted("ingest"), accepted(None)] == [401] * 3


def test_a_project_whose_settings_are_faulty_takes_nothing_and_stops_no_other(tmp_path):
    with two_projects(tmp_path) as teams:
        write_settings(tmp_path, "shop", "redaction: {patterns: ['(']}")
        with collector_of(teams.home) as collector:
            assert [sent(collector, teams.key(name, "ingest")) for name in ("shop", "bank")] == [503, 200]


def test_a_collector_that_starts_while_the_store_is_down_knows_its_keys_and_spools_apart(tmp_path):
    with two_projects(tmp_path) as teams:
        shop, register = teams.key("shop", "ingest"), teams.projects.register()
    with refusing() as url, Project(Settings(store=url)) as home:
        home.intake.spool.folder.mkdir(parents=True)
        (home.intake.spool.folder / "register.json").write_text(register.model_dump_json())
        with collector_of(home) as collector:
            assert [sent(collector, key) for key in (shop, None, "sjk_0_0")] == [200, 401, 503]
        projects = [Project(settings_of(home.settings, name)) for name in ("shop", "bank", "default")]
        assert [len(project.intake.spool.entries()) for project in projects] == [1, 0, 0]


def test_a_key_expires(tmp_path):
    with two_projects(tmp_path) as teams:
        record, key = teams.projects.create_key("shop", "viewer", expires="now+1h")
        assert teams.api.get("/api/runs", headers=bearer(key)).status_code == 200

        def age(register):
            register.keys[record.id].expires_at -= timedelta(hours=1)

        change_register(teams.home.store, age)
        assert "expired" in refusal(teams.api.get("/api/runs", headers=bearer(key)), 401)


def test_the_commands_keep_projects_apart_and_leave_a_record_without_text(cli, store_location):
    cli("projects", "create", "team-a")
    made = cli.json("keys", "create", "--project", "team-a", "--role", "editor", "--name", "ci")
    cli("people", "add", "Ana@Shop.test", "--project", "team-a", "--role", "viewer")
    with open_project(project="team-a") as project:
        put_runs(project.store, {"input": "zebracake"})

    assert [one["name"] for one in cli.lines("projects", "list")] == ["default", "team-a"]
    assert cli.lines("keys", "list") == [{name: made[name] for name in made.keys() - {"key"}}]
    assert cli.lines("people", "list") == [{"who": "ana@shop.test", "project": "team-a", "role": "viewer"}]
    assert cli.lines("keys", "list", "--project", "default") == cli.lines("runs", "list") == []
    assert "zebracake" in cli("runs", "export", env={"SPANJUDGE_PROJECT": "team-a"}).stdout
    assert cli.json("runs", "delete", "--where", "zebracake", "--project", "team-a")["deleted"] == 1
    cli("keys", "revoke", made["id"])
    cli("people", "remove", "ana@shop.test", "--project", "team-a")

    log = cli.lines("audit", "list")
    assert " ".join(entry["action"] for entry in reversed(log)) == (
        "project.create key.create role.grant runs.export runs.delete key.revoke role.remove"
    )
    assert {entry["project"] for entry in log} == {"team-a"} and "zebracake" not in json.dumps(log)
    assert list(log[0]) == ["time", "who", "action", "project", "subject"]


def test_bad_names_are_refused_and_make_no_store(cli):
    cli("projects", "create", "shop")
    for arguments, cause in {
        "projects create ../shop": "no name for a project",
        "projects create Shop": "no name for a project",
        "projects create default": "already",
        "runs list --project shopp": "there is no project 'shopp'",
        "runs list --project=": "empty",
        "keys create --role viewer --project none": "there is no project",
        "keys create --role operator": "--role",
        "keys create --role viewer --expires 2001-01-01": "expired already",
        "keys create --role viewer --expires soon": "is a time",
        "keys revoke 0": "no key",
        "people add ana --role viewer": "neither an e-mail address",
        "people remove ana@shop.test": "has no role",
    }.items():
        assert cause in cli.complaint(*arguments.split())
    assert [path.name for path in (cli.folder / ".spanjudge" / "projects").iterdir()] == ["shop"]


def test_a_project_has_its_own_settings_and_keeps_the_servers_limits_and_redaction(tmp_path):
    (config := tmp_path / "spanjudge.yaml").write_text(
        "retention: {days: 1}\nagents: {a: {}}\nlimits: {max_records: 5}\nredaction: {keys: [card]}\n"
        "web: {admin_token: admin, cases: /data/cases.yaml}"
    )
    write_settings(tmp_path, "shop", "retention: {days: 9}\nlimits: {max_depth: 3}\nredaction: {keys: [pin]}")
    server = load_server_settings(config)
    shop, bank = settings_of(server, "shop"), settings_of(server, "bank")

    assert (shop.retention.days, bank.retention.days, bank.agents, bank.web.admin_token) == (
        9,
        None,
        {},
        None,
    )
    assert (shop.limits.max_records, shop.limits.max_depth, shop.redaction.keys) == (5, 3, ["card", "pin"])
    assert shop.web.cases == "/data/projects/shop/cases.yaml"
    for text in ("store: elsewhere", "web: {read_token: mine}", "limits: {max_request_mb: 65}"):
        write_settings(tmp_path, "shop", text)
        with pytest.raises(BadInput, match=r"shop/spanjudge\.yaml:1"):
            settings_of(server, "shop")


def test_no_projects_index_pattern_matches_anothers_indices():
    server = Settings(store="http://127.0.0.1:9200")
    prefixes = [settings_of(server, name).index_prefix for name in ("default", "a", "a-b", "a_b", "a-runs")]
    assert len(set(prefixes)) == 5
    assert not [(one, other) for one in prefixes for other in prefixes if other.startswith(f"{one}-")]


def test_dashboards_objects_are_each_projects_own_and_link_to_it(opensearch, cli):
    cli("projects", "create", "shop")
    with open_project() as home, open_project(project="shop") as shop:
        of_home, of_shop = (ndjson(project, "http://pages.test") for project in (home, shop))
    ids = [{json.loads(line)["id"] for line in text.splitlines()} for text in (of_home, of_shop)]
    assert not ids[0] & ids[1] and f"{opensearch.prefix}-runs" not in of_shop
    assert "/runs/{{value}}?project=shop" in of_shop and "?project" not in of_home


def test_serve_records_which_sections_of_the_settings_have_changed(tmp_path):
    for settings in (
        "{}",
        "retention: {days: 9}\nspan_wait: 1",
        "retention: {days: 9}\nspan_wait: 1",
        "span_wait: 1",
    ):
        (config := tmp_path / "spanjudge.yaml").write_text(settings)
        with open_project(config=config) as project:
            _audit_settings(project)
            changes = [entry.subject for entry in audit.entries(project.store, "default", 9)]
    assert changes == ["retention", "retention, span_wait"]
