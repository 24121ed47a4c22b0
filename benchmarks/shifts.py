"""How often shifts are found in simulated traffic, and what that costs: `python benchmarks/shifts.py --help`.

The traffic is a travel agent's, over four days. Its conversations differ from each other as a whole, a few
users have many of them, times have heavy tails, and requests are put in many ways.
"""

import argparse
import math
import random
import resource
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from spanjudge.findings.shifts import find_shifts
from spanjudge.model.batches import batches
from spanjudge.model.run import Run
from spanjudge.model.step import Step
from spanjudge.model.usage import Usage
from spanjudge.project.project import Project
from spanjudge.project.settings import Settings
from spanjudge.store.base import Store
from spanjudge.store.records import Build

START, DAYS = datetime(2026, 3, 2, tzinfo=UTC), 4
ONSET = 0.7  # As a share of the time.

# Each kind of request has words of its own, its tools, and the tokens that those return.
KINDS = {
    "search": ("flight fly cheap direct fares leaving route airline connection", ["find_flights"], 1500),
    "book": ("book reserve ticket buy purchase confirm seat fare", ["find_flights", "book"], 2500),
    "cancel": ("cancel refund money back booking drop void called", ["get_booking", "cancel"], 400),
    "rules": ("baggage allowed rules pets policy luggage weight visa", ["search_help"], 900),
    "thanks": ("thanks great bye perfect cheers lovely", [], 0),
    "plan": (
        "plan itinerary tour holiday cities weeks round",
        ["find_flights"] * 4 + ["find_hotels"],
        20_000,
    ),
    "insure": ("insurance cover claim premium insured medical", ["search_help"], 900),
}
MIX = {"search": 30, "book": 20, "cancel": 15, "rules": 20, "thanks": 12, "plan": 3}
FILLERS = "i my the to for can you please want need help a on it is with hello what how me and trip".split()  # noqa: SIM905


@dataclass
class World:
    """How things stand for one conversation. A scenario changes it."""

    version: str = "1"
    environment: str = "prod"
    user: str | None = None
    mix: dict[str, float] = field(default_factory=lambda: dict(MIX))
    goes_on: float = 0.4
    prompt_tokens: int = 1500
    cached: float = 0.85
    price: float = 2e-6
    slow: dict[str, float] = field(default_factory=dict)
    failing: dict[str, float] = field(default_factory=dict)
    empty: dict[str, float] = field(default_factory=dict)
    calls: dict[str, list[str]] = field(default_factory=dict)  # In place of a tool.


Scenario = Callable[[float, random.Random], dict[str, Any]]


def later(**changed: Any) -> Scenario:
    return lambda at, _: changed if at > ONSET else {}


def beside(share: float, **changed: Any) -> Scenario:
    return lambda at, chance: changed if at > 0.5 and chance.random() < share else {}


INNOCENT: dict[str, Scenario] = {
    "steady traffic": later(),
    "a harmless release": beside(0.5, version="2"),
    "users turn to long plans": later(mix=MIX | {"plan": 150}),
    "users stop cancelling": later(mix=MIX | {"cancel": 0}),
    "a new topic, which the help lacks": later(mix=MIX | {"insure": 30}),
    "conversations get longer": later(goes_on=0.85),
    "one user floods it with a slow search": beside(
        0.2, user="bot", mix={"rules": 1}, slow={"search_help": 9}
    ),
    "staging is slow and has no cache": beside(0.3, environment="staging", cached=0, slow={"book": 20}),
    "a tool is slow every evening": lambda at, _: (
        {"slow": {"find_flights": 4}} if at * DAYS % 1 > 0.8 else {}
    ),
    "a tool is renamed": later(version="2", calls={"cancel": ["cancel_booking"]}),
    "all gets better": later(version="2", prompt_tokens=400, slow={"find_flights": 0.2}),
}
# With the one shift that is right: its measure, its tool and its versions.
FAULTS: dict[str, tuple[Scenario, tuple[str, str | None, list[str]]]] = {
    "a tool takes 4 times as long": (later(slow={"find_flights": 4}), ("tool_latency", "find_flights", [])),
    "a tool is slow for 10 hours": (
        lambda at, _: {"slow": {"find_flights": 10}} if 0.5 < at < 0.6 else {},
        ("tool_latency", "find_flights", []),
    ),
    "60% of searches find nothing": (later(empty={"search_help": 0.6}), ("tool_empty", "search_help", [])),
    "an old error hits 40% of calls": (
        later(failing={"find_flights": 0.4}),
        ("tool_errors", "find_flights", []),
    ),
    "a canary of 10% loses the cache": (beside(0.1, version="2", cached=0), ("cache", None, ["2"])),
    "a release doubles the tokens": (later(version="2", prompt_tokens=5000), ("input_tokens", None, ["2"])),
    "a release repeats its searches": (
        beside(0.5, version="2", calls={name: [name] * 4 for name in ("find_flights", "search_help")}),
        ("steps", None, ["2"]),
    ),
    "a release drops a tool": (
        later(version="2", calls={"get_booking": []}),
        ("tool_use", "get_booking", ["2"]),
    ),
    "a tool is lost with no release": (later(calls={"search_help": []}), ("tool_use", "search_help", [])),
    "a model costs 3 times as much": (later(price=6e-6), ("cost", None, [])),
}


