"""What tokens cost: the operator's prices, else those of the genai-prices package. Nothing is fetched."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING

from ...model.values import from_nanos
from ..observation import TokenCounts
from ..settings import Price

if TYPE_CHECKING:
    from decimal import Decimal

    from genai_prices.types import ModelInfo, TieredPrices

# Prices change by the date, and a few by the half hour of the day.
_PERIOD_NS = 1800 * 10**9
_LONGEST_NAME = 256
_LOCAL_SERVER = re.compile(r"ollama|(?:hosted.)?vllm|llama.?cpp|llamafile|lm.?studio|sglang", re.IGNORECASE)
# Only models that one runs oneself are named by a file, or tagged as Ollama does.
_LOCAL_MODEL = re.compile(r"\.gguf$|:(?:latest$|[\d.]+b\b)", re.IGNORECASE)
# Such as global.anthropic.claude-sonnet-4-6, which may be the end of an ARN.
_BEDROCK_ID = re.compile(
    r"(?<![^/:])(?:[a-z-]{2,6}\.)?(?:anthropic|amazon|meta|mistral|cohere|ai21|deepseek|openai|qwen|writer)\.[^/]+$"
)

# For each size of input above which prices change, highest first: dollars per million for each of the rates.
_Rates = list[tuple[int, tuple[float | None, ...]]]


def own_cost(prices: dict[str, Price], names: tuple[str | None, ...], tokens: TokenCounts) -> float | None:
    """An exact name wins, then the longest pattern."""
    if not prices:
        return None
    known = [name for name in names if name]
    keys = [name for name in known if name in prices] or sorted(
        (key for key in prices if any(fnmatchcase(name, key.replace("[", "[[]")) for name in known)),
        key=lambda key: (-len(key), key),
    )
    if not keys:
        return None
    price = prices[keys[0]]
    return _cost(tokens, price.input, price.output, price.cache_read, price.cache_write)


def listed_cost(model: str | None, provider: str | None, at_ns: int, tokens: TokenCounts) -> float | None:
    """At the price that held when the call was made."""
    if not model or len(model) + len(provider or "") > _LONGEST_NAME:
        return None
    rates = _rates(model, provider, at_ns // _PERIOD_NS)
    if rates is None:
        return None
    size = tokens.input or 0
    for start, tier in rates:
        if size > start:
            return _cost(tokens, *tier)
    return None


def _tier(rate: list[tuple[int, float]], size: int) -> float | None:
    return next((price for start, price in rate if size > start), None)


def _cost(tokens: TokenCounts, *rates: float | None) -> float:
    fresh, output, cache_read, cache_write = rates
    fresh = fresh or 0.0
    read, written = tokens.cache_read or 0, tokens.cache_write or 0
    return (
        max(0, (tokens.input or 0) - read - written) * fresh
        + read * (fresh if cache_read is None else cache_read)
        + written * (fresh if cache_write is None else cache_write)
        + (tokens.output or 0) * (output or 0.0)
    ) / 1e6


@lru_cache(maxsize=4096)
def _rates(model: str, provider: str | None, period: int) -> _Rates | None:
    """The package's own calculation takes longer than all the rest of a run, so only its table is used."""
    from genai_prices.types import ModelPrice

    listed = _listed_model(model, provider)
    if listed is None:
        return None
    # A call of unknown time gets the last price listed, which keeps a run independent of today's date.
    prices = listed.get_prices(from_nanos(period * _PERIOD_NS if period else 2**62))
    own = prices.input_mtok, prices.output_mtok, prices.cache_read_mtok, prices.cache_write_mtok
    rates = tuple(map(_tiers, own))
    if not any(rates) and prices != ModelPrice():  # It is priced by something other than tokens.
        return None
    starts = sorted({-1, *(start for rate in rates for start, _ in rate)}, reverse=True)
    return [(start, tuple(_tier(rate, start + 1) for rate in rates)) for start in starts]


def _tiers(price: "Decimal | TieredPrices | None") -> list[tuple[int, float]]:
    from genai_prices.types import TieredPrices

    if not isinstance(price, TieredPrices):
        return [] if price is None else [(-1, float(price))]
    return sorted([(-1, float(price.base)), *((t.start, float(t.price)) for t in price.tiers)], reverse=True)


@lru_cache(maxsize=1024)
def _listed_model(model: str, provider: str | None) -> "ModelInfo | None":
    from genai_prices.data_snapshot import get_snapshot  # Takes half a second.

    # Senders name a framework as the provider, or call any compatible server "openai".
    prefix, _, bare = model.replace(":", "/", 1).rpartition("/")
    attempts = [(model, provider), (model, None), *([(bare, prefix), (bare, None)] if prefix else [])]
    if bedrock := _BEDROCK_ID.search(model):
        attempts.insert(0, (bedrock[0], "aws"))
    is_local = (
        _LOCAL_SERVER.match(provider or "") or _LOCAL_SERVER.match(prefix) or _LOCAL_MODEL.search(model)
    )
    for name, seller in [] if is_local else attempts:
        try:
            return get_snapshot().find_provider_model(name, None, seller, None)[1]
        except LookupError:
            continue
    return None
