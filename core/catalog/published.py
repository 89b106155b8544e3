"""Published list prices, from the genai-prices package.

That package also matches names by prefix and pattern, which would price a model as its namesake. Only a
model's own id and its listed aliases count here.
"""

import re
from datetime import UTC, datetime, time
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING

from ..chat.pricing import Price, Rates
from .known import KNOWN_BY_URL

if TYPE_CHECKING:
    from genai_prices import types

# Bedrock's ids are its own, so they too say whose price applies.
MAKERS = ("openai", "anthropic", "google", "aws")
SINCE_ALWAYS = datetime(1970, 1, 1, tzinfo=UTC)


@lru_cache(maxsize=4096)
def _find(name: str, base_url: str | None) -> "types.ModelInfo | None":
    """Slow on first use, so call the functions below in a thread."""
    from genai_prices import data_snapshot

    providers = {provider.id: provider for provider in data_snapshot.get_snapshot().providers}
    if known := KNOWN_BY_URL.get(base_url or ""):
        sources = [providers[known.name]]
    else:
        hosts = [
            provider for provider in providers.values() if re.match(provider.api_pattern, base_url or "")
        ]
        # An unknown URL that serves a maker's own model is a proxy for it, and the list price is the maker's.
        sources = hosts or [providers[maker] for maker in MAKERS]

    models = [model for provider in sources for model in provider.models]
    wanted = name.lower()
    exact = (model for model in models if model.id.lower() == wanted)
    return next(exact, None) or next((model for model in models if _is_alias(wanted, model.match)), None)


def published_id(name: str) -> str | None:
    """One id for a model and all of its aliases."""
    return found.id if (found := _find(name, None)) else None


def published_prices(name: str, base_url: str | None = None) -> dict[datetime, Price]:
    """A model's prices by the time each began, or nothing."""
    from genai_prices import types

    if (found := _find(name, base_url)) is None:
        return {}
    listed = found.prices
    prices: dict[datetime, Price] = {}
    for entry in listed if isinstance(listed, list) else [types.ConditionalPrice(prices=listed)]:
        price = _price(entry.prices)
        # A price that changes with the hour, or is not by the token alone, cannot be stated here. Better none.
        if price is None or isinstance(entry.constraint, types.TimeOfDateConstraint):
            return {}
        start = (
            datetime.combine(entry.constraint.start_date, time(), UTC) if entry.constraint else SINCE_ALWAYS
        )
        prices[start] = price
    return prices


def _is_alias(name: str, clause: "types.MatchLogic") -> bool:
    from genai_prices import types

    if isinstance(clause, types.ClauseOr):
        return any(_is_alias(name, option) for option in clause.or_)
    if isinstance(clause, types.ClauseStartsWith) and name.startswith(prefix := clause.starts_with.lower()):
        # Anthropic's snapshots are listed by prefix alone. Only a date may follow it.
        return len(prefix) >= len(re.sub(r"-20\d{6}\Z", "", name))
    return isinstance(clause, types.ClauseEquals) and name == clause.equals.lower()


def _price(listed: "types.ModelPrice") -> Price | None:
    if listed.requests_kcount:
        return None
    units = (
        listed.input_mtok,
        listed.output_mtok,
        listed.cache_read_mtok,
        listed.cache_write_mtok,
        listed.cache_write_1h_mtok,
    )
    thresholds = {0} | {tier.start for unit in units for tier in getattr(unit, "tiers", ())}
    tiers = []
    for threshold in sorted(thresholds):
        input_, output, cached, written, written_1h = (_rate(unit, threshold) for unit in units)
        if input_ is None or output is None:
            return None
        tiers.append(Rates(input_, output, cached, written, threshold, written_1h))
    return Price(tuple(tiers))


def _rate(unit: "Decimal | types.TieredPrices | None", threshold: int) -> Decimal | None:
    if unit is None or isinstance(unit, Decimal):
        return unit
    return next((tier.price for tier in reversed(unit.tiers) if tier.start <= threshold), unit.base)
