"""What a period's conversations cost, with the tokens and rates behind the figure. There is no I/O here."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from fractions import Fraction
from functools import cache
from typing import NamedTuple

from ..catalog.prices import price_at
from ..catalog.tables import PriceOrigin
from ..chat.pricing import Price
from ..chat.usage import Usage
from ..conversations.spend import Prices, price_in_hour, rates_in_band
from ..kit.clock import hour_of
from ..stats.sums import Moments
from .periods import Period
from .sums import UNITS_A_DOLLAR, Bucket, Column, in_units, pairs_of

ONE_TOKEN = {
    Bucket.UNCACHED_INPUT: Usage(1, 0),
    Bucket.CACHED_INPUT: Usage(1, 0, cached=1),
    Bucket.CACHE_WRITE: Usage(1, 0, cache_write=1),
    Bucket.CACHE_WRITE_1H: Usage(1, 0, cache_write=1, cache_write_1h=1),
    Bucket.OUTPUT: Usage(0, 1),
}


class Charge(NamedTuple):
    model: str
    bucket: Bucket
    rate: int
    """Of one token, in units."""


@dataclass
class Cost:
    period: Period
    priced: Moments = field(default_factory=Moments)
    """Of each priced conversation's cost, in units."""
    reported: Moments = field(default_factory=Moments)
    """The part of that which is the conversations' own word, for want of usage or a list price."""
    tokens: Counter[Charge] = field(default_factory=Counter)

    @property
    def per_conversation(self) -> Fraction | None:
        return Fraction(self.priced.total, self.priced.count * UNITS_A_DOLLAR) if self.priced.count else None


def price_changes(prices: Prices) -> set[datetime]:
    return {hour_of(listed.effective_at) for history in prices.values() for listed in history}


def actual_cost(period: Period, prices: Prices, now: datetime, metered: Collection[str] = ()) -> Cost:
    """At the prices of the time. The period must have been cut at each change of them."""
    return _cost(period, lambda model, since: price_in_hour(prices, model, hour_of(since), now), metered)


def baseline_cost(period: Period, prices: Prices, until: datetime, metered: Collection[str] = ()) -> Cost:
    """At each model's lowest price from the end of the period, which is the switch, to `until`."""

    def in_force(model: str) -> Iterator[Price | None]:
        history = prices.get(model, ())
        for moment in (
            period.until,
            *(each.effective_at for each in history if period.until < each.effective_at < until),
        ):
            yield listed.price if (listed := price_at(history, moment)) else None
        # The prices of the operator's first hour reach back, as they do for the cost that this is set against.
        own = [each for each in history if each.origin is PriceOrigin.OPERATOR]
        if own and period.until < own[0].effective_at:
            yield from (e.price for e in own if hour_of(e.effective_at) == hour_of(own[0].effective_at))

    @cache
    def lowest(model: str) -> Price | None:
        own = Counter[Column]()
        for group in period.groups:
            own.update(
                {
                    c: n
                    for c, n in zip(group.shape.columns, group.sums.tokens, strict=True)
                    if c.model == model
                }
            )

        def weight(price: Price) -> tuple[int, int]:
            rates = [(_rate(price, column), tokens) for column, tokens in own.items()]
            return sum(rate is None for rate, _ in rates), sum((rate or 0) * tokens for rate, tokens in rates)

        return min(filter(None, in_force(model)), key=weight, default=None)

    return _cost(period, lambda model, _: lowest(model), metered)


def _rate(price: Price | None, column: Column) -> int | None:
    rates = rates_in_band(price, column.band)
    return in_units(rates.cost(ONE_TOKEN[column.bucket])) if rates else None


def _cost(
    period: Period, price_of: Callable[[str, datetime], Price | None], metered: Collection[str]
) -> Cost:
    """On a `metered` model, which the operator serves, a conversation costs what it reports, as billed."""
    cost = Cost(period)

    @cache
    def rate_of(column: Column, since: datetime) -> int | None:
        return _rate(price_of(column.model, since), column)

    for group in period.groups:
        columns, sums = group.shape.columns, group.sums
        rates = [rate for column in columns if (rate := rate_of(column, group.since)) is not None]
        is_metered = group.shape.reports_cost and any(column.model in metered for column in columns)
        if is_metered or not columns or len(rates) < len(columns):
            cost.priced.merge(sums.reported_cost)
            cost.reported.merge(sums.reported_cost)
            continue
        total = sum(rate * tokens for rate, tokens in zip(rates, sums.tokens, strict=True))
        squares = sum(
            rates[a] * rates[b] * product * (1 if a == b else 2)
            for (a, b), product in zip(pairs_of(list(range(len(rates)))), sums.products, strict=True)
        )
        cost.priced.merge(Moments(sums.conversations, total, squares))
        for column, rate, tokens in zip(columns, rates, sums.tokens, strict=True):
            cost.tokens[Charge(column.model, column.bucket, rate)] += tokens
    return cost
