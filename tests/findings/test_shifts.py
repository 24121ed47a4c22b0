"""Shifts, on a small seeded part of the simulation in benchmarks/shifts.py."""

import runpy
from datetime import timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from spanjudge.analysis.changes.chance import chance_of
from spanjudge.findings.shifts import Shift, find_shifts, search
from spanjudge.project.deletion import delete_runs
from spanjudge.project.project import open_project

simulation = SimpleNamespace(**runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "shifts.py")))
START = simulation.START


@pytest.fixture
def local(tmp_path):
    with open_project(tmp_path) as project:
        yield project


def stored(store, scenario, runs=800, agent="travel", seed=0):
    made = list(simulation.traffic(scenario, seed, runs, agent))
    simulation.write(store, iter(made))
    return made


def affected(store, shift):
    return {
        run.id: said
        for run in store.find_runs(shift.candidates(), steps=True)
        if (said := shift.affects(run))
    }


def day(run):
    return (run.started_at - START) / timedelta(days=1)


@pytest.mark.parametrize("name", simulation.INNOCENT)
def test_an_innocent_change_is_no_shift(name):
    assert simulation.shifts_in(simulation.INNOCENT[name], 0, 800) == []


def test_steady_traffic_gives_no_shift():
    assert [simulation.shifts_in(simulation.later(), seed, 300) for seed in range(5)] == [[]] * 5


@pytest.mark.parametrize("name", simulation.FAULTS)
def test_a_fault_is_one_shift_whose_candidates_hold_all_its_runs(name, local):
    scenario, right = simulation.FAULTS[name]
    runs = stored(local.store, scenario)
    (shift,) = find_shifts(local.store, [])
    assert (shift.measure, shift.tool, shift.versions) == right
    assert affected(local.store, shift).keys() == {run.id for run in runs if shift.affects(run)} != set()
    assert Shift.model_validate_json(shift.model_dump_json()) == shift


def test_a_shift_names_its_onset_and_its_calls_also_from_a_sample(store, monkeypatch):
    monkeypatch.setattr(search, "MOST_RUNS", 300)
    runs = stored(store, lambda at, _: {"empty": {"find_flights": float(at > 0.5)}}, runs=500)
    (shift,) = find_shifts(store, [])
    assert shift.title.startswith(
        "find_flights returns nothing in 100% of its calls instead of 0% since 2026-03-04 0"
    )
    empty = {
        run.id for run in runs if any(c.name == "find_flights" and c.result == [] for c in run.tool_calls)
    }
    found = affected(store, shift)
    assert found.keys() <= empty
    assert len(found) >= 0.95 * len(empty)
    assert (2, "find_flights returned nothing; 0% of its calls used to") in found.values()


def test_the_runs_of_a_lost_tool_are_those_that_would_have_called_it(local):
    runs = stored(local.store, simulation.FAULTS["a release drops a tool"][0])
    (shift,) = find_shifts(local.store, [])
    assert shift.title.endswith("of runs called, is no longer called in version 2")
    cancelling = {run.id for run in runs if run.version == "2" and run.steps[1].tool_name == "cancel"}
    assert affected(local.store, shift).keys() == cancelling


def test_a_shift_keeps_its_key_as_it_grows_ends_and_loses_its_baseline(local):
    store, known, keys = local.store, [], set()
    runs = list(
        simulation.traffic(lambda at, _: {"slow": {"find_flights": 20}} if 0.3 < at < 0.6 else {}, 1, 800)
    )
    for first, end in ((0, 1.6), (1.6, 2), (2, 3), (3, 5)):
        simulation.write(store, (run for run in runs if first <= day(run) < end))
        (shift,) = known = find_shifts(store, known)
        keys.add(shift.key)
        assert ("until 2026-03-04" in shift.title) == (end > 2)
    delete_runs(local, store.parse("time:<2026-03-03T06:00"))
    assert find_shifts(store, known) == known
    assert len(keys) == 1


def test_a_second_search_reads_no_runs_unless_there_is_news(local, monkeypatch):
    store = local.store
    stored(store, simulation.later(slow={"book": 20}), runs=400)
    stored(store, simulation.later(), runs=100, agent="other", seed=1)
    known = find_shifts(store, [])
    assert [shift.title.partition(" takes")[0] for shift in known] == ["travel: book"]
    assert find_shifts(store, []) == known
    monkeypatch.setattr(store, "run_values", None)
    assert find_shifts(store, known) == known


def test_a_time_is_not_blamed_on_the_version_that_has_most_runs_then(local):
    def scenario(at, chance):
        return {
            "version": "2" if at > 0.5 and chance.random() < 0.8 else "1",
            "slow": {"book": 1 + 19 * (at > 0.6)},
        }

    stored(local.store, scenario)
    assert [(shift.tool, shift.versions) for shift in find_shifts(local.store, [])] == [("book", [])]


def test_a_fault_that_later_versions_inherit_or_bring_back_is_found(local):
    def scenario(at, _):
        version = 1 + int(at * 5)
        return {
            "version": str(version),
            "cached": 0.85 * (version not in (2, 3)),
            "slow": {"book": 20 if version in (1, 2, 3, 5) else 1},
        }

    stored(local.store, scenario)
    found = {shift.measure: shift.versions for shift in find_shifts(local.store, [])}
    assert found == {"cache": ["2", "3"], "tool_latency": ["5"]}


def test_a_cache_is_lost_also_where_the_sender_leaves_out_a_count_of_zero(local):
    runs = list(simulation.traffic(simulation.later(version="2", cached=0), 0, 200))
    for run in runs:
        run.usage.cache_read_tokens = run.usage.cache_read_tokens or None
    simulation.write(local.store, iter(runs))
    (shift,) = find_shifts(local.store, [])
    assert shift.title.startswith("0% of input tokens are reported as cached instead of 7")


def test_a_new_error_is_left_to_its_own_finding(local):
    stored(local.store, lambda at, _: {"failing": {"find_flights": 0.8 * (at > 0.6)}}, runs=400)
    assert find_shifts(local.store, []) == []


def test_the_exact_test_gives_a_known_value():
    # Fisher's tea: all 4 cups of 8 are told right by chance once in 70 times. Two tests are tried.
    assert chance_of([0] * 4, [1] * 4) <= 2 / 70 + 1e-9
    assert chance_of([0] * 10, [1] * 10) == pytest.approx(2 / 184_756)
