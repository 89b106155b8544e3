"""The rates that a plan's percentage is taken of. There is no I/O here."""

from datetime import datetime
from decimal import Decimal
from enum import StrEnum

import msgspec

from ..chat.pricing import EXACT, Rates
from ..chat.usage import Usage


class BillingOrigin(StrEnum):
    CATALOG = "catalog"
    INVOICE = "invoice"


class BilledRates(msgspec.Struct, frozen=True, gc=False):
    """One tier of a billing price, in dollars per million tokens. Records and statements store it."""

    input: Decimal
    cached_input: Decimal
    output: Decimal
    origin: BillingOrigin
    dated: datetime

    def cost(self, uncached_input: int, cached_input: int, output: int) -> Decimal:
        usage = Usage(uncached_input + cached_input, output, cached_input)
        return Rates(self.input, self.output, self.cached_input).cost(usage)


def percent_of(amount: Decimal, percentage: Decimal) -> Decimal:
    return EXACT.scaleb(EXACT.multiply(amount, percentage), -2)
