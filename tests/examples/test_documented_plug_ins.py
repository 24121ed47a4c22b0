"""The manual's plug-ins, run as they are printed."""

import re
import subprocess
import sys
import tomllib
from pathlib import Path

from building import span

from spanjudge.enrich.observation import Observation
from spanjudge.workflows import compile_source

DOCS = Path(__file__).parents[2] / "docs"


def printed(page, heading, language="python"):
    section = (DOCS / page).read_text("utf-8").split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return re.findall(rf"^```{language}\n(.*?)^```", section, re.DOTALL | re.MULTILINE)


def as_module(source, package, file):
    names = {"__name__": f"{package}.example", "__package__": package, "__file__": str(file)}
    exec(source, names)
    return names


def output_of(script):
    return subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout


def test_an_installed_connector_and_evaluator_serve_a_suite(cli, monkeypatch):
    sections = [("connectors.md", "Adding a connector"), ("evaluators.md", "Your own type")]
    record = cli.folder / "site" / "my_package-1.dist-info"
    record.mkdir(parents=True)
    (record.parent / "my_package.py").write_text("".join(printed(*section)[0] for section in sections))
    (record / "METADATA").write_text("Name: my-package\nVersion: 1\n")
    groups = tomllib.loads("".join(printed(*section, "toml")[0] for section in sections))
    (record / "entry_points.txt").write_text(
        "".join(
            f"[{group}]\n{name} = {target}\n"
            for group, entries in groups["project"]["entry-points"].items()
            for name, target in entries.items()
        )
    )
    monkeypatch.setenv("PYTHONPATH", str(record.parent))
    (cli.folder / "suite.yaml").write_text(
        "{name: plugged, agents: {parrot: {type: echo, prefix: 'Well, '}},"
        " cases: [{id: a, input: hello there}], evaluators: [{type: words, most: 2}]}"
    )
    cli("run", "suite.yaml")
    (run,) = cli.lines("runs", "list")
    assert (run["output"], run["scores"]["words"]["status"]) == ("Well, hello there", "fail")


def test_a_connector_runs_without_being_installed():
    assert output_of("".join(printed("connectors.md", "Adding a connector"))) == "You said: Hello\n"


def test_the_dialect_makes_a_tool_call_of_a_span(tmp_path):
    (source,) = printed("enrichment.md", "Adding a dialect")
    dialect = as_module(source, "spanjudge.enrich.dialects", tmp_path / "acme.py")["DIALECT"]
    seen = Observation(span(attributes=dict.fromkeys(dialect.marks, "look")), [])
    dialect.read(seen)
    assert (seen.kind, seen.tool_name) == ("tool", "look")


def test_the_target_compiles_the_manuals_workflow(tmp_path):
    (source,) = printed("workflows.md", "Adding a target")
    target = as_module(source, "spanjudge.workflows.roll_call", tmp_path / "adapter.py")["RollCall"]
    target.template_folder.mkdir()
    (target.template_folder / target.main_template).write_text("print({{ AGENTS }})\n")
    ir = compile_source(printed("workflows.md", "The language", "")[0]).checked_ir()
    assert output_of(target(ir).generate()) == "['Author', 'Editor']\n"
