"""Tokens count once, and an unknown cost is not zero."""

import pytest
from building import EPOCH, agent, built, capture, chat, span, tool, usage

from spanjudge.enrich.decide.prices import listed_cost
from spanjudge.enrich.observation import TokenCounts
from spanjudge.model.telemetry import Scope
from spanjudge.model.usage import Usage
from spanjudge.model.values import from_nanos


def totals(*records):
    counted = built(*records).usage
    return counted.llm_calls, counted.input_tokens, counted.output_tokens


def test_totals_that_parents_repeat_count_once():
    root = agent(more=usage(300, 60))
    inner = agent(root, 3, 5, "helper", more=usage(200, 40))
    assert totals(root, chat(root, 1), inner, chat(inner, 4), chat(inner, 6)) == (3, 300, 60)


def test_an_agents_total_serves_where_its_calls_report_none():
    root = agent(more=usage(300, 60))
    assert totals(root, chat(root, 1), chat(root, 3, tokens=(None, None))) == (2, 300, 60)
    assert totals(root) == (None, 300, 60) and built(root).gap("llm_calls")


def test_a_total_that_lacks_a_call_is_unknown_and_says_so():
    run = built(root := agent(), chat(root, 1), chat(root, 3, tokens=(None, None)))
    assert (run.usage.input_tokens, run.usage.cost_usd) == (None, None) and "1 model call" in run.gap(
        "tokens"
    )
    assert [call.input_tokens for call in run.model_calls] == [100, None]


def test_a_request_with_two_instrumentations_counts_once_nested_or_side_by_side():
    root = agent()
    outer = chat(root, 1, took=3, scope=Scope("framework"))
    between = span(outer, 1.1, 2.5)
    assert totals(root, outer, between, chat(between, 2, scope=Scope("client"))) == (1, 100, 20)
    assert totals(root, outer, chat(root, 2, scope=Scope("client"))) == (1, 100, 20)
    assert totals(root, outer, chat(root, 2, scope=Scope("framework"))) == (2, 200, 40)


def test_a_model_call_inside_a_tool_counts():
    search = tool(root := agent(), 2, "search", took=3)
    assert totals(root, chat(root, 1), search, chat(search, 3)) == (2, 200, 40)


def test_cache_and_reasoning_tokens_are_kept_apart_and_priced_apart():
    details = {
        "gen_ai.usage.cache_read.input_tokens": 600,
        "gen_ai.usage.cache_creation.input_tokens": 300,
        "gen_ai.usage.reasoning.output_tokens": 50,
    }
    prices = {"own-*": {"input": 10, "output": 20, "cache_read": 1, "cache_write": 12}}
    counted = built(chat(None, 0, model="own-7b", tokens=(1000, 80), more=details), prices=prices).usage
    assert (counted.cache_read_tokens, counted.cache_write_tokens, counted.reasoning_tokens) == (600, 300, 50)
    assert counted.cost_usd == pytest.approx((100 * 10 + 600 * 1 + 300 * 12 + 80 * 20) / 1e6)


def test_input_that_leaves_the_cache_out_has_it_added():
    assert totals(chat(None, 0, tokens=(5, 1), more={"gen_ai.usage.cache_read_input_tokens": 900}))[1] == 905


def test_an_unknown_model_has_no_cost_until_it_is_priced():
    spans = [root := agent(), chat(root, 1), chat(root, 3, model="own-7b")]
    run = built(*spans)
    assert run.usage.cost_usd is None and "own-7b; add it to `prices`" in run.gap("cost")
    prices = {
        "own-7b": {"input": 0, "output": 0},
        "gpt-4o": {"input": 1, "output": 5},
        "*": {"input": 9, "output": 9},
    }
    assert built(*spans, prices=prices).usage.cost_usd == pytest.approx(200 / 1e6)


@pytest.mark.parametrize("size", [1000, 300_000])
@pytest.mark.parametrize("model", ["gpt-4o-2024-08-06", "claude-sonnet-4-5", "gemini-2.5-pro"])
def test_a_listed_cost_is_what_the_price_package_calculates(model, size):
    import genai_prices

    used = genai_prices.Usage(input_tokens=size, output_tokens=70, cache_read_tokens=400)
    theirs = genai_prices.calc_price(used, model, genai_request_timestamp=from_nanos(EPOCH)).total_price
    assert listed_cost(model, None, EPOCH, TokenCounts(size, 70, 400)) == pytest.approx(float(theirs))


def test_a_captures_usage_serves_without_spans_and_is_compared_with_them():
    reported = capture(model="gpt-4o", usage=Usage(input_tokens=90, output_tokens=20, llm_calls=1))
    assert totals(reported) == (1, 90, 20) and built(reported).usage.cost_usd > 0
    run = built(reported, chat(None, 0))
    assert run.usage.input_tokens == 100
    assert run.disagreements == ["input tokens: the capture has 90, the spans have 100"]
