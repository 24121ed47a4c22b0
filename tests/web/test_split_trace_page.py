"""The way from a run to the others of its trace, in a real browser."""

from playwright.sync_api import expect
from sites import visit
from traces import NOW, SECOND, chat, new_id, stored


def test_a_run_tells_its_rules_and_links_to_the_other_runs_of_its_trace(serve, page):
    api, trace_id = serve(), new_id()
    stored(
        api.project,
        [chat(trace_id, "", attributes={"user.id": f"u{n}"}, start=NOW + n * SECOND) for n in range(2)],
    )
    (other,) = (run.id for run in api.store.find_runs() if run.id != trace_id)

    visit(page, api, f"/runs/{trace_id}")
    page.get_by_text("Where these values come from").click()
    expect(page.get_by_text("no lasting failure, from the span")).to_be_visible()
    page.get_by_role("tab", name="Same trace").click()

    expect(page.locator(f"a.turn[href='/runs/{other}']")).to_be_visible()
    expect(page.locator("a.turn[aria-current]")).to_have_attribute("href", f"/runs/{trace_id}")
