"""What an operator may tell enrichment."""

from pydantic import BaseModel, ConfigDict, Field

from ..model.score_kinds import ScoreKind
from ..model.usage import Amount


class Price(BaseModel):
    """US dollars per million tokens. Cache tokens cost as much as other input unless priced here."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    input: Amount
    output: Amount
    cache_read: Amount | None = None
    cache_write: Amount | None = None


class EnrichSettings(BaseModel):
    model_config = ConfigDict(extra="forbid")

    # By model name, in which `*` stands for any text. These beat the price table.
    prices: dict[str, Price] = Field(default_factory=dict)
    # Keys of span, log or resource attributes to copy onto each run.
    attributes: list[str] = Field(default_factory=list)
    # Scales and categories, by the score's name.
    scores: dict[str, ScoreKind] = Field(default_factory=dict)
