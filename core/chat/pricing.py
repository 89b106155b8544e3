"""What a model call costs. Exact, never rounded, and free of I/O."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Context, Decimal, Inexact, localcontext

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


@dataclass(frozen=True)
class Price:
    tiers: tuple[Rates, ...]
    """In rising order. A call whose input passes a tier's threshold pays that tier for all its tokens."""

    def cost(self, usage: Usage) -> Decimal:
        rates = next((t for t in reversed(self.tiers) if usage.input > t.above_input_tokens), self.tiers[0])
        buckets = (
            (usage.input - usage.cached - usage.cache_write, rates.input),
            (usage.cached, rates.cached_input),
            (usage.cache_write, rates.cache_write),
            (usage.output, rates.output),
        )
        with localcontext(EXACT):
            per_million = sum(tokens * (rates.input if rate is None else rate) for tokens, rate in buckets)
            return Decimal(per_million).scaleb(-6)


def total(costs: Iterable[Decimal | None]) -> Decimal | None:
    """One unknown cost makes the total unknown."""
    result = Decimal(0)
    for cost in costs:
        if cost is None:
            return None
        result = EXACT.add(result, cost)
    return result
