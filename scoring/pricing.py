"""What spanjudge's own calls of a model cost: a judge's, a simulated user's, or a finding's title."""

import time

from ..model.usage import Tokens
from ..project.project import Project


def model_cost(project: Project, provider: str, model: str, tokens: Tokens) -> float | None:
    """US dollars for these tokens, by the settings' `prices` or else today's list price. None if unknown."""
    from ..enrich.decide.prices import listed_cost, own_cost
    from ..enrich.observation import TokenCounts

    counts = TokenCounts(
        input=tokens.input_tokens,
        output=tokens.output_tokens,
        cache_read=tokens.cache_read_tokens,
        cache_write=tokens.cache_write_tokens,
    )
    own = own_cost(project.settings.prices, (model,), counts)
    return listed_cost(model, provider, time.time_ns(), counts) if own is None else own
