"""Finding, reading and labelling runs in a real browser."""

import base64
import json
import random
import re
import struct
import zlib
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect
from sites import called, drawn, fits, follow, press, visit
from team_run import team_run
from traces import SECOND, agent_trace, put_runs, span, stored
from troubles import ago

from spanjudge.formats.case_files import read_cases
from spanjudge.model.run import labels_of
from spanjudge.scoring.labels import label_run


def label_of(api, run):
    label = api.store.get_run(run.id).scores.get("human")
    return label and (label.status, label.explanation)


def test_keys_typed_while_the_next_run_loads_all_reach_it(serve, page):
    api = serve()
    first, second = put_runs(api.store, {"started_at": ago(1)}, {"started_at": ago(2)})
    visit(page, api, "/runs")
    page.locator("tbody a").first.click()
    expect(page.get_by_role("group", name="Your label")).to_be_visible()
    held = []
    page.route(f"**/{second.id}/summary", lambda route: held.append(route), times=1)

    with page.expect_request(f"**/{second.id}/summary"):
        page.keyboard.type("]fnbad replx")
    for key in ("Backspace", "y", "Enter"):
        page.keyboard.press(key)
    held[0].continue_()

    expect(page.get_by_role("article", name="human")).to_contain_text("bad reply")
    assert (label_of(api, first), label_of(api, second)) == (None, ("fail", "bad reply"))


def test_a_note_is_kept_a_label_is_removed_and_the_list_goes_on_past_its_page(serve, page):
    api = serve()
    *_, last_listed, beyond = put_runs(api.store, *({"started_at": ago(n)} for n in range(51)))
    visit(page, api, "/runs")
    page.locator("tbody a").last.click()
    note = page.get_by_label("Note")

    note.fill("Too curt")
    note.press("Shift+Enter")
    page.keyboard.type("and wrong\n")
    expect(page.get_by_text("The note is saved only with a label")).to_be_visible()
    page.keyboard.press("]")
    expect(page).to_have_url(f"{api.url}/runs/{beyond.id}")
    drawn(page)
    page.keyboard.type("]f")
    expect(page.get_by_text("That was the last run of the list")).to_be_visible()
    expect(page.get_by_role("heading", name="Runs")).to_be_visible()
    page.locator("tbody a").last.click()
    page.keyboard.press("p")
    expect(page.get_by_role("article", name="human")).to_be_visible()
    assert label_of(api, last_listed) == ("pass", "Too curt\nand wrong") and not label_of(api, beyond)

    page.keyboard.press("x")
    expect(page.get_by_text("Nothing has judged this run")).to_be_visible()
    assert label_of(api, last_listed) is None
    api.store.delete_traces([last_listed.id])
    expect(page.get_by_text("This run has been deleted")).to_be_visible()


def test_labels_have_authors_categories_and_scales(serve, page):
    api = serve(
        "scores: {stars: {scale: [1, 5]}, mark: {scale: [0, 100]}, "
        "fault: {categories: {none: pass, rude: fail}}}"
    )
    (run,) = put_runs(api.store, {"input": "Hi"})
    label_run(api.project, run.id, False, by="Ada", note="Curt")
    visit(page, api, f"/runs/{run.id}")
    press(page, "Give your name")
    page.get_by_label("Your name", exact=True).fill("Bo")
    page.keyboard.type("\np")
    expect(page.get_by_role("article", name="human")).to_contain_text("passBofailAdaCurt")

    for name, keys, shown in (
        ("stars", "4", "pass.*4"),
        ("fault", "2", "fail.*rude"),
        ("mark", "v12.5\n", "fail.*12.5"),
    ):
        page.get_by_title("Label", exact=True).select_option(name)
        page.keyboard.type(keys)
        expect(page.get_by_role("article", name=name)).to_contain_text(re.compile(shown))
    page.keyboard.type("v120\n")
    expect(page.get_by_text("120 is not on the scale from 0 to 100")).to_be_visible()
    assert [label.details["by"] for label in labels_of(api.store.get_run(run.id), "stars")] == ["Bo"]


