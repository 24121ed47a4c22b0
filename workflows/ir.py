"""A Workflow as OpenAgentFlow's intermediate representation."""

from typing import Any

from .definition import END, START, Condition, Constant, Edge, Name, Workflow
from .diagnostics import Diagnostics
from .flow import Flow
from .runtime.providers import provider_of
from .state_values import Type

IR_VERSION = "0.1.5"
EXPRESSION_TYPES = {"not": "UnaryExpr", "and": "LogicalExpr", "or": "LogicalExpr"}


class IR(dict[str, Any]):
    """The JSON document. It lists `terminals` apart from `edges`, and so forgets which came first.

    The first true condition wins, so the order is kept beside it: `exits` says, for each edge of the source
    but the one from start, whether it is a terminal.
    """

    exits: tuple[bool, ...] = ()


def to_ir(workflow: Workflow) -> IR:
    edges = [edge for edge in workflow.edges if edge.source != START]
    ir = IR(
        version=IR_VERSION,
        workflow={"name": workflow.name, "config": workflow.config},
        state={
            "variables": [
                {
                    "name": variable.name,
                    "type": variable.unknown_type or _type(variable.type),
                    "options": [
                        {"name": option.name, "args": option.arguments} for option in variable.options
                    ],
                }
                for variable in workflow.variables
            ]
        },
        agents=[
            {
                "id": agent.name,
                "instructions": agent.instructions,
                "model": agent.model,
                "provider": agent.provider or provider_of(agent.model),
                "temperature": agent.temperature,
                "tools": agent.tools,
                "inputs": agent.inputs,
                "outputs": agent.outputs,
            }
            for agent in workflow.agents
        ],
        graph={
            "edges": [
                {"source": edge.source, "target": edge.target, "condition": _condition(edge.condition)}
                for edge in edges
                if edge.target != END
            ],
            "entrypoint": Flow(workflow.edges).entry,
            "terminals": [
                {"source": edge.source, "condition": _condition(edge.condition)}
                for edge in edges
                if edge.target == END
            ],
        },
    )
    ir.exits = tuple(edge.target == END for edge in edges)
    return ir


def warn_of_lost_order(workflow: Workflow, diagnostics: Diagnostics) -> None:
    """An IR read from JSON tests an agent's conditions for ending first. Names the agents that do not."""
    passed: dict[str, Edge] = {}
    for edge in workflow.edges:
        if edge.condition is not None and edge.target != END:
            passed.setdefault(edge.source, edge)
        elif edge.condition is not None and (earlier := passed.get(edge.source)):
            diagnostics.warn(
                edge.at,
                f"an IR file cannot hold this order, and will test {edge.source} -> end before "
                f"{edge.source} -> {earlier.target}; if both can be true, run the source",
            )


def _type(kind: Type) -> str:
    name, *arguments = kind
    return f"{name}<{','.join(map(_type, arguments))}>" if arguments else str(name)


def _condition(condition: Condition | None) -> dict[str, Any] | None:
    if condition is None:
        return None
    if isinstance(condition, Name):
        return {"type": "IdentifierExpr", "name": condition.name}
    if isinstance(condition, Constant):
        return {"type": "LiteralExpr", "value": condition.value}
    sides = ("left", "right")[-len(condition.operands) :]
    return {
        "type": EXPRESSION_TYPES.get(condition.operator, "BinaryExpr"),
        "operator": condition.operator,
        **{side: _condition(operand) for side, operand in zip(sides, condition.operands, strict=True)},
    }
