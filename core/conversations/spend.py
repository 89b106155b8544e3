"""What an agent's production traffic cost, at list prices."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from decimal import Decimal
from functools import cached_property

from sqlalchemy import ARRAY, DateTime, bindparam, func, select

from ..agents.tables import Agent
from ..catalog.prices import ListPrice, price_at
from ..catalog.reported import catalog_models, reported_prices
from ..catalog.tables import PriceOrigin
from ..chat.pricing import EXACT, Price, Rates, total
from ..chat.usage import Usage
from ..kit.clock import HOUR, MICROSECOND, hour_of
from ..kit.database import Session
from ..kit.refusals import invalid
from .state import Facts
from .tables import ConversationTally, TokenTally
from .tallies import BANDS, TOKEN_COLUMNS
from .values import MAIN_STEP, ModelCall

DEFAULT_DAYS = 30
MAX_DAYS = 400

Prices = Mapping[str, Sequence[ListPrice]]


def rates_in_band(price: Price | None, band: int) -> Rates | None:
    """None also if the price has a threshold inside the band, where calls on its two sides are mixed."""
    ceiling = next((each for each in BANDS if each > band), None)
    if price is None or any(band < tier.above_input_tokens < (ceiling or 10**18) for tier in price.tiers):
        return None
    return price.rates_for(band + 1)


@dataclass(frozen=True)
class Line:
    """Calls of one step and model that pay one rate."""

    step: str
    model: str | None
    band: int
    calls: int
    calls_without_usage: int
    calls_without_caching: int
    usage: Usage
    price: Price | None

    def rates_at(self, price: Price | None) -> Rates | None:
        return rates_in_band(price, self.band)

    @property
    def has_usage(self) -> bool:
        return self.calls > self.calls_without_usage

    @cached_property
    def cost(self) -> Decimal | None:
        rates = self.rates_at(self.price)
        return rates.cost(self.usage) if rates and self.has_usage else None


@dataclass(frozen=True)
class Figures:
    lines: list[Line]

    def sum(self, of: Callable[[Line], int]) -> int:
        return sum(map(of, self.lines))

    @property
    def priced(self) -> list[Line]:
        return [line for line in self.lines if line.cost is not None]

    @property
    def cost(self) -> Decimal | None:
        """Of the calls that have usage and a price. None if there are none."""
        return total(line.cost for line in self.priced) if self.priced else None

    @property
    def unpriced_calls(self) -> int:
        return self.sum(lambda line: line.calls - line.calls_without_usage if line.cost is None else 0)

    @property
    def cache_tokens_at_input_rate(self) -> int:
        rated = ((line.rates_at(line.price), line.usage) for line in self.lines)
        return sum(rates.cache_tokens_without_a_rate(usage) for rates, usage in rated if rates)

    def cost_at(self, price: Price) -> Decimal | None:
        """What the priced calls' tokens would have cost at another price."""
        rated = ((line.rates_at(price), line.usage) for line in self.priced)
        return total(rates.cost(usage) if rates else None for rates, usage in rated) if self.priced else None

    def by(self, name: Callable[[Line], str | None]) -> dict[str | None, "Figures"]:
        """Costliest first, and then by tokens."""
        groups: defaultdict[str | None, Figures] = defaultdict(lambda: Figures([]))
        for line in self.lines:
            groups[name(line)].lines.append(line)

        def weight(group: tuple[str | None, Figures]) -> tuple[Decimal, int, int, str]:
            key, own = group
            tokens = own.sum(lambda line: line.usage.input + line.usage.output)
            return (-(own.cost or Decimal(0)), -tokens, -own.sum(lambda line: line.calls), key or "")

        return dict(sorted(groups.items(), key=weight))


@dataclass
class Spend:
    since: datetime
    figures: Figures
    step: str
    """The step that adoption, checks and projections follow."""
    catalog_uids: Mapping[str | None, str]
    """For each of the traffic's model names that is in the catalog."""
    conversations: int = 0
    with_known_cost: int = 0
    reporting: int = 0
    reported_cost: Decimal = field(default_factory=Decimal)

    @property
    def followed(self) -> Figures:
        return Figures([line for line in self.figures.lines if line.step == self.step])


