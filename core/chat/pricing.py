"""What a model call costs. Exact, never rounded, and free of I/O."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Context, Decimal, Inexact

from .usage import Usage

# Wide enough for any sum of accepted prices. The trap turns a silent rounding into a fault.
EXACT = Context(prec=60, traps=[Inexact])


@dataclass(frozen=True)
class Rates:
    """Dollars per million tokens. A cache bucket without a rate is billed as ordinary input."""

    input: Decimal
    output: Decimal
    cached_input: Decimal | None = None
    cache_write: Decimal | None = None
    above_input_tokens: int = 0
    cache_write_1h: Decimal | None = None

    def cost(self, usage: Usage) -> Decimal:
        buckets = [
            (usage.input - usage.cached - usage.cache_write, self.input),
            (usage.output, self.output),
            *self._cache_buckets(usage),
        ]
        per_million = Decimal(0)
        for tokens, rate in buckets:
            if tokens:
                per_million = EXACT.fma(tokens, self.input if rate is None else rate, per_million)
        return EXACT.scaleb(per_million, -6)

    def cache_tokens_without_a_rate(self, usage: Usage) -> int:
        return sum(tokens for tokens, rate in self._cache_buckets(usage) if rate is None)

    def _cache_buckets(self, usage: Usage) -> list[tuple[int, Decimal | None]]:
        return [
            (usage.cached, self.cached_input),
            (usage.cache_write - usage.cache_write_1h, self.cache_write),
            (usage.cache_write_1h, self.cache_write if self.cache_write_1h is None else self.cache_write_1h),
        ]


@dataclass(frozen=True)
class Price:
    tiers: tuple[Rates, ...]
    """In rising order. A call whose input passes a tier's threshold pays that tier for all its tokens."""

    def rates_for(self, input_tokens: int) -> Rates:
        for tier in reversed(self.tiers):
            if input_tokens > tier.above_input_tokens:
                return tier
        return self.tiers[0]

    def cost(self, usage: Usage) -> Decimal:
        return self.rates_for(usage.input).cost(usage)


def total(costs: Iterable[Decimal | None]) -> Decimal | None:
    """One unknown cost makes the total unknown."""
    result = Decimal(0)
    for cost in costs:
        if cost is None:
            return None
        result = EXACT.add(result, cost)
    return result
