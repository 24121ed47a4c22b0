"""The `live` section of the settings."""

from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

from ...evaluators.base import Evaluator
from ...evaluators.registry import create_evaluators
from ...formats.yaml_file import expanded
from ...model.diagnosis import DIAGNOSIS
from ...model.errors import BadInput, Unreachable
from ...model.validation import InvalidValue, validated
from ...project.project import Project
from ...project.suite import load_suite

_CONCURRENCY = 4


class _Keys(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    name: str
    where: str | None = None
    sample: float = Field(1, gt=0, le=1)
    evaluators: Any = None  # A list, or the path of an evaluators file.
    diagnose: bool = False
    daily_budget_usd: float | None = Field(None, ge=0)


@dataclass(frozen=True)
class LiveRule:
    name: str  # Its start and its spending are stored under this.
    where: str | None
    sample: float
    evaluators: list[Evaluator]
    daily_budget_usd: float | None
    concurrency: int = _CONCURRENCY

    @property
    def queue(self) -> str:
        return f"live-{self.name}"

    @property
    def reads_scores(self) -> bool:
        """Whether another rule's score, or a person's label, can give it work."""
        return bool(self.where) or any(evaluator.name == DIAGNOSIS for evaluator in self.evaluators)


def load_rules(project: Project) -> list[LiveRule]:
    """Raises BadInput, naming the file, the line and the cause."""
    rules: list[LiveRule] = []
    for place, entry in enumerate(project.settings.live):
        rule = _rule(project, entry, place)
        with project.settings.located("live", place):
            _check(project, rule, rules)
        rules.append(rule)
    return rules


def _rule(project: Project, entry: Any, place: int) -> LiveRule:
    settings = project.settings
    with settings.located("live", place):
        if isinstance(entry, dict):  # Evaluators fill in their own variables.
            entry = {k: v if isinstance(v, list) else expanded(v, (k,)) for k, v in entry.items()}
        keys = validated(_Keys, entry)
    concurrency, more = _CONCURRENCY, [DIAGNOSIS] * keys.diagnose
    if isinstance(keys.evaluators, str):
        suite = load_suite(settings.folder / Path(keys.evaluators).expanduser(), settings)
        suite = replace(suite, evaluator_entries=[*suite.evaluator_entries, *more])
        evaluators, concurrency = suite.evaluators(), suite.concurrency
    else:
        entries = [] if keys.evaluators is None else keys.evaluators
        try:
            entries = entries + more if isinstance(entries, list) else entries
            evaluators = create_evaluators(entries, settings.folder, settings.judge, settings.scores)
        except InvalidValue as error:
            with settings.located(*(() if error.location[:1] == ("judge",) else ("live", place))):
                raise
    return LiveRule(keys.name, keys.where, keys.sample, evaluators, keys.daily_budget_usd, concurrency)


def _check(project: Project, rule: LiveRule, earlier: list[LiveRule]) -> None:
    if not (0 < len(rule.name) <= 64 and rule.name.isprintable()):
        raise InvalidValue("must be one line of 1 to 64 characters", ["name"])
    if any(other.name == rule.name for other in earlier):
        raise InvalidValue(f"two rules are named {rule.name!r}", ["name"])
    if not rule.evaluators:
        raise InvalidValue("a rule needs at least one, or `diagnose: true`", ["evaluators"])
    versions = {e.name: e.fingerprint for other in earlier for e in other.evaluators if e.name != DIAGNOSIS}
    for evaluator in rule.evaluators:
        if versions.get(evaluator.name, evaluator.fingerprint) != evaluator.fingerprint:
            problem = f"an earlier rule has a different {evaluator.name!r}; give this one another `name`"
            raise InvalidValue(problem, ["evaluators"])
    if rule.where:
        try:
            with suppress(Unreachable):  # `serve` starts while its store is down.
                project.store.parse(rule.where)
        except BadInput as error:
            raise InvalidValue(str(error), ["where"]) from None