def traffic(scenario: Scenario, seed: int, runs: int, agent: str = "travel") -> Iterator[Run]:
    """About `runs` of them, unless the scenario makes conversations longer."""
    chance, conversations = random.Random(seed), int(runs * 0.6)
    for number in range(conversations):
        at = (number + chance.random()) / conversations
        world = World(**scenario(at, chance))
        user = world.user or f"user-{int(conversations * chance.random() ** 3)}"
        kind = chance.choices(list(world.mix), list(world.mix.values()))[0]
        # What the conversation's turns share: how slow and how unlucky it is.
        pace, bad_luck, history = chance.lognormvariate(0, 0.4), chance.expovariate(1), 0
        for turn in range(30):
            run = _turn(chance, world, kind, pace, bad_luck, history)
            run.agent, run.user_id, run.conversation_id = agent, user, f"{agent}-{number}"
            run.started_at = START + timedelta(days=at * DAYS, minutes=turn)
            yield run
            history += 200 + KINDS[kind][2] // 2
            if chance.random() > world.goes_on:
                break


def _turn(chance: random.Random, world: World, kind: str, pace: float, bad_luck: float, history: int) -> Run:
    own, tools, returned = KINDS[kind]
    asked = " ".join([*chance.sample(FILLERS, chance.randint(2, 7)), *chance.sample(own.split(), 2)])
    steps, milliseconds = [Step(type="user", content=asked)], 800.0
    for name in (name for tool in tools for name in world.calls.get(tool, [tool])):
        took = 200 * pace * chance.lognormvariate(0, 0.5) * world.slow.get(name, 1)
        took *= 20 if chance.random() < 0.02 else 1
        failed = chance.random() < world.failing.get(name, 0.03 * bad_luck)
        is_empty = kind == "insure" or chance.random() < world.empty.get(name, 0.05 * bad_luck)
        result = {"error": "upstream timed out"} if failed else {"result": [] if is_empty else ["one"]}
        steps.append(Step(type="action", tool_name=name, duration_ms=took))
        steps.append(Step(type="tool_result", tool_name=name, failed=failed, **result))
        milliseconds += took
    tokens = int((world.prompt_tokens + history + returned) * chance.lognormvariate(0, 0.25))
    cached = int(tokens * world.cached) * (chance.random() > 0.1)
    written = int(80 * chance.lognormvariate(0, 0.6)) + 1
    cost = world.price * (tokens - 0.9 * cached + 4 * written)
    return Run(
        id=f"{chance.getrandbits(128):032x}",
        version=world.version,
        environment=world.environment,
        input=asked,
        output="Done.",
        steps=[*steps, Step(type="response", content="Done.")],
        duration_ms=milliseconds,
        usage=Usage(input_tokens=tokens, output_tokens=written, cache_read_tokens=cached, cost_usd=cost),
    )


def write(store: Store, runs: Iterator[Run]) -> None:
    for some in batches(runs, 1000):
        store.write_builds([Build(run.id, run, received_ns=time.time_ns()) for run in some], refresh=False)
    store.refresh_runs()


def shifts_in(scenario: Scenario, seed: int, runs: int) -> list[tuple[str, str | None, list[str]]]:
    with TemporaryDirectory() as folder, Project(Settings(store=folder)) as project:
        write(project.store, traffic(scenario, seed, runs))
        return [(shift.measure, shift.tool, shift.versions) for shift in find_shifts(project.store, [])]


def accuracy(seeds: range, runs: int, only: str) -> None:
    scenarios = {name: (scenario, None) for name, scenario in INNOCENT.items()} | FAULTS
    for name, (scenario, right) in scenarios.items():
        if only in name:
            found = [shifts_in(scenario, seed, runs) for seed in seeds]
            wrong = [[str(one) for one in own if one != right] for own in found]
            told = f"found in {sum(right in own for own in found)}, " if right else ""
            kinds = dict(Counter(one for own in wrong for one in own)) or ""
            print(
                f"{name}: {told}a false shift in {sum(map(bool, wrong))} of {len(seeds)}", kinds, flush=True
            )


def cost(url: str | None, runs: int, agents: int) -> None:
    from memory import store

    scenarios = [scenario for scenario, _ in FAULTS.values()]
    with TemporaryDirectory() as scratch, store(url, Path(scratch)) as project:
        for number in range(agents):
            scenario = scenarios[number % len(scenarios)]
            write(project.store, traffic(scenario, number, math.ceil(runs / agents), f"agent-{number}"))
        place = [project.settings.store, project.settings.index_prefix]
        subprocess.run([sys.executable, __file__, "search", "--place", *place], check=True)


def search(location: str, prefix: str) -> None:
    """In a process of its own, so that the memory is that of the search."""
    with Project(Settings(store=location, index_prefix=prefix)) as project:
        shifts, took = [], []
        for _ in range(2):
            began = time.perf_counter()
            shifts = find_shifts(project.store, shifts)
            took.append(time.perf_counter() - began)
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        print(f"{project.store.count_runs():,} runs, {len(shifts)} shifts, peak {peak:.0f} MB")
        print(f"{took[0]:.1f} s from nothing, {took[1]:.2f} s again, {time.process_time():.0f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("measure", choices=["accuracy", "cost", "search"])
    parser.add_argument("--runs", type=int, help="default: 1,000 for accuracy, and 100,000 for cost")
    parser.add_argument("--seeds", type=int, nargs=2, default=(0, 20), metavar=("FIRST", "END"))
    parser.add_argument("--only", default="", help="the scenarios with these words")
    parser.add_argument("--agents", type=int, default=1)
    parser.add_argument("--opensearch", metavar="URL", help="default: SQLite")
    parser.add_argument("--place", nargs=2, help=argparse.SUPPRESS)
    asked = parser.parse_args()
    if asked.measure == "accuracy":
        accuracy(range(*asked.seeds), asked.runs or 1000, asked.only)
    elif asked.measure == "cost":
        cost(asked.opensearch, asked.runs or 100_000, asked.agents)
    else:
        search(*asked.place)


if __name__ == "__main__":
    main()
