"""The cases that a quick run can pick from, and saving a run as one."""

from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from ...access import audit
from ...analysis.views.shown import preview
from ...experiments.cases_from_runs import Expectation, case_from_run
from ...formats.case_writer import append_cases, cases_text, saved_cases
from ...model.case import Case, case_summary, is_playable, stated_values
from ...model.errors import BadInput
from ...model.run import Run
from ...model.values import Text
from ...project.suite import load_suite
from ...store.conditions import AllOf, Exists
from ...store.fields import RUN_FIELDS
from ..access import Refused
from ..retests import expects_something, went_wrong
from ..rules import needs
from ..site import Site
from ..suite_files import settings_folder
from .parameters import ThisGrant, ThisRun, ThisSite

router = APIRouter(tags=["cases"], dependencies=[needs("viewer")])

CaseSource = Literal["suite", "saved", "run"]

_RECENT_RUNS = 200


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
    record_tools: bool = Field(False, description="Answer the agent's calls with this run's results.")


class CaseText(BaseModel):
    id: str
    yaml: str
    file: str
    cautions: SkipJsonSchema[list[str]] = []


@router.get("/cases", dependencies=[needs("editor")])
def list_cases(site: ThisSite, run: str | None = None) -> list[CaseChoice]:
    """The suite's cases, the saved ones, and those of recent experiments or of `run`."""
    store = site.project.store
    found = [_choice("suite", case.id, case) for case in suite_cases(site)]
    found += [_choice("saved", case.id, case) for case in saved_cases(cases_file(site))]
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
    return _case_text(site, opened.run, request, _case(site, opened.run, request))


@router.post("/runs/{run_id}/case", dependencies=[needs("editor")], status_code=201)
def save_case(site: ThisSite, grant: ThisGrant, opened: ThisRun, request: CaseRequest) -> CaseText:
    """Adds that case to the file that `web.cases` names."""
    case, path = _case(site, opened.run, request), cases_file(site)
    if runs_code(case) and not grant.caller.is_operator:
        raise Refused(403, "this case has a workspace or a user's function, so only the operator may save it")
    with site.editing:
        if any(other.id == case.id for other in saved_cases(path)):
            raise Refused(409, f"{path} has a case {case.id!r} already; give this one another id")
        try:
            append_cases(path, [case], keep_repeats=True)
        except BadInput as error:
            raise Refused(409, str(error)) from None
    audit.record(site.project.store, "case.save", f"run {opened.run.id}")
    return _case_text(site, opened.run, request, case)


def suite_cases(site: Site) -> list[Case]:
    return load_suite(site.suite, site.project.settings).cases if site.suite else []


def runs_code(case: Case) -> bool:
    """Whoever may send evidence could have written a run's case, so such a one is never played from there."""
    return bool(case.workspace or (case.user and case.user.function))


def cases_file(site: Site) -> Path:
    return settings_folder(site) / Path(site.project.settings.web.cases).expanduser()


def _choice(source: CaseSource, key: str, case: Case) -> CaseChoice:
    def stated(name: str) -> list[Any]:
        return [one for values in stated_values(case, name) for one in values]

    expects = [
        *(f"the answer {preview(text)!r}" for text in stated_values(case, "expected_output")),
        *(f"{text!r} in the answer" for text in stated("expected_contains")),
        *(f"a call of {tool.name}" for tool in stated("expected_tools")),
        *("no tool call" for tools in stated_values(case, "expected_tools") if not tools),
        *("the listed documents" for _ in stated_values(case, "expected_documents")),
        *stated("expected_outcomes"),
    ]
    prompts = list(map(preview, case_summary(case)))
    return CaseChoice(source=source, key=key, id=case.id, prompts=prompts, expects=expects)


def _case(site: Site, run: Run, request: CaseRequest) -> Case:
    case = case_from_run(site.project, run, expect=request.expect, record_tools=request.record_tools)
    case.id = (request.id or "").strip() or case.id
    case.expected_contains = request.expected_contains or case.expected_contains
    case.expected_outcomes = request.expected_outcomes or case.expected_outcomes
    return case


def _case_text(site: Site, run: Run, request: CaseRequest, case: Case) -> CaseText:
    cautions = [f"The case lacks {lack}." for lack in case.origin[-1].lacks]
    if went_wrong(run) and request.expect:
        cautions.insert(
            0, "This run went wrong. A case that expects the same may pass while the fault is there."
        )
    elif not expects_something(case):
        cautions.insert(0, "The case expects nothing yet. Add what should have happened.")
    if request.expected_outcomes and not site.current_settings().judge:
        cautions.append(
            "Outcomes are checked only where a `judge` names a model, and the settings have none."
        )
    return CaseText(
        id=case.id, yaml=cases_text([case], "yaml"), file=str(cases_file(site)), cautions=cautions
    )
