"""What a variable's options mean."""

from collections.abc import Iterator

from .definition import Scalar, Variable, Workflow
from .state_values import StateRule, range_problem, type_name, typed

REDUCERS = ("add", "append", "replace")


def state_rules(workflow: Workflow) -> dict[str, StateRule]:
    return {variable.name: _rule(variable) for variable in workflow.variables}


def unusable_options(variable: Variable) -> Iterator[str]:
    """Options that the language allows, but that no script could carry out."""
    reducer = variable.argument("reducer")
    if reducer is not None and reducer not in REDUCERS:
        yield f"{variable.name} has the unknown reducer {reducer!r}: use one of {', '.join(REDUCERS)}"
    if variable.accumulates and variable.type == ("bool",):
        yield f"{variable.name} is a bool, which the reducer {reducer!r} cannot accumulate"
    rule = _rule(variable)
    if rule.minimum is not None and rule.maximum is not None and rule.minimum > rule.maximum:
        yield f"the @min of {variable.name} is above its @max"
    elif variable.has("default") and rule.default is None:
        yield f"the @default of {variable.name} is not {type_name(variable.type)}"
    elif problem := range_problem(f"the @default of {variable.name}", rule.default, rule):
        yield problem


def _rule(variable: Variable) -> StateRule:
    try:
        default = typed(variable.argument("default"), variable.type, variable.name, convert=True)
    except ValueError:
        default = None
    description = variable.argument("description") or variable.argument("desc")
    return StateRule(
        type=variable.type,
        required=variable.has("required"),
        default=default,
        minimum=as_number(variable.argument("min")),
        maximum=as_number(variable.argument("max")),
        accumulates=variable.accumulates,
        description=str(description) if description else None,
    )


def as_number(value: Scalar | None) -> int | float | None:
    return None if isinstance(value, str | bool) else value
