"""The evaluator types, and making evaluators from a suite's entries."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from ..formats.yaml_file import expanded
from ..model.diagnosis import DIAGNOSIS
from ..model.score_kinds import ScoreKind
from ..model.validation import InvalidValue, validated
from ..plugins.registry import Registry
from .base import Evaluator

_BUILT_IN = {
    "budget": "budget:Budget",
    "command": "command:Command",
    "contains": "contains:Contains",
    "equals": "equals:Equals",
    "forbidden_tools": "forbidden_tools:ForbiddenTools",
    "habit": "habit:KeptHabit",
    "json_schema": "json_schema:JsonSchema",
    "judge": "judge.evaluator:Judge",
    "loops": "loops:Loops",
    "order": "order:Order",
    "python": "python:Python",
    "regex": "pattern:Regex",
    "retrieval": "retrieval:Retrieval",
    "same_work": "same_work:SameWork",
    "signal": "signal:NoSignal",
    "sourced_arguments": "sourced_arguments:SourcedArguments",
    "tool_errors": "tool_errors:ToolErrors",
    "trajectory": "trajectory:Trajectory",
}
EVALUATORS = Registry[Evaluator]("evaluator", Evaluator, "spanjudge.evaluators", _BUILT_IN)

Registered = TypeVar("Registered", bound=type[Evaluator])


def register_evaluator(evaluator: Registered) -> Registered:
    """Make a class known by its `type`. Usable as a decorator."""
    EVALUATORS.register(evaluator)
    return evaluator


def create_evaluators(
    specs: Sequence[Any],
    folder: Path,
    judge: Mapping[str, Any] | None = None,
    kinds: Mapping[str, ScoreKind] | None = None,
) -> list[Evaluator]:
    """A suite's `evaluators`, with its `judge` and the settings' `scores`. Raises a located InvalidValue.

    An entry is a mapping with a `type`, the bare type, an Evaluator or a function. Variables are filled in.
    """
    if not isinstance(specs, list | tuple):
        raise InvalidValue("should be a list, such as [{type: contains}]", ["evaluators"])
    evaluators: dict[str, Evaluator] = {}
    for place, spec in enumerate(specs):
        try:
            evaluator = _create(spec)
            if kinds and evaluator._runs_users_code():
                evaluator._kind = kinds.get(evaluator.name)
            evaluator.prepare(Path(folder).resolve())
            if evaluators.setdefault(evaluator.name, evaluator) is not evaluator:
                raise InvalidValue(
                    f"two evaluators are named {evaluator.name!r}; give each a `name`", ["name"]
                )
        except InvalidValue as error:
            raise error.under("evaluators", place) from None
    if any(e.type == "judge" or (judge and e.type == DIAGNOSIS) for e in evaluators.values()):
        _give_model(list(evaluators.values()), judge)
    return list(evaluators.values())


def _give_model(evaluators: list[Evaluator], judge: Mapping[str, Any] | None) -> None:
    from ..llm.client import ModelClient
    from .judge.asking import NO_MODEL, ModelEvaluator

    judges = {place: one for place, one in enumerate(evaluators) if isinstance(one, ModelEvaluator)}
    if not judge:
        raise InvalidValue(NO_MODEL, ["evaluators", min(judges)])
    client = ModelClient(expanded(dict(judge), ("judge",)))
    for evaluator in judges.values():
        evaluator.use(client)


def _create(spec: Any) -> Evaluator:
    if isinstance(spec, Evaluator):
        return spec
    if spec == DIAGNOSIS:  # What `diagnose` and live rules ask for. It gives no verdict, so it is no type.
        from .diagnosis.evaluator import Diagnoser

        return Diagnoser.model_construct(name=DIAGNOSIS)
    if isinstance(spec, str):
        spec = {"type": spec}
    elif callable(spec):
        name = re.sub(r"[^a-z0-9_-]", "", getattr(spec, "__name__", "python").lower())
        spec = {"type": "python", "name": name[:64], "function": spec}
    chosen, settings = EVALUATORS.choose(expanded(dict(spec)) if isinstance(spec, Mapping) else spec)
    return validated(chosen, settings)
