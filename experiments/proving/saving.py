"""A proof's cases and checks as a suite, which CI runs with no store."""

from pathlib import Path
from typing import Any

from ...access import audit
from ...formats.case_writer import cases_text, yaml_text
from ...formats.yaml_edit import rewrite
from ...formats.yaml_file import YamlFile
from ...model.errors import BadInput
from ...model.wording import counted
from ...project.suite import load_suite
from ..borrowing import keep_borrowed
from .bench import Bench
from .checks import SAME_WORK


def check_saveable(bench: Bench) -> None:
    """Raises BadInput before anything is spent."""
    if not (path := bench.order.save):
        return
    if path.suffix.lower() not in (".yaml", ".yml") or not path.parent.is_dir():
        raise BadInput(f"{path}: a suite is saved as a .yaml file, in a folder that exists")
    if path.exists() and _name_in(path) != _name(bench):
        raise BadInput(f"{path} exists, and is no suite of this finding: name another file")
    if not bench.checks.entries:
        raise BadInput("no evaluator checks for this finding, so no suite can be saved")
    for folder in filter(None, (bench.checks.folder, bench.agents.folder if _own_agents(bench) else None)):
        if folder.resolve() != path.parent.resolve():
            raise BadInput(
                f"save the suite in {folder}, from where its agent and evaluators find their files"
            )


def save_suite(bench: Bench) -> str | None:
    if not (path := bench.order.save):
        return None
    cases = [keep_borrowed(case, bench.played) for case in bench.sample.cases]
    stubs = bench.suite.stubs if bench.suite else ()
    head = {
        "name": _name(bench),
        "agents": _own_agents(bench),
        "trials": bench.order.trials,
        "evaluators": [*(entry for entry in bench.checks.entries if entry != SAME_WORK), SAME_WORK],
        "stubs": [stub.model_dump(mode="json", exclude_defaults=True) for stub in stubs],
    }
    text = yaml_text({key: value for key, value in head.items() if value} | {"borrow": False})

    def check(written: Path) -> None:
        load_suite(written, bench.project.settings).check_cases()

    rewrite(path, lambda _: f"{text}cases:\n{cases_text(cases, 'yaml')}", check)
    audit.record(bench.project.store, "case.save", counted(len(cases), "case"))
    return str(path)


def _name(bench: Bench) -> str:
    return f"finding-{bench.record.id}"


def _name_in(path: Path) -> object:
    return data.get("name") if isinstance(data := YamlFile(path).data, dict) else None


def _own_agents(bench: Bench) -> dict[str, Any] | None:
    """An agent of the settings stays there, with whatever secrets it has."""
    name, suite = bench.order.agent, bench.suite
    return {name: bench.agents.entries[name]} if suite and suite.agents.file is suite.file else None
