"""What an answer of the operator's model costs a workspace. There is no I/O here."""

from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal

import msgspec

from ..chat.pricing import Price, Rates
from ..chat.usage import Usage
from ..plans.rates import BilledRates, BillingOrigin, percent_of


class Tariff(msgspec.Struct, frozen=True, gc=False):
    """All that it takes to bill one answer, even once its agent is gone. Records store it."""

    workspace_uid: str
    agent: str
    model: str
    current_model: str
    plan_uid: str
    percentage: Decimal
    price: BilledRates

    def charge(self, usage: Usage) -> Decimal:
        cost = self.price.cost(usage.input - usage.cached, usage.cached, usage.output)
        return percent_of(cost, self.percentage)


@dataclass(frozen=True)
class BillingPrice:
    """What the current model charges, by a source that the workspace cannot write to."""

    price: Price
    origin: BillingOrigin
    dated: datetime

    def rates_for(self, input_tokens: int) -> BilledRates:
        rates = self.price.rates_for(input_tokens)
        cached = rates.input if rates.cached_input is None else rates.cached_input
        return BilledRates(rates.input, cached, rates.output, self.origin, self.dated)


@dataclass(frozen=True)
class Terms:
    workspace_uid: str
    agent: str
    models: tuple[str, str]
    """The operator's, and the current model that it stands in for."""
    plan_uid: str
    percentage: Decimal
    prices: list[BillingPrice]
    """The one in force, and then any that are announced for later."""

    @property
    def rates(self) -> Rates:
        """What the workspace pays now, in the lowest tier."""
        billed = self.prices[0].rates_for(0)
        input_, output, cached = (
            percent_of(rate, self.percentage) for rate in (billed.input, billed.output, billed.cached_input)
        )
        return Rates(input_, output, cached)

    def tariff(self, input_tokens: int, moment: datetime) -> Tariff:
        price = next((each for each in reversed(self.prices) if each.dated <= moment), self.prices[0])
        return Tariff(
            self.workspace_uid,
            self.agent,
            *self.models,
            self.plan_uid,
            self.percentage,
            price.rates_for(input_tokens),
        )