def test_chips_and_dates_narrow_the_whole_query_as_it_is_typed(serve, page):
    api = serve()
    failed = {"steps": called("pay", failed=True)}
    late_on_the_23rd = {"started_at": datetime(2025, 12, 24, 3, tzinfo=UTC)}  # In the browser's time zone.
    put_runs(
        api.store,
        {"agent": "a"},
        {"agent": "a", **failed},
        {"agent": "b", **failed, **late_on_the_23rd},
        failed,
    )
    visit(page, api, "/runs")
    query, rows, period = (
        page.get_by_role("searchbox"),
        page.locator("tbody tr"),
        page.get_by_label("Time range").first,
    )

    query.fill("(agent:a) OR (agent:b)")
    press(page, "Failed tools")
    expect(query).to_have_value("((agent:a) OR (agent:b)) AND failed_tools:*")
    expect(rows).to_have_count(2)
    query.fill('agent:a OR "this AND that"')
    period.focus()
    period.select_option("Last hour")
    expect(page).to_have_url(re.compile(r"where=agent%3Aa\+OR.*since=now-1h"))
    drawn(page)
    expect(period).to_be_focused()

    query.fill("")
    period.select_option("Choose dates…")
    page.get_by_label("From", exact=True).fill("2025-12-24")
    page.get_by_label("To", exact=True).fill("2025-12-23")
    press(page, "Apply")
    expect(page.get_by_role("alert")).to_have_text("From is after To.")
    page.get_by_label("From", exact=True).fill("2025-12-23")
    press(page, "Apply")
    expect(rows.locator(".agent")).to_have_text(["b"])
    expect(period.locator("option:checked")).to_have_text("23 Dec 2025")
    visit(page, api, "/runs?since=2025-12-24&until=2025-12-24")
    expect(period.locator("option:checked")).to_have_text("24 Dec 2025 UTC")


@pytest.mark.parametrize("before", ["[]  # Mine\n", "# Mine\ncases: []\n"])
def test_a_case_is_saved_after_a_restart_without_filling_the_form_again(serve, page, tmp_path, before):
    api = serve()
    (tmp_path / "cases.yaml").write_text(before)
    (run,) = put_runs(api.store, {"input": "Hi"})
    visit(page, api, f"/runs/{run.id}")
    page.evaluate("localStorage.token = 'of-an-earlier-start'")

    press(page, "Save as case")
    page.get_by_label("Case id").fill("greeting")
    page.keyboard.press("Enter")
    page.get_by_label("Token").fill(api.link)
    page.keyboard.press("Enter")

    expect(page.get_by_text("Saved the case to cases.yaml")).to_be_visible()
    assert [case.id for case in read_cases(tmp_path / "cases.yaml")] == ["greeting"]
    assert "# Mine" in (tmp_path / "cases.yaml").read_text()
    page.goto(f"{api.url}/agents#token=of-an-earlier-start")
    expect(page.get_by_role("button", name="Admin")).to_be_visible()


def test_only_citations_are_links_and_the_header_says_whose_run_it_is(serve, page):
    api = serve()
    rating = {
        "criterion": "Polite",
        "rating": "met",
        "reason": "In step 1 it says 'step 0 is done', and it's step 2.",
        "evidence": [{"step": 1, "quote": "found", "verified": True}],
    }
    scores = {
        "contains": {
            "status": "error",
            "citations": [{"step": 2}],
            "explanation": 'the answer (step 2) is "do step 1 \\"and\\" step 0"',
        },
        "judge": {"status": "pass", "explanation": "1 of 1 met", "details": {"ratings": [rating]}},
    }
    own = {"version": "1.4", "user_id": "ada", "conversation_id": "chat-7", "scores": scores}
    (run,) = put_runs(api.store, {"steps": [*called("look"), {"type": "response", "content": "Done"}], **own})
    visit(page, api, f"/runs/{run.id}")

    expect(page.get_by_role("article", name="contains").get_by_role("link")).to_have_text(["step 2"])
    expect(page.get_by_role("article", name="judge").get_by_role("link")).to_have_text(["step 1", "step 1"])
    expect(page.locator(".page-head .badge")).to_have_text("an evaluator failed")
    expect(page.locator(".run-facts")).to_contain_text("Version1.4Userada")
    follow(page, "chat-7")
    expect(page.get_by_role("heading", name="chat-7")).to_be_visible()


