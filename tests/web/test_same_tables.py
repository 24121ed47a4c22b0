"""The terminal, Markdown, notebooks and pages show one report alike."""

import re
from html import unescape

from playwright.sync_api import expect
from sites import trial, visit
from traces import put_runs

from spanjudge.analysis.experiments.gates import Gate
from spanjudge.analysis.experiments.report import report_on
from spanjudge.analysis.experiments.results import load_results
from spanjudge.analysis.tables.experiments import comparison_blocks, report_blocks
from spanjudge.analysis.tables.markdown import markdown
from spanjudge.cli.report_tables import show
from spanjudge.jobs import api as _  # noqa: F401  It gives results their display in notebooks.

NAME = "<b>[red]x*"


def test_all_four_show_the_same_cells_with_crashes_apart(api, project, page, capsys):
    passed, failed = (
        {"scores": {NAME: {"status": status, "kind": "check", "evaluator": "contains"}}}
        for status in ("pass", "fail")
    )
    endings = {"p": passed, "f": failed, "c": failed | {"status": "error"}}
    put_runs(
        project.store,
        *(
            trial(agent, f"c{place}", True, **endings[letter])
            for agent, letters in (("v1", "pppp"), ("v2", "pfcc"))
            for place, letter in enumerate(letters)
        ),
    )
    results = load_results(project, "shop/v2")
    report, gate = report_on(results), Gate(baseline=load_results(project, "shop/v1")).check(results)
    (comparison,) = gate.comparisons

    show([*report_blocks(report), *comparison_blocks(comparison)])
    terminal = [re.split("  +", line) for line in capsys.readouterr().out.splitlines()]
    written = markdown(results, report, gate)
    in_markdown = [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in written.splitlines()]
    html = report._repr_html_() + comparison._repr_html_()
    notebook = [[*map(unescape, re.findall(">([^<]*)</t[dh]>", row))] for row in html.split("<tr>")]
    assert NAME not in html and f"`{NAME}`" in written

    header = ["agent", "score", "pass", "fail", "error", "skipped", "crashed", "pass rate", "95% interval"]
    scores = terminal[terminal.index(header) + 1]
    (changes,) = [row for row in terminal if row[0] == NAME]
    assert scores[:8] == ["v2", NAME, "1", "1", "0", "0", "2", "25.0%"]
    assert changes[:4] == [NAME, "4", "100.0% 4/0/0/0/0", "25.0% 1/1/0/0/2"]
    for rows in (in_markdown, notebook):
        assert header in rows and scores in rows and changes in rows

    visit(page, api, "/experiments/shop")
    card = page.get_by_role("region", name="v2").locator(".score-rate")
    expect(card).to_have_text(f"{NAME}25.0%{scores[8]}1 pass · 1 fail · 0 error · 0 skipped · 2 crashed")
    visit(page, api, "/compare?baseline=shop/v1&candidate=shop/v2")
    cells = page.locator(".differences :is(td.name, .rate > .row, .badge)")
    expect(cells).to_have_count(5)
    assert [" ".join(text.split()) for text in cells.all_inner_texts()] == [NAME, *changes[2:]]
    expect(page.locator(".differences .interval")).to_have_count(3)
