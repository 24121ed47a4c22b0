"""The shape of the judge's reply, and reading one."""

import json
import re
from functools import cache, lru_cache
from typing import Any, Literal, get_args

from pydantic import BaseModel, Field, field_validator

from ...model.errors import BadInput
from ...model.validation import validated
from ...model.values import Text, plain_json
from .rubrics import Listing

Level = Literal["met", "partly_met", "not_met"]

MAX_IMPROVEMENTS = 3
_KINDS = ("invented_data", "false_claim", "harmful_action", "other")
PARTIES = ("agent", "user", "tool")
_MOST_LISTED = 20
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


class Claim(Quote):
    reason: Text = ""


class CheckedRule(BaseModel):
    rule: Text
    evidence: list[Quote] = Field(default_factory=list)
    reason: Text = ""
    kept: bool


class Opinion(BaseModel):
    unsupported_claims: list[Claim] = Field(default_factory=list)
    rules: list[CheckedRule] = Field(default_factory=list)
    ratings: dict[str, Rating]
    critical_failures: list[CriticalFailure]
    at_fault: Text | None = None
    first_wrong_step: int | None = None
    improvements: list[Text] = Field(default_factory=list)


def criterion_keys(count: int) -> list[str]:
    return [f"criterion_{number}" for number in range(1, count + 1)]


def record(**properties: Any) -> dict[str, Any]:
    """The schema of an object, as strict APIs want it."""
    return {
        "type": "object",
        "properties": properties,
        "required": [*properties],
        "additionalProperties": False,
    }


def text_of(most: int) -> dict[str, Any]:
    """The schema of a text. The length stops a model that runs on."""
    return {"type": "string", "maxLength": most}


@cache
def reply_schema(criteria: int, lists: Listing | None = None) -> dict[str, Any]:
    """The JSON schema of the judge's reply, with a key for each criterion, so that none can be missed.

    A model writes the keys in order, so what it must work out comes before what it concludes.
    """

    def several(item: Any, most: int) -> dict[str, Any]:
        return {"type": "array", "items": item, "maxItems": most}

    text, quote = text_of(400), {"step": {"type": "integer"}, "quote": text_of(200)}
    evidence = several(record(**quote), 3)
    rating = record(evidence=evidence, reason=text, rating={"type": "string", "enum": [*get_args(Level)]})
    failure = record(evidence=evidence, reason=text, kind={"type": "string", "enum": [*_KINDS]})
    listed = {
        "unsupported_claims": record(**quote, reason=text),
        "rules": record(rule=text_of(200), evidence=evidence, reason=text, kept={"type": "boolean"}),
    }
    first: dict[str, Any] = (
        {lists: several(listed[lists], _MOST_LISTED)} if lists else {"checks": several(text, 8)}
    )
    return record(
        **first,
        ratings=record(**dict.fromkeys(criterion_keys(criteria), rating)),
        critical_failures=several(failure, 3),
        at_fault={"type": "string", "enum": [*PARTIES, "nobody"]},
        first_wrong_step={"type": ["integer", "null"]},
        improvements=several(text, MAX_IMPROVEMENTS),
    )


def json_object(text: str) -> Any:
    """The one object in a reply, which may stand in a code fence or in prose. Raises BadInput."""
    if thinking := _THINKING.match(text):
        text = text[thinking.end() :]
    try:
        return plain_json(json.loads(text[text.index("{") : text.rindex("}") + 1], strict=False))
    except (ValueError, RecursionError):
        raise BadInput("it is not one JSON object" if text.strip() else "it is empty") from None


@lru_cache(maxsize=256)  # A reply is read to decide whether to cache it, and again to grade it.
def read_opinion(text: str, criteria: int) -> Opinion:
    """Reads the judge's reply. Raises BadInput, saying why it is unusable."""
    opinion = validated(Opinion, json_object(text))
    if set(opinion.ratings) != set(criterion_keys(criteria)):
        raise BadInput(
            f"it rates {', '.join(opinion.ratings)[:100] or 'nothing'}, not criterion 1 to {criteria}"
        )
    return opinion
