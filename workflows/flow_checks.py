"""The rules for a workflow's graph."""

from collections import defaultdict

from .definition import END, START, Condition, Edge, Workflow
from .diagnostics import Diagnostics, Position
from .flow import Flow


def check_flow(workflow: Workflow, diagnostics: Diagnostics) -> None:
    if workflow.flow_at is None:
        diagnostics.error(workflow.at, "there is no flow block")
        return
    flow = Flow(_sound_edges(workflow, diagnostics))
    starts = [edge for edge in workflow.edges if edge.source == START]
    ends = any(edge.target == END for edge in workflow.edges)
    if not starts:
        diagnostics.error(workflow.flow_at, "no edge leaves start")
    elif starts[0].condition is not None:
        diagnostics.warn(starts[0].at, "the edge from start is always taken, whatever its condition")
    for extra in starts[1:]:
        diagnostics.error(extra.at, "a second edge leaves start")
    if not ends:
        diagnostics.error(workflow.flow_at, "no edge leads to end")

    # With no start or no end at all, naming every agent as well would bury the cause.
    reachable, ending = flow.reachable(), flow.leading_to_end()
    for agent in workflow.agents:
        if starts and agent.name not in reachable:
            diagnostics.error(agent.at, f"{agent.name} cannot be reached from start")
        if ends and agent.name not in ending:
            diagnostics.error(agent.at, f"{agent.name} has no way to end")
    if "max_iterations" not in workflow.config:
        for loop in flow.endless_loops:
            message = f"{_listed(loop)} loop with no conditional exit and no max_iterations"
            diagnostics.error(workflow.flow_at, message)
    if not diagnostics.errors():
        _warn_of_parallel_writes(workflow, flow, diagnostics)


def _sound_edges(workflow: Workflow, diagnostics: Diagnostics) -> list[Edge]:
    nodes = {agent.name for agent in workflow.agents} | {START, END}
    seen: set[tuple[str, str, Condition | None]] = set()
    sound = []
    for edge in workflow.edges:
        source, target = edge.source, edge.target
        problems = [
            f"{name} is not an agent{diagnostics.advice(name, nodes)}"
            for name in dict.fromkeys((source, target))
            if name not in nodes
        ]
        if source == END:
            problems.append("an edge cannot leave end")
        elif target == START:
            problems.append("an edge cannot lead into start")
        elif source == target:
            problems.append(f"{source} leads to itself, and a self-loop is not allowed")
        elif (source, target, edge.condition) in seen:
            problems.append(f"duplicate edge: {source} -> {target} is declared twice")
        seen.add((source, target, edge.condition))
        for problem in problems:
            diagnostics.error(edge.at, problem)
        if not problems:
            sound.append(edge)
    return sound


def _warn_of_parallel_writes(workflow: Workflow, flow: Flow, diagnostics: Diagnostics) -> None:
    writers: defaultdict[str, set[str]] = defaultdict(set)
    for agent in workflow.agents:
        for output in agent.outputs:
            writers[output].add(agent.name)
    contested: dict[str, Position] = {
        variable.name: variable.at
        for variable in workflow.variables
        if len(writers[variable.name]) > 1 and not variable.has("reducer")
    }
    for fan_out in flow.fan_outs:
        branches = flow.parallel_branches(fan_out) if contested else []
        branch_of = {agent: place for place, branch in enumerate(branches) for agent in branch}
        for name in list(contested):
            rivals = sorted(writers[name] & branch_of.keys())
            if len({branch_of[rival] for rival in rivals}) > 1:
                message = f"{_listed(rivals)} write {name} in parallel, and only the last value stays"
                diagnostics.warn(contested.pop(name), f"{message}; choose with @reducer")


def _listed(names: list[str]) -> str:
    return f"{', '.join(names[:-1])} and {names[-1]}"
