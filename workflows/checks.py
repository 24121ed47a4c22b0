"""The rules of the language that the grammar does not hold."""

from collections import Counter
from collections.abc import Collection, Iterable

from .definition import END, START, Agent, Variable, Workflow, names_in
from .diagnostics import Diagnostics
from .flow_checks import check_flow
from .limits import MAX_AGENTS, MAX_EDGES, MAX_VARIABLES
from .runtime.providers import PROVIDER_PREFIXES
from .state_rules import as_number, unusable_options
from .state_values import type_name

KEYWORDS = {
    START,
    END,
    "workflow",
    "agent",
    "state",
    "flow",
    "config",
    "when",
    "and",
    "or",
    "not",
    "true",
    "false",
}
_OPTION_ARGUMENTS = {
    "required": 0,
    "default": 1,
    "description": 1,
    "desc": 1,
    "reducer": 1,
    "min": 1,
    "max": 1,
}


def check(workflow: Workflow, diagnostics: Diagnostics, targets: Collection[str] | None = None) -> None:
    """`targets` are the names that `runtime` may have. Without them it may have any."""
    if not _within_limits(workflow, diagnostics):
        return
    if not workflow.name.strip():
        diagnostics.error(workflow.at, "the workflow's name is empty")
    variables = _check_state(workflow, diagnostics)
    if not workflow.agents:
        diagnostics.error(workflow.at, "there is no agent")
    agents: set[str] = set()
    for agent in workflow.agents:
        if agent.name in agents:
            diagnostics.error(agent.at, f"duplicate agent: {agent.name} is declared twice")
        agents.add(agent.name)
        _check_agent(agent, variables, diagnostics)
    for edge in workflow.edges:
        for operand in names_in(edge.condition):
            if operand.name not in variables:
                advice = diagnostics.advice(operand.name, variables)
                diagnostics.error(operand.at, f"{operand.name} is not a state variable{advice}")
    _check_config(workflow, targets, diagnostics)
    check_flow(workflow, diagnostics)


def _within_limits(workflow: Workflow, diagnostics: Diagnostics) -> bool:
    sizes = [
        ("agents", len(workflow.agents), MAX_AGENTS),
        ("edges", len(workflow.edges), MAX_EDGES),
        ("state variables", len(workflow.variables), MAX_VARIABLES),
    ]
    excess = [
        f"there are {size} {what}, and the limit is {limit}" for what, size, limit in sizes if size > limit
    ]
    for message in excess:
        diagnostics.error(workflow.at, message)
    return not excess


def _check_state(workflow: Workflow, diagnostics: Diagnostics) -> set[str]:
    used = {name for agent in workflow.agents for name in agent.inputs + agent.outputs}
    used |= {operand.name for edge in workflow.edges for operand in names_in(edge.condition)}
    declared: set[str] = set()
    for variable in workflow.variables:
        if variable.name in declared:
            diagnostics.error(variable.at, f"duplicate variable: {variable.name} is declared twice")
        elif variable.name not in used:
            diagnostics.warn(variable.at, f"{variable.name} is unused")
        declared.add(variable.name)
        if variable.unknown_type:
            unknown = f"the type {variable.unknown_type!r} of {variable.name} is not known"
            diagnostics.warn(variable.at, f"{unknown}, and is read as {type_name(variable.type)}")
        if _check_options(variable, diagnostics):
            for problem in unusable_options(variable):
                diagnostics.warn(variable.at, f"{problem}; the workflow cannot run like this")
    return declared


def _check_options(variable: Variable, diagnostics: Diagnostics) -> bool:
    seen: set[str] = set()
    sound = True
    for option in variable.options:
        name, problem = option.name, None
        if name not in _OPTION_ARGUMENTS:
            advice = diagnostics.advice(f"@{name}", map("@{}".format, _OPTION_ARGUMENTS))
            problem = f"@{name} is not an option{advice}"
        elif name in seen:
            problem = f"duplicate option: {variable.name} has @{name} twice"
        elif len(option.arguments) != _OPTION_ARGUMENTS[name]:
            problem = f"@{name} takes {'one argument' if _OPTION_ARGUMENTS[name] else 'no argument'}"
        elif name in ("min", "max") and as_number(option.arguments[0]) is None:
            problem = f"@{name} takes a number"
        elif name in ("min", "max") and variable.type[0] not in ("int", "float", "any"):
            diagnostics.warn(option.at, f"@{name} has no effect on {type_name(variable.type)}")
        seen.add(name)
        if problem:
            diagnostics.error(option.at, problem)
            sound = False
    return sound


def _check_agent(agent: Agent, variables: set[str], diagnostics: Diagnostics) -> None:
    name = agent.name
    if name in KEYWORDS:
        diagnostics.error(agent.at, f"{name} is a keyword, and cannot name an agent")
    if not (agent.instructions or "").strip():
        diagnostics.error(agent.at, f"{name} needs instructions that are not empty")
    if agent.model is not None and not agent.model.strip():
        diagnostics.error(agent.at, f"the model of {name} is empty")
    if agent.provider is not None and agent.provider not in PROVIDER_PREFIXES:
        advice = diagnostics.advice(agent.provider, PROVIDER_PREFIXES)
        diagnostics.error(agent.at, f"{agent.provider!r} is not a provider{advice}")
    if agent.temperature is not None and not 0 <= agent.temperature <= 2:
        diagnostics.error(agent.at, f"the temperature of {name}, {agent.temperature}, is outside 0 to 2")
    for role, names in (("inputs", agent.inputs), ("outputs", agent.outputs)):
        for repeated in _repeated(names):
            diagnostics.error(agent.at, f"duplicate name: {repeated} is twice in the {role} of {name}")
        for unknown in dict.fromkeys(used for used in names if used not in variables):
            advice = diagnostics.advice(unknown, variables)
            diagnostics.error(agent.at, f"{unknown} is not a state variable, in the {role} of {name}{advice}")
    for repeated in _repeated(agent.tools):
        diagnostics.warn(agent.at, f"{repeated!r} is twice in the tools of {name}")
    if not agent.inputs and not agent.outputs:
        diagnostics.warn(agent.at, f"{name} has no inputs or outputs")


def _repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def _check_config(workflow: Workflow, targets: Collection[str] | None, diagnostics: Diagnostics) -> None:
    seen: set[str] = set()
    for setting in workflow.settings:
        key, value = setting.key, setting.value
        positive = (as_number(value) or 0) > 0
        if key in seen:
            diagnostics.error(setting.at, f"duplicate key: {key} is set twice")
        elif key == "max_iterations" and not (positive and isinstance(value, int)):
            diagnostics.error(setting.at, "max_iterations is not a positive integer")
        elif key == "timeout_seconds" and not positive:
            diagnostics.error(setting.at, "timeout_seconds is not a positive number")
        elif key == "runtime" and targets is not None and value not in targets:
            diagnostics.error(
                setting.at, f"runtime {value!r} is not a target{diagnostics.advice(str(value), targets)}"
            )
        seen.add(key)