def test_markdown_is_rendered_and_nothing_in_it_loads_or_runs(serve, page):
    api, asked = serve(), []
    text = (
        f"# Plan\n\n**Bold** `code` <img src={api.url}/html> ![chart]({api.url}/image) "
        f"[site]({api.url}/link) [script](javascript:alert(1)) [ours](/agents)\n\n"
        "3. third\n\n| a | b |\n|---|---|\n| 1 | 2 |\n\n"
        "```\n<b>x</b>\n```\n\n" + "word " * 500 + "*end*"
    )
    steps = [
        {"type": "response", "content": text},
        {"type": "assistant", "content": "*" * 900 + "a" + "*" * 900},
    ]
    (run,) = put_runs(api.store, {"steps": steps})
    page.route(re.compile("/(html|image|link)$"), lambda route: asked.append(route))
    visit(page, api, f"/runs/{run.id}")
    answer = page.get_by_role("article", name="Step 0")

    expect(answer.locator(".markdown :is(strong, code, td, pre)")).to_have_text(
        ["Bold", "code", "1", "2", "<b>x</b>"]
    )
    expect(answer.get_by_role("link")).to_have_text(["[picture: chart]", "site"])
    expect(answer.locator("ol")).to_have_attribute("start", "3")
    answer.get_by_role("button", name="Show more").click()
    expect(answer.locator("em")).to_have_text("end")
    press(page, "Raw")
    assert answer.locator(".prose").text_content() == text
    assert not asked and not page.locator("main img").count()


def png(width, seed):
    """Of noise, so that pictures of one width have one size."""

    def chunk(kind, data):
        return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))

    rows = b"".join(b"\0" + random.Random(f"{seed}{row}").randbytes(width * 3) for row in range(20))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, 20, 8, 2, 0, 0, 0))
    data = b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(rows, 0)) + chunk(b"IEND", b"")
    return base64.b64encode(data).decode()


def test_each_stored_picture_is_shown_at_its_own_step(serve, page):
    api = serve()
    asked, shots = png(40, "asked"), [png(30, "one"), png(30, "two")]
    chat, root = agent_trace(chats=1, attributes={"gen_ai.conversation.id": "c"})
    parts = [
        {"type": "text", "content": "What is this?"},
        {"type": "blob", "mime_type": "image/png", "content": asked},
    ]
    chat.attributes["gen_ai.input.messages"] = json.dumps([{"role": "user", "parts": parts}])
    svg = "data:image/svg+xml;base64," + base64.b64encode(b"<svg onload='alert(1)'></svg>").decode()
    tools = [
        span(
            root.trace_id,
            parent=root.span_id,
            start=root.start_ns + (n + 1) * SECOND,
            attributes={
                "gen_ai.operation.name": "execute_tool",
                "gen_ai.tool.name": "look",
                "gen_ai.tool.call.result": result,
            },
        )
        for n, result in enumerate([*(f"data:image/png;base64,{shot}" for shot in shots), svg])
    ]
    stored(api.project, [chat, *tools, root])
    visit(page, api, f"/runs/{root.trace_id}")

    expect(page.locator("[data-type=user] img")).to_have_js_property("naturalWidth", 40)
    expect(page.locator("[data-type=tool_result] img")).to_have_count(2)
    pictures = api.read(f"/ui/runs/{root.trace_id}/pictures")
    assert [one["steps"] for one in pictures] == [[0], [2], [4]]
    assert api.get(f"/api/ui/runs/{root.trace_id}/pictures/2").content == base64.b64decode(shots[1])
    page.get_by_role("tab", name="Pictures").click()
    expect(page.get_by_role("tabpanel", name="Pictures").locator("img")).to_have_count(3)
    follow(page, "c")
    expect(page.locator(".from-user img")).to_have_js_property("naturalWidth", 40)


def test_a_teams_graph_and_the_search_lead_to_their_steps(serve, page):
    api = serve()
    run = team_run()
    run.steps[55].result = "word " * 3000 + "the Needle (1)"
    run.steps[58].arguments = {"note": "a needle\n(1)"}
    put_runs(api.store, run)
    visit(page, api, f"/runs/{run.id}")
    team, selected = page.get_by_role("region", name="Team"), page.locator(".step[aria-current]")

    expect(team.get_by_role("button")).to_have_text(
        ["triage delegates to researcher", "triage hands over to billing"]
    )
    expect(team.locator(".member .name")).to_have_text(["triage", "researcher", "billing"])
    press(page, "triage hands over to billing")
    expect(selected).to_contain_text("to_billing")

    page.keyboard.type("/needle (1)\n")
    expect(page.locator(".found")).to_contain_text(re.compile(r"1 of 2Step 55: .*the Needle \(1\)"))
    expect(selected).to_have_attribute("aria-label", "Step 55")
    expect(selected).to_be_in_viewport()
    page.keyboard.press("Enter")
    expect(selected).to_have_attribute("aria-label", "Step 58")
    page.keyboard.type(" absent\n")
    expect(page.locator(".found")).to_have_text("No step holds that.")
    assert fits(page)
