"""No container engine is needed: the files go through their tools, and their commands run on loopback."""

import json
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest
from conda_programs import conda_program
from loopback import Response, serving
from processes import eventually
from rescoring import numbered_runs, shown
from ruamel.yaml import YAML
from traces import agent_trace

from spanjudge.collector.settings import Limits
from spanjudge.formats.otlp_writer import write_traces
from spanjudge.project.project import open_project

TOP = Path(__file__).parents[2]
DEPLOY = TOP / "deploy"
TOKENS = {f"SPANJUDGE{role}_TOKEN": f"dummy{role}" for role in ("", "_READ", "_ADMIN")}
PROGRAMS = {"docker-compose": "5", "kustomize": "5"}


def documents(text):
    return list(YAML(typ="safe").load_all(text))


def final_stage():
    """The last image's instructions, by name."""
    text = (DEPLOY / "Dockerfile").read_text().replace("\\\n", "").rpartition("\nFROM ")[2]
    return dict(line.split(" ", 1) for line in text.splitlines()[1:] if line and line[0] != "#")


def manifest(name):
    return documents((DEPLOY / "kubernetes" / f"{name}.yaml").read_text())[0]


def outside(value, folder):
    """With the container's mounts at their places on this machine."""
    return value.replace("/etc/spanjudge", str(DEPLOY / "settings")).replace("/data", str(folder), 1)


def environment(folder, container=None):
    image = dict(pair.split("=", 1) for pair in shlex.split(final_stage()["ENV"]))
    own = {item["name"]: item["value"] for item in (container or {}).get("env", ()) if "value" in item}
    return {name: outside(value, folder) for name, value in (image | own).items() if name != "PATH"}


def test_the_image_holds_the_whole_package_and_opens_no_port_without_a_token(cli):
    package = tomllib.loads((TOP / "pyproject.toml").read_text())
    sent = {
        line[1:] for line in (DEPLOY / "Dockerfile.dockerignore").read_text().split("\n") if line[:1] == "!"
    }
    assert sent >= {*package["tool"]["setuptools"]["package-dir"].values(), package["project"]["readme"]}
    extras = re.search(r"ARG EXTRAS=(.*)", (DEPLOY / "Dockerfile").read_text())[1].split(",")
    assert set(extras) <= package["project"]["optional-dependencies"].keys()
    stage = final_stage()
    assert json.loads(stage["ENTRYPOINT"]) == ["spanjudge"] and int(stage["USER"].split(":")[0]) > 0
    assert "SPANJUDGE_TOKEN" in cli.complaint(*json.loads(stage["CMD"]), env=environment(cli.folder))


@pytest.mark.frameworks
def test_the_collectors_command_passes_its_probes_and_takes_what_the_front_collector_sends(cli, opensearch):
    (container,) = manifest("collector")["spec"]["template"]["spec"]["containers"]
    assert container["args"] == json.loads(final_stage()["CMD"])
    flags = [flag.replace("0.0.0.0", "127.0.0.1") for flag in container["args"][1:]]
    server = cli.serve(*flags, env=environment(cli.folder, container) | TOKENS)
    for probe in ("startupProbe", "livenessProbe", "readinessProbe"):
        assert container[probe]["httpGet"]["port"] == "otlp-http"
        assert httpx.get(server.http + container[probe]["httpGet"]["path"], trust_env=False).is_success
    _, *check = json.loads(final_stage()["HEALTHCHECK"].partition("CMD ")[2])
    check = [part.replace("http://127.0.0.1:4318", server.http) for part in check]
    subprocess.run([sys.executable, *check], env={}, check=True)

    variables = {"SPANJUDGE_ENDPOINT": server.http, **TOKENS}
    text = (DEPLOY / "otel-collector.yaml").read_text()
    (front,) = documents(re.sub(r"\$\{env:(\w+)\}", lambda found: variables[found[1]], text))
    for pipeline in front["service"]["pipelines"].values():
        assert all(set(names) <= front[kind].keys() for kind, names in pipeline.items())
    (exporter,) = front["exporters"].values()
    batch, most = exporter["sending_queue"]["batch"], Limits().request_bytes
    assert batch["sizer"] == "bytes" and batch["max_size"] <= most and "batch" not in front["processors"]
    assert front["receivers"]["otlp"]["protocols"]["grpc"]["max_recv_msg_size_mib"] * 2**20 == most
    spans = write_traces(agent_trace())
    url = f"{exporter['endpoint']}/v1/traces"
    assert httpx.post(url, json=spans, trust_env=False).status_code == 401
    assert httpx.post(url, json=spans, headers=exporter["headers"], trust_env=False).is_success
    with open_project() as project:
        eventually(lambda: shown(project.store, "loops"))
    server.stop()


