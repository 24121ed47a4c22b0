"""Scores as people have them: a scale, such as stars, or categories, each with its verdict."""

import re
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, field_validator, model_validator

from .errors import BadInput
from .score import PASS_MARK, Score, ScoreStatus
from .validation import choices
from .wording import brief

_PASSING = {
    *("pass", "passed", "true", "yes", "correct", "relevant", "success", "good"),
    *("positive", "thumbs_up"),
}
_FAILING = {
    *("fail", "failed", "false", "no", "incorrect", "irrelevant", "not_relevant", "failure", "bad"),
    *("negative", "thumbs_down"),
}
_FAULT = re.compile(
    r"(?i)toxic|hallucinat|bias|harmful|unsafe|offensive|profan|jailbreak|injection|pii|leak|refusal"
    r"|frustrat|violation|risk|distance|perplexity"
)
_NEGATED = re.compile(r"(?:^|_)(?:no|non|not|un(?!safe)|without)|free|resist|less$")


class ScoreKind(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    scale: tuple[float, float] | None = None  # The worst value, and the best.
    pass_mark: float | None = None  # The worst value that passes. Default: any better than the middle.
    categories: dict[str, Literal["pass", "fail", "skipped"]] | None = Field(None, min_length=1)

    @field_validator("categories", mode="before")
    @classmethod
    def _listed_ones_have_no_verdict(cls, value: Any) -> Any:
        return dict.fromkeys(map(str, value), "skipped") if isinstance(value, list) else value

    @model_validator(mode="after")
    def _is_one_kind(self) -> Self:
        if (self.scale is None) == (self.categories is None):
            raise ValueError("give either `scale`, such as [1, 5], or `categories`")
        if self.scale and self.scale[0] == self.scale[1]:
            raise ValueError("a scale goes from its worst value to its best, such as [1, 5]")
        if self.pass_mark is not None and not self._is_on_scale(self.pass_mark):
            raise ValueError("`pass_mark` must be a value of the `scale`")
        return self

    def score_for(self, given: str | float) -> Score:
        """Raises BadInput for what is none of its values."""
        if self.categories is not None:
            text = given if isinstance(given, str) else f"{given:g}"
            if not (known := [name for name in self.categories if _word(name) == _word(text)]):
                raise BadInput(
                    f"{brief(text, 60)!r} is no declared category; {choices(text, self.categories)}"
                )
            return Score(status=self.categories[known[0]], category=known[0])
        assert self.scale
        worst, best = self.scale
        if isinstance(given, str) or not self._is_on_scale(given):
            shown = repr(brief(given, 60)) if isinstance(given, str) else f"{given:g}"
            raise BadInput(f"{shown} is not on the scale from {worst:g} to {best:g}")
        if self.pass_mark is None:
            passes = abs(best - given) < abs(given - worst)
        else:
            passes = abs(best - given) <= abs(best - self.pass_mark)
        return Score(status="pass" if passes else "fail", value=given)

    def _is_on_scale(self, value: float) -> bool:
        return self.scale is not None and min(self.scale) <= value <= max(self.scale)


def plain_status(given: str | float) -> ScoreStatus:
    """Of a score that is not declared. A 2 may be of 5 stars or of 2 points, so it has no verdict."""
    if isinstance(given, str):
        return "pass" if _word(given) in _PASSING else "fail" if _word(given) in _FAILING else "skipped"
    return "skipped" if given > 1 else "pass" if given >= PASS_MARK else "fail"


def how_to_declare(name: str, given: str | float) -> str:
    what = f"{brief(given, 60)!r} is no verdict" if isinstance(given, str) else f"{given:g} is above 1"
    kind = "categories" if isinstance(given, str) else "scale"
    return f"{what}: declare the {kind} of {name!r} under `scores` in the settings"


def as_declared(name: str, score: Score, kind: ScoreKind | None) -> Score:
    """A score that came with the evidence, with the verdict that its declaration gives it."""
    sent: list[Any] = [score.category or score.details.get("label"), score.value]
    sent = [value for value in sent if isinstance(value, str | float | int)]
    if sent and not kind and _may_be_upside_down(name, score):
        remark = f"more may be worse: declare {name!r} under `scores` in the settings"
        return _with_remark(score, remark).model_copy(update={"status": "skipped"})
    if not sent or score.status == "error" or (not kind and score.status != "skipped"):
        return score
    if not kind:
        return _with_remark(score, how_to_declare(name, sent[0]))
    try:
        declared = kind.score_for(sent[0] if kind.categories else sent[-1])
    except BadInput as error:
        return _with_remark(score, str(error)).model_copy(update={"status": "error"})
    return score.model_copy(
        update={"status": declared.status, "category": declared.category or score.category}
    )


def _may_be_upside_down(name: str, score: Score) -> bool:
    """Whether a bare number or a yes decided a score that is named for a fault, such as `toxicity: 0.9`."""
    word = _word(str(score.category or score.details.get("label") or ""))
    is_bare = word in ("yes", "no", "true", "false") or (
        plain_status(word) == "skipped"
        and score.value is not None
        and plain_status(score.value) == score.status
    )
    return (
        is_bare
        and score.status != "skipped"
        and bool(_FAULT.search(name))
        and not _NEGATED.search(_word(name))
    )


def _with_remark(score: Score, remark: str) -> Score:
    explanation = f"{score.explanation} ({remark})" if score.explanation else remark
    return score.model_copy(update={"explanation": explanation})


def _word(text: str) -> str:
    return text.strip().casefold().replace(" ", "_").replace("-", "_")
