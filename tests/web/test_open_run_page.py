"""A run whose spans are still arriving, in a real browser."""

from playwright.sync_api import expect
from sites import visit
from traces import agent_trace, stored


def test_a_run_is_shown_in_progress_until_its_root_has_come(serve, page):
    api, spans = serve(), agent_trace()
    (root,) = (span for span in spans if not span.parent_span_id)
    stored(api.project, [span for span in spans if span is not root])

    for path in ("/runs", f"/runs/{root.trace_id}"):
        visit(page, api, path)
        expect(page.get_by_text("in progress").first).to_be_visible()

    stored(api.project, [root])
    visit(page, api, f"/runs/{root.trace_id}")
    expect(page.get_by_text("Transcript")).to_be_visible()
    expect(page.get_by_text("in progress")).to_have_count(0)
