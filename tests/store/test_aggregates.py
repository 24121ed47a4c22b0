"""Listings, groups and charts are the same from both stores."""

import itertools
import random

import pytest
from traces import NOW, new_id, put_runs

from spanjudge.analysis.stats.overview import (
    ExperimentPart,
    RunCounts,
    experiment_parts,
    time_range,
    timeline,
)
from spanjudge.model.errors import BadInput
from spanjudge.model.values import from_nanos
from spanjudge.store.aggregates import Count, Periods, Statistic
from spanjudge.store.conditions import EVERYTHING
from spanjudge.store.fields import RUN_FIELDS, TEXT_FIELDS, Field, attribute_field, metadata_field
from spanjudge.store.records import Build, Listing

START = 1_700_000_000_123
PERIODS = range(START, START + 3000, 1000)


def at(offset_ms, **fields):
    return {"started_at": from_nanos((START + offset_ms) * 10**6), **fields}


def call(name, failed):
    return [
        {"type": "action", "tool_name": name},
        {"type": "tool_result", "tool_name": name, "failed": failed},
    ]


def test_an_empty_store_has_empty_charts(store):
    assert time_range(store) is None
    assert experiment_parts(store) == []
    assert timeline(store, EVERYTHING, PERIODS) == (RunCounts(), [RunCounts()] * 3)
    assert store.listings([new_id()]) == store.listings([]) == {}


def test_runs_are_counted_in_the_period_that_they_start_in(store):
    passed, failed = {"a": {"status": "pass"}}, {"a": {"status": "pass"}, "b": {"status": "fail"}}
    put_runs(
        store,
        at(-1, duration_ms=9),
        at(0, duration_ms=0.00001, scores=passed, agent="x"),
        at(999, scores=failed, status="timeout"),
        at(2000, duration_ms=250, scores=passed, status="error", agent="x"),
        at(2999, usage={"cost_usd": 0.5}),
        at(3000, duration_ms=9),
    )
    store.write_builds([Build(new_id())])  # Hidden.

    whole, periods = timeline(store, EVERYTHING, PERIODS)

    assert periods == [
        RunCounts(2, 1, {"pass": 1, "fail": 1}, pytest.approx(0.00001), pytest.approx(0.00001), None, 2),
        RunCounts(),
        RunCounts(2, 1, {"pass": 1}, 250, 250, 0.5, 1),
    ]
    assert (whole.runs, whole.errors, whole.verdicts) == (4, 2, {"pass": 2, "fail": 1})
    assert [tally.runs for tally in timeline(store, store.parse("agent:x"), PERIODS).periods] == [1, 0, 1]
    assert time_range(store) == (START - 1, START + 3000)
    assert time_range(store, store.parse("agent:x")) == (START, START + 2000)
    assert time_range(store, store.parse("agent:nobody")) is None


def test_percentiles_are_of_the_runs_whose_duration_is_known(store):
    put_runs(store, *(at(1, duration_ms=n) for n in range(1, 201)), *(at(1) for _ in range(50)), at(1000))

    whole, periods = timeline(store, EVERYTHING, PERIODS)

    for tally in (whole, periods[0]):
        assert (tally.p50_ms, tally.p95_ms) == pytest.approx((101, 191), abs=2)
    assert periods[1] == RunCounts(runs=1, unknown_cost=1)


