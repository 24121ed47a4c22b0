"""A run is the same whoever builds it."""

from contextlib import ExitStack

import pytest
from traces import agent_trace, stored

from spanjudge.model.evidence import Evidence
from spanjudge.project.notices import store_notices
from spanjudge.project.project import open_project
from spanjudge.project.rebuilding import rebuild_runs
from spanjudge.service.serving import serving
from spanjudge.store.conditions import EVERYTHING


@pytest.fixture
def process(store_location, tmp_path):
    """Opens the one store with the settings given."""
    with ExitStack() as stack:

        def opened(settings):
            (path := tmp_path / "settings.yaml").write_text(settings or "{}")
            return stack.enter_context(open_project(config=path))

        yield opened


def priced(dollars, model="gpt-4o"):
    return f"prices: {{{model}: {{input: {dollars}, output: 0}}}}\n"


def dollars_a_million(project):
    stored(project, spans := agent_trace(chats=1))
    return round(project.store.get_run(spans[0].trace_id).usage.cost_usd * 10_000, 3)


def test_a_runner_builds_production_runs_with_the_collectors_prices_and_attributes(process):
    runner = process("")
    stored(runner, agent_trace())  # It was at work before the collector started.
    ports = "collector: {grpc_port: 0, http_port: 0, settle: 600}\n"
    with serving(collector := process(priced(7) + ports + "attributes: [tenant]")):
        collector.stored_settings.read()
        collector.ingest(Evidence(spans := agent_trace(chats=1, attributes={"tenant": "acme"})))
        runner.assemble()
        run = runner.store.get_run(spans[0].trace_id)
    assert (run.usage.cost_usd, run.attributes) == (pytest.approx(700e-6), {"tenant": "acme"})
    assert list(runner.store.run_ids(runner.store.parse("attributes.tenant:acme"))) == [run.id]


def test_only_serve_and_rebuild_change_the_collectors_prices(process):
    (collector := process(priced(7))).stored_settings.publish("collector")
    assert dollars_a_million(process(priced(1, "other"))) == 7
    runner = process(priced(3))
    assert dollars_a_million(runner) == 7
    rebuild_runs(process(""), EVERYTHING)
    assert dollars_a_million(collector) == 7
    rebuild_runs(runner, EVERYTHING)
    assert dollars_a_million(collector) == 3
    rebuild_runs(process("prices: {}"), EVERYTHING)
    assert dollars_a_million(collector) == 3.5  # The list price, with the output's.


def test_without_a_collector_the_latest_settings_hold(process):
    assert [dollars_a_million(process(text)) for text in (priced(3), priced(4), "")] == [3, 4, 4]


def test_a_listed_attribute_that_no_run_has_is_pointed_out(process):
    project = process("attributes: {tenant: keyword, tennant: keyword, size: long}")
    assert store_notices(project) == []
    stored(project, agent_trace(attributes={"tenant": "acme", "size": "large"}))
    assert [notice.partition(".")[0] for notice in store_notices(project)] == [
        "`attributes` lists 'tennant', but no run has it",
        "`attributes` lists 'size', but no run has it as a long",
    ]
