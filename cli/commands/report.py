"""`spanjudge report`, `compare` and `history`."""

from typing import Annotated

import typer

from ..gate_options import (
    AllowOption,
    BaselineOption,
    FailUnderOption,
    JunitOption,
    MarkdownOption,
    MaxRiseOption,
    RegressionOption,
    SaveBaselineOption,
)
from ..options import ConfigOption, JsonOption, StoreOption, WhereOption
from ..output import print_json


def report(
    experiment: Annotated[
        str | None, typer.Argument(metavar="[EXPERIMENT]", help="A name, a launch's id, or EXPERIMENT/AGENT.")
    ] = None,
    where: WhereOption = None,
    fail_under: FailUnderOption = None,
    baseline: BaselineOption = None,
    fail_on_regression: RegressionOption = False,
    max_rise: MaxRiseOption = None,
    allow: AllowOption = None,
    save_baseline: SaveBaselineOption = None,
    junit: JunitOption = None,
    markdown: MarkdownOption = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Pass rates with intervals, reliability, latency and cost, of an experiment or of --where's runs."""
    from ...analysis.experiments.gates import baseline_for
    from ...analysis.experiments.results import load_results
    from ...analysis.tables.experiments import report_blocks
    from ...model.errors import BadInput
    from ...project.launches import latest_names
    from ...project.project import open_project
    from ..concluding import Conclusion, gate_from_flags
    from ..report_tables import show

    with open_project(store, config) as project:
        if experiment is None and not where:
            names = ", ".join(latest_names(project.store)[:10])
            raise BadInput(
                "name an experiment, or choose runs with --where" + (names and f"; the latest: {names}")
            )
        results = load_results(project, experiment, where=where)
        earlier = None if baseline is None else baseline_for(project, baseline, results)
        gate = gate_from_flags(fail_under, earlier, allow, fail_on_regression, max_rise)
        conclusion = Conclusion(as_json, gate, junit, markdown, save_baseline)
        conclusion.draw(results, lambda figures: show(report_blocks(figures)))


def history(
    experiment: Annotated[str, typer.Argument(metavar="EXPERIMENT", help="A name, or EXPERIMENT/AGENT.")],
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """An experiment's pass rate, cost and latency across its launches, and since when each case fails."""
    from ...analysis.experiments import history as launches
    from ...analysis.tables.experiments import history_blocks
    from ...project.project import open_project
    from ..report_tables import show

    with open_project(store, config) as project:
        found = launches.history(project, experiment)
    if as_json:
        print_json(found.model_dump(mode="json"))
    else:
        show(history_blocks(found))


def compare(
    baseline: Annotated[str | None, typer.Argument(metavar="[A]", help="The baseline.")] = None,
    candidate: Annotated[
        str | None,
        typer.Argument(metavar="[B]", help="The candidate, which is found better or worse than A."),
    ] = None,
    baseline_where: Annotated[
        str | None, typer.Option(metavar="QUERY", help="In place of A: production runs, such as version:1.")
    ] = None,
    candidate_where: Annotated[
        str | None,
        typer.Option(metavar="QUERY", help="In place of B: the runs to compare, such as version:2."),
    ] = None,
    as_json: JsonOption = False,
    store: StoreOption = None,
    config: ConfigOption = None,
) -> None:
    """Compare B with A, case by case. Each is an experiment, EXPERIMENT/AGENT or an exported file.

    With A alone, its latest launch is compared with the one before. With --baseline-where and
    --candidate-where, two sets of production runs are compared, unpaired, with what changed between them.
    """
    from ...analysis.experiments import comparison
    from ...analysis.stats import unpaired
    from ...analysis.tables.experiments import comparison_blocks
    from ...analysis.tables.stats import unpaired_blocks
    from ...model.errors import BadInput
    from ...project.project import open_project
    from ..report_tables import show

    if baseline is None and baseline_where is not None and candidate_where is not None:
        with open_project(store, config) as project:
            runs = unpaired.compare_runs(project, baseline_where, candidate_where)
        if as_json:
            print_json(runs.model_dump(mode="json"))
        else:
            show(unpaired_blocks(runs))
        return
    if baseline is None or baseline_where is not None or candidate_where is not None:
        raise BadInput(
            "name experiments as A and B, or else give both --baseline-where and --candidate-where"
        )
    with open_project(store, config) as project:
        comparisons = comparison.compare(project, baseline, candidate)
    for place, found in enumerate(comparisons):
        if as_json:
            print_json(found.model_dump(mode="json"))
        else:
            show(comparison_blocks(found), continuing=place > 0)


def register(app: typer.Typer) -> None:
    app.command()(report)
    app.command()(compare)
    app.command()(history)