def test_a_listing_names_the_tools_that_failed(store):
    steps = [*call("pay", True), *call("look", False), *call("book", True), *call("pay", True)]
    busy, idle = put_runs(store, at(5, steps=steps), {})
    store.write_builds([Build(hidden := new_id())])

    assert store.build_version(busy.id) == store.read_builds([busy.id])[busy.id].version
    assert store.build_version(new_id()) is None
    assert store.listings([busy.id, idle.id, hidden]) == {
        busy.id: Listing(START + 5, 4, 3, ["book", "pay"]),
        idle.id: Listing(NOW // 10**6, 0, 0, []),
    }


def test_experiments_are_counted_by_launch_agent_and_verdict(store, monkeypatch):
    monkeypatch.setattr("spanjudge.store.opensearch.aggregates.PAGE", 2)
    launched = {"experiment": "e", "experiment_id": "1", "agent": "a"}
    passed = {"scores": {"s": {"status": "pass"}}}
    runs = [
        at(1, **launched, **passed),
        at(7, **launched, **passed),
        at(2, **launched),
        at(3, experiment="e"),
    ]
    put_runs(store, *runs, at(4))

    assert set(experiment_parts(store)) == {
        ExperimentPart("e", "1", "a", "pass", 2, START + 7),
        ExperimentPart("e", "1", "a", None, 1, START + 2),
        ExperimentPart("e", None, None, None, 1, START + 3),
    }


def test_pages_of_runs_that_share_their_times_miss_none(store):
    runs = put_runs(store, *(at(offset) for offset in (-START - 5, 1, 1, 1, 1, 2, 3, 3)))
    seen = []
    while page := list(store.find_runs(limit=3, after=seen[-1].id if seen else None)):
        assert len(page) == min(3, len(runs) - len(seen))
        seen += page

    assert seen == sorted(runs, key=lambda run: (run.started_at, run.id), reverse=True)


def random_run(chance):
    def some(*values):
        return chance.sample(values, chance.randint(0, 2))

    return at(
        chance.randint(-2000, 2000),
        agent=chance.choice(["a", "b", "Ünï", None]),
        trial=chance.choice([0, 1, None]),
        tags=some("x", "y", "z"),
        metadata={"tier": some("gold", "a=b", 7), "tier=a": "other", "request": chance.random()},
        attributes=chance.choice([{}, {"vip": True, "size": 2.5}, {"vip": False, "size": 4}]),
        usage={"cost_usd": chance.choice([None, 0, 0.25])},
        scores=chance.choice([{}, {"check": {"status": "pass"}}]),
    )


GROUPINGS = {
    RUN_FIELDS["agent"]: lambda run: [run.agent],
    RUN_FIELDS["trial"]: lambda run: [run.trial],
    RUN_FIELDS["tags"]: lambda run: run.tags or [None],
    metadata_field("tier"): lambda run: [str(value) for value in run.metadata["tier"]] or [None],
    attribute_field("vip", "boolean"): lambda run: [run.attributes.get("vip")],
    Periods(START, 700): lambda run: [
        START + (round(run.started_at.timestamp() * 1000) - START) // 700 * 700
    ],
}


def test_any_two_groupings_give_what_counting_by_hand_does(store):
    store.settings.attributes |= {"vip": "boolean", "size": "double"}
    store.check()
    chance = random.Random(14)
    runs = put_runs(store, *(random_run(chance) for _ in range(60)))
    cost, size = RUN_FIELDS["usage.cost_usd"], attribute_field("size", "double")
    measures = [
        Count(store.parse("scores.check:pass")),
        Count(store.parse("NOT cost_usd:* AND tags:x")),
        Statistic("sum", cost),
        Statistic("max", size),
    ]

    def by_hand(own):
        costs = [run.usage.cost_usd for run in own if run.usage.cost_usd is not None]
        return (
            sum(bool(run.scores) for run in own),
            sum(run.usage.cost_usd is None and "x" in run.tags for run in own),
            sum(costs) if costs else None,
            max((run.attributes["size"] for run in own if run.attributes), default=None),
        )

    for by in [(), *itertools.combinations(GROUPINGS, 1), *itertools.combinations(GROUPINGS, 2)]:
        members = {}
        for run in (run for run in runs if run.agent != "b"):
            for key in itertools.product(*(GROUPINGS[grouping](run) for grouping in by)):
                members.setdefault(key, []).append(run)
        found = store.aggregate(store.parse("NOT agent:b"), by, measures)
        assert {group.key: group[1:] for group in found} == {
            key: (len(own), by_hand(own)) for key, own in members.items()
        }
        assert {repr(group.key) for group in found} == set(map(repr, members))


def test_what_cannot_be_grouped_or_summed_is_refused(store):
    for field in (TEXT_FIELDS["input"], Field("status", "keyword", score="check")):
        with pytest.raises(BadInput, match="cannot be grouped"):
            store.aggregate(EVERYTHING, [field], [])
    with pytest.raises(BadInput, match="agent is not a number"):
        store.aggregate(EVERYTHING, [], [Statistic("sum", RUN_FIELDS["agent"])])


def test_a_percentile_does_not_fall_between_fast_and_slow_runs(store):
    chance = random.Random(1)
    durations = [chance.uniform(29_000, 31_000) if n < 203 else chance.uniform(20, 220) for n in range(4600)]
    chance.shuffle(durations)
    put_runs(store, *({"duration_ms": took} for took in durations))
    (whole,) = store.aggregate(EVERYTHING, (), [Statistic("p95", RUN_FIELDS["duration_ms"])])
    assert whole.values[0] == pytest.approx(sorted(durations)[4370], rel=0.01)
