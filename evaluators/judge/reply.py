"""The shape of the judge's reply, and reading one."""

import json
import re
from functools import cache, lru_cache
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field, field_validator

from ...model.errors import BadInput
from ...model.validation import validated
from ...model.values import Text, plain_json

Level = Literal["met", "partly_met", "not_met"]

MAX_IMPROVEMENTS = 3
_KINDS = ("invented_data", "false_claim", "harmful_action", "other")
_THINKING = re.compile(r"\s*<think>.*?</think>", re.DOTALL)


class Quote(BaseModel):
    step: int
    quote: Text


class Rating(BaseModel):
    evidence: list[Quote] = Field(default_factory=list)
    reason: Text = ""
    rating: Level

    @field_validator("rating", mode="before")
    @classmethod
    def _however_spelt(cls, value: Any) -> Any:
        return re.sub(r"[ -]", "_", value.strip().lower()) if isinstance(value, str) else value


class CriticalFailure(BaseModel):
    evidence: list[Quote] = Field(default_factory=list)
    reason: Text
    kind: Text = "other"


class Opinion(BaseModel):
    ratings: dict[str, Rating]
    critical_failures: list[CriticalFailure]
    first_wrong_step: int | None = None
    improvements: list[Text] = Field(default_factory=list)


def criterion_keys(count: int) -> list[str]:
    return [f"criterion_{number}" for number in range(1, count + 1)]


@cache
def reply_schema(criteria: int) -> dict[str, Any]:
    """The JSON schema of the judge's reply.

    A key for each criterion, so that none can be missed. The lengths stop a model that runs on.
    """

    def record(**properties: Any) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": properties,
            "required": [*properties],
            "additionalProperties": False,
        }

    def several(item: Any, most: int) -> dict[str, Any]:
        return {"type": "array", "items": item, "maxItems": most}

    text = {"type": "string", "maxLength": 400}
    evidence = several(record(step={"type": "integer"}, quote={"type": "string", "maxLength": 200}), 3)
    rating = record(evidence=evidence, reason=text, rating={"type": "string", "enum": [*get_args(Level)]})
    failure = record(evidence=evidence, reason=text, kind={"type": "string", "enum": [*_KINDS]})
    return record(
        ratings=record(**dict.fromkeys(criterion_keys(criteria), rating)),
        critical_failures=several(failure, 3),
        first_wrong_step={"type": ["integer", "null"]},
        improvements=several(text, MAX_IMPROVEMENTS),
    )


@lru_cache(maxsize=256)  # A reply is read to decide whether to cache it, and again to grade it.
def read_opinion(text: str, criteria: int) -> Opinion:
    """Reads the judge's reply.

    Raises BadInput, saying why the reply is unusable. One object may stand in a code fence or in prose.
    """
    if thinking := _THINKING.match(text):
        text = text[thinking.end() :]
    try:
        data = json.loads(text[text.index("{") : text.rindex("}") + 1], strict=False)
    except (ValueError, RecursionError):
        raise BadInput("it is not one JSON object" if text.strip() else "it is empty") from None
    opinion = validated(Opinion, plain_json(data))
    if set(opinion.ratings) != set(criterion_keys(criteria)):
        raise BadInput(
            f"it rates {', '.join(opinion.ratings)[:100] or 'nothing'}, not criterion 1 to {criteria}"
        )
    return opinion
