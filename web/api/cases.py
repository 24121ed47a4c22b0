"""The cases that a quick run can pick from, and saving a run as one."""

import re
from pathlib import Path
from textwrap import indent
from typing import Literal

from fastapi import APIRouter, Depends
from pydantic import BaseModel, ConfigDict, Field

from ...analysis.shown import preview
from ...experiments.cases_from_runs import Expectation, case_from_run
from ...formats import yaml_edit
from ...formats.case_files import read_cases
from ...formats.case_writer import cases_text
from ...formats.yaml_file import YamlFile
from ...model.case import Case, case_prompts, is_playable
from ...model.errors import BadInput
from ...model.run import Run
from ...model.values import Text
from ...project.suite import load_suite
from ...store.conditions import AllOf, Exists
from ...store.fields import RUN_FIELDS
from ..access import Refused
from ..site import Site
from ..suite_files import settings_folder
from .parameters import ThisRun, ThisSite, admin_only

router = APIRouter(tags=["cases"])

CaseSource = Literal["suite", "saved", "run"]

_RECENT_RUNS = 200
_EMPTY_LIST = re.compile(r"(?m)^(cases:)? *\[\s*\]")


class CaseChoice(BaseModel):
    source: CaseSource
    key: str = Field(description="The case's id or, for the source `run`, that run's.")
    id: str
    prompts: list[str | None] = Field(description="Each is cut to one short line.")
    expects: list[str]


class CaseRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: Text | None = None
    expect: list[Expectation] = Field([], description="What of the run's own doing to expect again.")
    expected_contains: list[Text] = []
    expected_outcomes: list[Text] = []


class CaseText(BaseModel):
    id: str
    yaml: str
    file: str


@router.get("/cases", dependencies=[Depends(admin_only)])
def list_cases(site: ThisSite, run: str | None = None) -> list[CaseChoice]:
    """The suite's cases, the saved ones, and those of recent experiments or of `run`. Admin only."""
    store = site.project.store
    found = [_choice("suite", case.id, case) for case in suite_cases(site)]
    found += [_choice("saved", case.id, case) for case in saved_cases(site)]
    if run:
        asked = store.get_run(run)
        return [*found, _choice("run", asked.id, case_from_run(site.project, asked))]
    listed = {choice.id for choice in found}
    with_case = AllOf((Exists(RUN_FIELDS["experiment"]), Exists(RUN_FIELDS["case_id"])))
    for recent in store.find_runs(with_case, limit=_RECENT_RUNS):
        if (case := recent.case) and case.id not in listed and is_playable(case) and not runs_code(case):
            listed.add(case.id)
            found.append(_choice("run", recent.id, case))
    return found


@router.post("/runs/{run_id}/case-preview")
def preview_case(site: ThisSite, opened: ThisRun, request: CaseRequest) -> CaseText:
    """The run as a case, with its conversation's earlier turns as history. Nothing is written."""
    return _case_text(site, _case(site, opened.run, request))


@router.post("/runs/{run_id}/case", dependencies=[Depends(admin_only)], status_code=201)
def save_case(site: ThisSite, opened: ThisRun, request: CaseRequest) -> CaseText:
    """Adds that case to the file that `web.cases` names. Admin only."""
    case, path = _case(site, opened.run, request), _cases_file(site)
    written = _case_text(site, case)

    def append(text: str) -> str:
        if not saved:
            text = _EMPTY_LIST.sub(r"\1", text)
        margin = re.search(r"(?m)^ *(?=-\s)", text)
        return text + indent(written.yaml, margin[0] if margin else "")

    def check(new: Path) -> None:
        try:
            if read_cases(new)[-1].id == case.id:
                return
        except BadInput:
            pass
        raise Refused(409, f"{path} does not end with its list of cases, one `-` to each: add this by hand")

    with site.editing:
        saved = saved_cases(site)
        if any(other.id == case.id for other in saved):
            raise Refused(409, f"{path} has a case {case.id!r} already; give this one another id")
        yaml_edit.rewrite(path, append, check)
    return written


def suite_cases(site: Site) -> list[Case]:
    return load_suite(site.suite, site.project.settings).cases if site.suite else []


def saved_cases(site: Site) -> list[Case]:
    path = _cases_file(site)
    data = YamlFile(path).data if path.exists() else None
    return read_cases(path) if data and data not in ({"cases": []}, {"cases": None}) else []


def runs_code(case: Case) -> bool:
    """Whoever may send evidence could have written a run's case, so such a one is never played from there."""
    return bool(case.workspace or (case.user and case.user.function))


def _cases_file(site: Site) -> Path:
    return settings_folder(site) / Path(site.project.settings.web.cases).expanduser()


def _choice(source: CaseSource, key: str, case: Case) -> CaseChoice:
    expects = [
        *([f"the answer {preview(case.expected_output)!r}"] if case.expected_output is not None else []),
        *(f"{text!r} in the answer" for text in case.expected_contains or ()),
        *(f"a call of {tool.name}" for tool in case.expected_tools or ()),
        *(case.expected_outcomes or ()),
    ]
    prompts = list(map(preview, case_prompts(case)))
    if case.user:
        prompts.append(preview(f"(a simulated user goes on: {case.user.goal or case.user.function})"))
    return CaseChoice(source=source, key=key, id=case.id, prompts=prompts, expects=expects)


def _case(site: Site, run: Run, request: CaseRequest) -> Case:
    case = case_from_run(site.project, run, expect=request.expect)
    case.id = (request.id or "").strip() or case.id
    case.expected_contains = request.expected_contains or case.expected_contains
    case.expected_outcomes = request.expected_outcomes or case.expected_outcomes
    return case


def _case_text(site: Site, case: Case) -> CaseText:
    return CaseText(id=case.id, yaml=cases_text([case], "yaml"), file=str(_cases_file(site)))
