"""The `alerts` section of the settings."""

from contextlib import suppress
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, field_validator, model_validator

from ...formats.yaml_file import expanded
from ...model.errors import BadInput, Unreachable
from ...model.validation import InvalidValue, validated
from ...project.project import Project
from ...store.query_values import length_ms
from .delivery import is_deliverable

When = Literal["error_rate", "pass_rate", "p95_latency", "spending", "silence", "finding", "scoring"]

# Each kind's limit, with an example.
_LIMITS = {
    "error_rate": ("above", "0.1 for 10%"),
    "pass_rate": ("below", "0.9 for 90%"),
    "p95_latency": ("above", "5000 for 5 seconds"),
    "spending": ("above", "20 for $20"),
}
_ENOUGH_FOR_A_RATE = 20
_ENOUGH_OTHERWISE = {"finding": 1, "scoring": 5}


class AlertRule(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False)

    name: str = Field(pattern=r"^[^\x00-\x1f]{1,64}$")  # Its state is stored under this.
    when: When
    where: str | None = None
    window: str = "1h"
    above: float | None = Field(None, ge=0)
    below: float | None = Field(None, ge=0)
    score: str | None = None  # For `pass_rate`. Default: each run's verdict.
    min_runs: int | None = Field(None, ge=1)
    notify: list[SecretStr] = Field(min_length=1)

    @field_validator("notify", mode="before")
    @classmethod
    def _one_is_a_list_of_one(cls, value: Any) -> Any:
        return [value] if isinstance(value, str) else value

    @field_validator("above", "below", mode="before")
    @classmethod
    def _percent_is_a_share(cls, value: Any) -> Any:
        with suppress(ValueError):
            return float(value[:-1]) / 100 if isinstance(value, str) and value.endswith("%") else value
        return value

    @field_validator("window")
    @classmethod
    def _is_a_length(cls, window: str) -> str:
        try:
            length_ms(window, "it")
        except BadInput as error:
            raise ValueError(str(error)) from None
        return window

    @model_validator(mode="after")
    def _has_its_keys(self) -> Self:
        needed, example = _LIMITS.get(self.when, (None, None))
        if needed and getattr(self, needed) is None:
            raise ValueError(f"{self.when} needs `{needed}`, such as {example}")
        usable = {needed, self.when == "pass_rate" and "score"}
        usable.add(self.when not in ("spending", "silence") and "min_runs")
        for key in ("above", "below", "score", "min_runs"):
            if getattr(self, key) is not None and key not in usable:
                raise ValueError(f"`{key}` means nothing for {self.when}")
        if self.when.endswith("_rate") and (self.limit > 1 or self.above == 1 or self.below == 0):
            raise ValueError(f"`{needed}` is a share between 0 and 1, such as {example}")
        return self

    @property
    def limit(self) -> float:
        return self.above or self.below or 0.0

    @property
    def window_ms(self) -> int:
        return length_ms(self.window, "window")

    @property
    def enough_runs(self) -> int:
        return self.min_runs or _ENOUGH_OTHERWISE.get(self.when, _ENOUGH_FOR_A_RATE)


def built_in_rules(rules: list[AlertRule]) -> list[AlertRule]:
    """Every address learns that scoring has stopped, unless a rule says who should."""
    if not rules or any(rule.when == "scoring" for rule in rules):
        return []
    return [AlertRule(name="scoring", when="scoring", notify=[url for rule in rules for url in rule.notify])]


def load_rules(project: Project) -> list[AlertRule]:
    """Raises BadInput, naming the file, the line and the cause."""
    rules: list[AlertRule] = []
    for place, entry in enumerate(project.settings.alerts):
        with project.settings.located("alerts", place):
            rule = validated(AlertRule, expanded(entry))
            if any(other.name == rule.name for other in rules):
                raise InvalidValue(f"two alerts are named {rule.name!r}", ["name"])
            for number, url in enumerate(rule.notify, 1):
                if not is_deliverable(url.get_secret_value()):  # It is a secret, so it is not quoted.
                    problem = f"address {number} is no Apprise URL, such as slack://… or jsons://HOST/PATH"
                    raise InvalidValue(problem, ["notify"])
            try:
                with suppress(Unreachable):  # `serve` starts while its store is down.
                    project.store.parse(rule.where)
            except BadInput as error:
                raise InvalidValue(str(error), ["where"]) from None
        rules.append(rule)
    return rules
