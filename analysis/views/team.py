"""Who handed the work to whom in one run."""

from typing import Literal

from pydantic import BaseModel

from ...model.run import Run

# `follows`: the next agent simply took the next step, as in a graph or a round robin.
Way = Literal["handoff", "delegates", "follows"]


class Member(BaseModel):
    name: str
    steps: int = 0
    failed_calls: int = 0
    first_step: int


class Passing(BaseModel):
    source: str
    target: str
    way: Way
    times: int = 0
    step: int  # Where it first happens.


class Team(BaseModel):
    members: list[Member]
    passings: list[Passing]


def team_of(run: Run) -> Team | None:
    """The run's agents, and how the work passed between them. None for a run of one agent.

    A sub-agent's return to its caller does not count.
    """
    members: dict[str, Member] = {}
    passings: dict[tuple[str, str, Way], Passing] = {}
    current: dict[int, str] = {}  # Who took the last step at each depth, down to the present one.
    begun: dict[int, set[str]] = {}  # Sub-agents that work side by side take turns, and each began once.
    handoffs: dict[str, int] = {}
    for place, step in enumerate(run.steps):
        if not (agent := step.agent) or step.type == "user":
            continue
        member = members.setdefault(agent, Member(name=agent, first_step=place))
        member.steps += 1
        member.failed_calls += bool(step.failed)
        current = {depth: name for depth, name in current.items() if depth <= step.depth}
        begun = {depth: names for depth, names in begun.items() if depth <= step.depth}
        before, siblings = current.get(step.depth), begun.setdefault(step.depth, set())
        caller = next((current[depth] for depth in sorted(current, reverse=True) if depth < step.depth), None)
        source = before or caller
        passed: tuple[str, Way, int] | None = None
        if step.type == "tool_result" and agent in siblings:  # It answers a call that the agent made earlier.
            continue
        if source and source != agent and source in handoffs:
            passed = source, "handoff", handoffs.pop(source)
        elif caller and caller != agent and agent not in siblings:
            passed = caller, "delegates", place
        elif before and before != agent and not caller:
            passed = before, "follows", place
        if passed:
            source, way, at = passed
            new = Passing(source=source, target=agent, way=way, step=at)
            passings.setdefault((source, agent, way), new).times += 1
        current[step.depth] = agent
        siblings.add(agent)
        if step.type == "action" and step.kind == "handoff":
            handoffs[agent] = place
    return (
        Team(members=list(members.values()), passings=list(passings.values())) if len(members) > 1 else None
    )