@pytest.mark.frameworks
def test_the_jobs_commands_score_every_run_once(cli, opensearch):
    def scored(job, **variables):
        (container,) = job["template"]["spec"]["containers"]
        arguments = [re.sub(r"\$\((\w+)\)", lambda found: variables[found[1]], a) for a in container["args"]]
        arguments = [outside(argument, cli.folder) for argument in arguments]
        return cli.json(*arguments, env=environment(cli.folder, container))["scored"]

    indexed = manifest("reevaluate")["spec"]
    with open_project() as project:
        numbered_runs(project.store, 40)
        assert sum(scored(indexed, SHARD=str(place)) for place in range(indexed["completions"])) == 40
        numbered_runs(project.store, 5, first=40)
    assert scored(manifest("nightly")["spec"]["jobTemplate"]["spec"]) == 5


@pytest.fixture(scope="module")
def tool(tmp_path_factory):
    """Runs a program from conda-forge."""
    home = tmp_path_factory.mktemp("home")

    def run(name, *arguments):
        command = [conda_program(name, PROGRAMS[name]), *arguments]
        return subprocess.run(command, env={"HOME": str(home)}, capture_output=True, text=True, check=False)

    return run


@pytest.mark.frameworks
def test_compose_needs_tokens_stays_on_loopback_and_installs_the_dashboards(tool, cli, opensearch):
    folder = shutil.copytree(DEPLOY, cli.folder / "deploy", ignore=shutil.ignore_patterns(".env"))
    config = ["docker-compose", "--file", folder / "compose.yaml", "config", "--format=json"]
    assert "set it in deploy/.env" in tool(*config).stderr
    (folder / ".env").write_text("".join(f"{name}={value}\n" for name, value in TOKENS.items()))
    done = tool(*config)
    assert not done.stderr
    services = json.loads(done.stdout)["services"]
    assert services["spanjudge"]["environment"].items() >= TOKENS.items()
    assert "ports" not in services["opensearch"]
    assert {port["host_ip"] for one in services.values() for port in one.get("ports", ())} == {"127.0.0.1"}

    def take_all(request):
        return Response({"success": True, "successCount": request.body.count(b'"references":')})

    with serving(take_all) as dashboards:
        command = services["install-dashboards"]["command"]
        command = [part.replace("http://dashboards:5601", dashboards.url) for part in command]
        assert cli.json(*command, "--wait=0")["installed"] > 4


@pytest.mark.frameworks
@pytest.mark.parametrize("version", ["1.31", "1.37"])
def test_the_manifests_fit_kubernetes_strict_schemas(tool, version):
    from kubernetes_validate import validate

    built = tool("kustomize", "build", DEPLOY)
    assert not built.stderr
    resources = [*documents(built.stdout), manifest("reevaluate")]
    kinds = {"ConfigMap", "StatefulSet", "Service", "PodDisruptionBudget", "CronJob", "Job"}
    assert {resource["kind"] for resource in resources} == kinds
    for resource in resources:
        validate(resource, version, strict=True)
