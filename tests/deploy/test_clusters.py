"""Clusters as companies run them: over three zones, and with the security plug-in's roles."""

import json
import re
import shutil
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import unquote

import httpx
import pytest
from loopback import Response, serving
from ruamel.yaml import YAML
from sample_stores import SAMPLES, restore
from store_proxy import store_proxy
from traces import agent_trace, stored

from spanjudge.project.project import Project, open_project
from spanjudge.project.settings import Settings
from spanjudge.store.opensearch import point_in_time
from spanjudge.store.opensearch.installation import DEFAULT_VERSION, install
from spanjudge.store.opensearch.local_node import LocalNode

ROLES = Path(__file__).parents[2] / "deploy" / "opensearch-roles.yml"

# The actions behind each request, as OpenSearch names them: those on the cluster, and those on the indices.
ACTIONS = {
    "GET /_index_template": (["indices:admin/index_template/get"], []),
    "PUT /_index_template/[^/]+": (["indices:admin/index_template/put"], []),
    "POST /_bulk": (
        ["indices:data/write/bulk"],
        ["indices:data/write/bulk[s]", "indices:admin/auto_create", "indices:admin/mapping/auto_put"],
    ),
    "POST (?P<on>/.+)/_mget": (["indices:data/read/mget"], ["indices:data/read/mget[shard]"]),
    "POST (?P<on>/.+)?/_search": ([], ["indices:data/read/search"]),
    "POST (?P<on>/.+)/_search/point_in_time": ([], ["indices:data/read/point_in_time/create"]),
    "DELETE /_search/point_in_time": ([], ["indices:data/read/point_in_time/delete"]),
    "POST (?P<on>/.+)/_refresh": ([], ["indices:admin/refresh", "indices:admin/refresh[s]"]),
    "POST (?P<on>/.+)/_delete_by_query": (
        ["indices:data/read/scroll/clear"],
        ["indices:data/write/delete/byquery"],
    ),
    "GET (?P<on>/.+)/_mapping": ([], ["indices:admin/mappings/get"]),
    "PUT (?P<on>/.+)/_mapping": ([], ["indices:admin/mapping/put"]),
    "PUT (?P<on>/.+)/_settings": ([], ["indices:admin/settings/update"]),
    "PUT (?P<on>/.+)/_alias/[^/]+": ([], ["indices:admin/aliases"]),
    "PUT (?P<on>/[^/]+)": ([], ["indices:admin/create"]),
}


def forbidden(role, requests, prefix):
    role = YAML(typ="safe").load(ROLES)[role]
    (indices,) = role["index_permissions"]

    def lacking(needed, granted):
        return {name for name in needed if not any(fnmatchcase(name, glob) for glob in granted)}

    lacks = set()
    for line in {f"{request.method} {unquote(request.path.partition('?')[0])}" for request in requests}:
        known = [(found, actions) for form, actions in ACTIONS.items() if (found := re.fullmatch(form, line))]
        assert known, f"which permission does {line} need?"
        found, (on_cluster, on_indices) = known[0]
        named = (found.groupdict().get("on") or "")[1:].replace(prefix, "spanjudge")
        lacks |= lacking(on_cluster, role["cluster_permissions"]) | lacking(
            on_indices, indices["allowed_actions"]
        )
        lacks |= lacking(filter(None, named.split(",")), indices["index_patterns"])
    return lacks


def test_the_roles_allow_every_request_that_their_commands_make(
    cli, opensearch, opensearch_url, request, monkeypatch
):
    def dashboards(sent):
        return Response({"success": True, "successCount": sent.body.count(b'"migrationVersion"')})

    restore(SAMPLES / "format-1", opensearch_url, request)
    monkeypatch.setattr(point_in_time, "PAGE", 1)
    (cli.folder / "checks.yaml").write_text(json.dumps({"evaluators": ["loops"]}))
    with store_proxy(opensearch_url) as proxy, serving(dashboards) as site:
        monkeypatch.setenv("SPANJUDGE_STORE", proxy.url)
        with open_project() as project:
            stored(project, agent_trace())
        cli("reevaluate", "--evaluators", "checks.yaml", "--where", "agent:support")
        cli("runs", "delete", "--where", "agent:support")
        cli("dashboards", "install", "--url", site.url)
        assert forbidden("spanjudge_writer", proxy.requests, opensearch.prefix) == set()
        assert "indices:data/write/bulk" in forbidden("spanjudge_reader", proxy.requests, opensearch.prefix)
        proxy.requests.clear()
        for command in (["status"], ["runs", "list"], ["report", "--where", "*"]):
            cli(*command)
        assert forbidden("spanjudge_reader", proxy.requests, opensearch.prefix) == set()


def test_a_projects_roles_reach_that_project_and_no_other(cli, opensearch, opensearch_url, monkeypatch):
    with store_proxy(opensearch_url) as proxy:
        monkeypatch.setenv("SPANJUDGE_STORE", proxy.url)
        cli("projects", "create", "shop")
        assert forbidden("spanjudge_writer", proxy.requests, opensearch.prefix) == set()
        assert "spanjudge-documents" in forbidden("spanjudge_shop_writer", proxy.requests, opensearch.prefix)
        proxy.requests.clear()
        monkeypatch.setenv("SPANJUDGE_INDEX_PREFIX", f"{opensearch.prefix}.shop")
        cli("status")
        for role in ("spanjudge_writer", "spanjudge_shop_writer", "spanjudge_shop_reader"):
            assert forbidden(role, proxy.requests, opensearch.prefix) == set()
        assert "spanjudge.shop-runs" in forbidden("spanjudge_reader", proxy.requests, opensearch.prefix)


class InZone(LocalNode):
    def _configure(self, *arguments):
        super()._configure(*arguments)
        path = self._home / "config" / "opensearch.yml"
        path.write_text(json.dumps(json.loads(path.read_text()) | {"node.attr.zone": "a"}))


@pytest.mark.frameworks
@pytest.mark.timeout(600)
def test_a_cluster_that_balances_three_zones_gets_three_copies(tmp_path):
    """The setting holds for a whole cluster, so this has a node of its own."""
    node = InZone(Path(tempfile.mkdtemp(prefix="spanjudge-test-node-")))
    aware = "cluster.routing.allocation.awareness"
    zones = {f"{aware}.attributes": "zone", f"{aware}.force.zone.values": "a,b,c", f"{aware}.balance": True}
    try:
        url = node.start(install(DEFAULT_VERSION), port=0, memory_mb=512, short_lived=True)
        with httpx.Client(base_url=url, trust_env=False, timeout=120) as client:
            client.put("/_cluster/settings", json={"persistent": zones}).raise_for_status()
            for prefix, asked, copies in (
                ("auto", {}, ("0-2", "0")),
                ("fixed", {"replicas": 2}, ("false", "2")),
            ):
                settings = Settings(
                    store=url, index_prefix=prefix, opensearch=asked, collector={"spool": tmp_path}
                )
                with Project(settings) as project:
                    stored(project, agent_trace())
                    assert project.store.count_runs() == 1
                made = [
                    index["settings"]["index"]
                    for index in client.get(f"/*{prefix}*/_settings").json().values()
                ]
                assert {(index["auto_expand_replicas"], index["number_of_replicas"]) for index in made} == {
                    copies
                }
                assert "analysis" in client.get(f"/{prefix}-runs/_settings").text
    finally:
        node.stop()
        shutil.rmtree(node.folder, ignore_errors=True)