async def spend_of(session: Session, agent: Agent, now: datetime, days: int = DEFAULT_DAYS) -> Spend:
    if not 1 <= days <= MAX_DAYS:
        raise invalid(f"Spend cannot cover {days} days.", f"Ask for 1 to {MAX_DAYS}.")
    since = hour_of(now - timedelta(days=days))
    # An hour ahead, for a sender whose clock is a little fast.
    window = [
        (table.agent_uid == agent.uid, table.hour >= since, table.hour <= now + HOUR)
        for table in (TokenTally, ConversationTally)
    ]
    names = (await session.scalars(select(TokenTally.model).where(*window[0]).distinct())).all()
    prices, in_catalog = await reported_prices(session, names), await catalog_models(session, names)

    # The window is cut wherever a price changes, and PostgreSQL adds up each stretch.
    changes = {hour_of(listed.effective_at) for history in prices.values() for listed in history}
    starts = sorted({since, *(change for change in changes if since < change <= now)})
    cuts = bindparam("cuts", starts, type_=ARRAY(DateTime(timezone=True)))

    def price_in(stretch: int, model: str) -> Price | None:
        return price_in_hour(prices, model, starts[stretch - 1], now)

    key = (func.width_bucket(TokenTally.hour, cuts), TokenTally.step, TokenTally.model, TokenTally.band)
    sums = (func.sum(getattr(TokenTally, column)) for column in TOKEN_COLUMNS)
    lines = []
    for stretch, step, model, band, *summed in await session.execute(
        select(*key, *sums).where(*window[0]).group_by(*key)
    ):
        calls, without_usage, without_caching, input_, output, cached, written, for_an_hour = map(int, summed)
        usage = Usage(input_, output, cached, written, for_an_hour)
        lines.append(
            Line(
                step,
                model or None,
                band,
                calls,
                without_usage,
                without_caching,
                usage,
                price_in(stretch, model),
            )
        )
    figures = Figures(lines)
    followed = agent.step or next(iter(figures.by(lambda line: line.step)), None) or MAIN_STEP
    spend = Spend(since, figures, followed, {name: model.uid for name, model in in_catalog.items()})

    counted = (ConversationTally.conversations, ConversationTally.reporting, ConversationTally.reported_cost)
    group = (func.width_bucket(ConversationTally.hour, cuts), ConversationTally.models)
    rows = await session.execute(select(*group, *map(func.sum, counted)).where(*window[1]).group_by(*group))
    for stretch, models, conversations, reporting, reported_cost in rows:
        priced = bool(models) and all(price_in(stretch, model) for model in models)
        spend.conversations += int(conversations)
        spend.with_known_cost += int(conversations if priced else reporting)
        spend.reporting += int(reporting)
        spend.reported_cost = EXACT.add(spend.reported_cost, reported_cost)
    return spend


def call_costs(facts: Facts, started_at: datetime, prices: Prices, now: datetime) -> Iterable[Decimal | None]:
    """By the same rules as the tallies, so that conversations add up to the spend."""

    def cost(call: ModelCall) -> Decimal | None:
        price = price_in_hour(prices, facts.model_of(call) or "", hour_of(call.at or started_at), now)
        if price is None or call.usage is None:
            return None
        return price.rates_for(0 if call.summed else call.usage.input).cost(call.usage)

    return map(cost, facts.calls)


def price_in_hour(prices: Prices, model: str, hour: datetime, now: datetime) -> Price | None:
    """A price that was set during an hour covers all of that hour.

    The operator's first price reaches back too: it says what the model costs, and is usually given after an import.
    """
    history = prices.get(model, ())
    own = [hour_of(listed.effective_at) for listed in history if listed.origin is PriceOrigin.OPERATOR]
    listed = price_at(history, min(now, max([hour, *own[:1]]) + HOUR - MICROSECOND))
    return listed.price if listed else None
