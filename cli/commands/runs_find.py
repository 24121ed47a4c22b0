"""`spanjudge runs find`, and `spanjudge questions` for those that are kept."""

from typing import TYPE_CHECKING, Annotated

import typer

from ..groups import group
from ..options import ConfigOption, JsonOption, StoreOption, WhereOption
from ..output import note, one_line, print_json

if TYPE_CHECKING:
    from ...findings.questions.reader import Hit


def find(
    question: Annotated[
        str | None, typer.Argument(metavar="QUESTION", help="What to look for, in your own words.")
    ] = None,
    like: Annotated[
        str | None, typer.Option(metavar="ID", help="Give the runs most like this one, with no judge.")
    ] = None,
    where: WhereOption = None,
    limit: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Read at most N runs. With --like, give N: 20.")
    ] = None,
    max_cost: Annotated[
        float | None, typer.Option(metavar="USD", min=0, help="Stop before spending more. Default: 0.50.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what it would read and cost.")] = False,
    keep: Annotated[
        bool, typer.Option("--keep", help="Have `serve` ask it of new runs too, within that budget each day.")
    ] = False,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Have the judge's model read runs for the answer to a question, or find runs like a given one."""
    from ...findings.questions.search import Searcher
    from ...findings.questions.similar import similar_runs
    from ...model.errors import BadInput
    from ...project.project import open_project
    from ..run_table import SHORT_ID
    from ..running import until_interrupted

    def show(hit: "Hit") -> None:
        if as_json:
            print_json(hit.model_dump(), flush=True)
        else:
            step = "" if hit.step is None else f"step {hit.step}  "
            print(
                f"{hit.id[:SHORT_ID]}  {step}“{one_line(hit.quote)}”\n    {one_line(hit.reason)}", flush=True
            )

    if (question is None) == (like is None):
        raise BadInput("give either a question or --like ID")
    if like is not None and (dry_run or keep or max_cost is not None):
        raise BadInput("--like asks no judge, so it takes no --dry-run, --keep or --max-cost")
    with open_project(store, config) as project:
        if like is not None:
            for hit in (hits := similar_runs(project, like, where, limit or 20)):
                show(hit)
            if not hits:
                note("No matching run is like it.")
            return
        searcher = Searcher(
            project, question or "", where, limit=limit, max_cost_usd=max_cost, dry_run=dry_run, keep=keep
        )
        search = until_interrupted(searcher.run(show))
    if dry_run and as_json:
        print_json(search.model_dump(mode="json", include={"matched", "read", "usage", "is_out_of_money"}))
    else:
        (print if dry_run else note)(one_line(search.summary))
    if search.kept_as:
        note(f"Kept as {search.kept_as}: `serve` asks it of new runs, and its hits are a finding.")


def list_(as_json: JsonOption = False, store: StoreOption = None, config: ConfigOption = None) -> None:
    """List the questions that are kept."""
    from ...findings.questions.kept import kept_questions
    from ...project.project import open_project

    with open_project(store, config) as project:
        questions = kept_questions(project.store)
    for kept in questions:
        if as_json:
            print_json(kept.model_dump(exclude={"since_ns"}))
        else:
            print(f"{kept.id}  {one_line(kept.question)}  (finding {kept.finding})")
    if not questions and not as_json:
        note('None is kept. `spanjudge runs find "QUESTION" --keep` keeps one.')


def drop(
    question_id: Annotated[str, typer.Argument(metavar="ID", help="A kept question's id, or its start.")],
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Stop asking a kept question, and remove its finding."""
    from ...findings.questions.kept import drop_question
    from ...project.project import open_project

    with open_project(store, config) as project:
        kept = drop_question(project, question_id)
    if as_json:
        print_json({"id": kept.id})
    else:
        print(f"Question {kept.id} is dropped: {one_line(kept.question)}")


def register(app: typer.Typer) -> None:
    group(app, "runs").command()(find)
    questions = group(app, "questions", "Questions that `serve` asks of each new run.")
    questions.command("list")(list_)
    questions.command()(drop)
