"""Every recording gives its truth, as far as its telemetry reveals it."""

import pytest
from recordings import RECORDINGS, expected, recorded_evidence

from spanjudge.enrich.build import build_run
from spanjudge.enrich.settings import EnrichSettings
from spanjudge.model.run import gap_names

CONTENT = {"input", "output", "tool_arguments", "tool_results"}
# From the notes in each expected.json.
UNREVEALED = {
    "autogen": CONTENT | {"llm_calls", "tokens", "cost"},
    "claude-code-logs-only": {"tool_results", "spans"},
    "claude-code-no-content": CONTENT,
    "openai-otel-v2": {"tool_failures"},
    "pydantic-ai-no-content": CONTENT,
}
WITHOUT_ERROR_TEXT = ("claude-code", "openai-agents", "pydantic-ai-no-content")
NAMES = sorted(path.parent.name for path in RECORDINGS.glob("*/expected.json"))
SINGLE_RUNS = [name for name in NAMES if expected(name)["trace_ids"] and name != "openai-otel-v2-no-root"]


def runs_of(name):
    evidence = recorded_evidence(name)
    runs = [
        build_run(trace_id, evidence.without(evidence.trace_ids() - {trace_id}), EnrichSettings())
        for trace_id in expected(name)["trace_ids"]
    ]
    return [run for run in runs if run]


@pytest.mark.parametrize("name", SINGLE_RUNS)
def test_a_recording_gives_its_truth_and_names_what_it_hides(name):
    truth, hidden = expected(name), UNREVEALED.get(name, set())
    (run,) = runs_of(name)

    def revealed(gap, value):
        return None if gap in hidden else value

    # The span that sent the traceparent is not in a recording.
    orphaned = {"parent_spans"} if run.id == truth.get("sent_trace_id") and run.span_count else set()
    assert set(gap_names(run)) == hidden | orphaned
    assert run.input == revealed("input", truth["input"])
    assert (run.output and run.output.strip()) == revealed("output", truth["output"])
    assert run.status == ("error" if "run_error" in truth else "ok")
    assert truth.get("run_error", "") in (run.error or "")
    assert run.usage.llm_calls == revealed("llm_calls", truth["llm_calls"])
    assert run.usage.input_tokens == revealed("tokens", truth["input_tokens"])
    assert run.usage.output_tokens == revealed("tokens", truth["output_tokens"])
    assert {step.source for step in run.steps} == {"spans"}
    for call, true in zip(run.tool_calls, truth["tool_calls"], strict=True):
        assert (call.id, call.name) == (true["id"], true["name"])
        assert call.arguments == revealed("tool_arguments", true["arguments"])
        assert call.failed is ("error" in true or revealed("tool_failures", False))
        if "result" in true:
            assert (call.result and call.result.strip()) == revealed("tool_results", true["result"])
        elif call.failed and not name.startswith(WITHOUT_ERROR_TEXT):
            assert call.error == true["error"]


@pytest.mark.parametrize(
    ("name", "setting"),
    [("claude-code-no-content", "OTEL_LOG_"), ("pydantic-ai-no-content", "include_content=True")],
)
def test_a_gap_names_the_setting_that_closes_it(name, setting):
    (run,) = runs_of(name)
    assert all(setting in run.gap(gap) for gap in CONTENT)


def test_requests_without_a_root_are_one_run_each_and_the_last_holds_the_history():
    truth, runs = expected("openai-otel-v2-no-root"), runs_of("openai-otel-v2-no-root")
    assert [(run.input, run.usage.input_tokens) for run in runs] == [(truth["input"], 100)] * 4
    assert [run.output for run in runs] == [None, None, None, truth["output"]]
    assert [call.arguments for call in runs[-1].tool_calls] == [c["arguments"] for c in truth["tool_calls"]]


def test_a_run_carries_who_and_what_it_is():
    (run,) = runs_of("google-adk-content")
    assert (run.agent, run.service, run.model) == ("travel_agent", "travel-agent", "claude-sonnet-4-5")
    assert (run.conversation_id, run.user_id) == ("84aa18d8-c9d0-4262-beba-deb86449b5d2", "u")
    assert run.usage.cost_usd == pytest.approx((400 * 3 + 80 * 15) / 1e6)
