"""Conversations added up so that their mean cost, and its spread, can be had later at any prices.

A cost is its token counts times their rates. So the sum of costs needs the sum of each count, and the sum of squared
costs needs the sum of each product of two counts. All are whole numbers, and taking a conversation out leaves no trace.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction
from itertools import combinations_with_replacement
from typing import NamedTuple

import msgspec

from ..conversations.state import Facts
from ..conversations.tallies import band_of
from ..conversations.values import MAIN_STEP
from ..stats.sums import Moments

# Money is counted in these. A rate has 12 decimals and is for a million tokens, so a token's cost is a whole number.
UNITS_A_DOLLAR = 10**18
# Products grow with the square of this. A conversation with more has only the cost that it reports.
MAX_COLUMNS = 60


class Bucket(StrEnum):
    UNCACHED_INPUT = "uncached_input"
    CACHED_INPUT = "cached_input"
    CACHE_WRITE = "cache_write"
    CACHE_WRITE_1H = "cache_write_1h"
    OUTPUT = "output"


class Column(NamedTuple):
    """Tokens that pay one rate."""

    step: str
    model: str
    band: int
    bucket: Bucket


class Shape(msgspec.Struct, frozen=True, array_like=True):
    """What conversations must have in common to be added together."""

    columns: tuple[Column, ...]
    """Empty if a call lacks its usage."""
    reports_cost: bool
    named: tuple[tuple[str, str], ...]
    """Each snapshot's step and model."""
    on_trial: bool
    """It fell to the candidate's arm of a split."""

    def models_of(self, step: str) -> set[str]:
        """A snapshot without a step of its own describes the whole agent."""
        return (
            {model for its, model in self.named if its == step}
            or {column.model for column in self.columns if column.step == step and column.model}
            or {model for its, model in self.named if its == MAIN_STEP}
        )


class Counts(msgspec.Struct, array_like=True):
    """One conversation's."""

    tokens: list[int]
    reported_cost: int | None
    outcomes: dict[str, bool | int]
    """Whether each happened, or its amount."""


class OutcomeSums(msgspec.Struct, array_like=True):
    reported: int = 0
    happened: int = 0
    with_amount: int = 0
    amount: int = 0

    def merge(self, other: "OutcomeSums") -> None:
        self.reported += other.reported
        self.happened += other.happened
        self.with_amount += other.with_amount
        self.amount += other.amount


class Sums(msgspec.Struct, array_like=True):
    conversations: int = 0
    tokens: list[int] = []
    products: list[int] = []
    """For each pair of columns, in the order of `pairs_of`."""
    reported_cost: Moments = msgspec.field(default_factory=Moments)
    outcomes: dict[str, OutcomeSums] = {}

    def add(self, counts: Counts, sign: int = 1) -> None:
        self.conversations += sign
        self.tokens = _plus(self.tokens, [sign * count for count in counts.tokens])
        self.products = _plus(self.products, [sign * a * b for a, b in pairs_of(counts.tokens)])
        if counts.reported_cost is not None:
            self.reported_cost.add(counts.reported_cost, sign)
        for name, value in counts.outcomes.items():
            has_amount = not isinstance(value, bool)
            self._outcome(
                name,
                OutcomeSums(sign, sign * (value is not False), sign * has_amount, sign * has_amount * value),
            )

    def merge(self, other: "Sums") -> None:
        self.conversations += other.conversations
        self.tokens, self.products = _plus(self.tokens, other.tokens), _plus(self.products, other.products)
        self.reported_cost.merge(other.reported_cost)
        for name, sums in other.outcomes.items():
            self._outcome(name, sums)

    def _outcome(self, name: str, more: OutcomeSums) -> None:
        sums = self.outcomes.setdefault(name, OutcomeSums())
        sums.merge(more)
        if sums == OutcomeSums():
            del self.outcomes[name]


def pairs_of(values: list[int]) -> "combinations_with_replacement[tuple[int, int]]":
    return combinations_with_replacement(values, 2)


def _plus(sums: list[int], more: list[int]) -> list[int]:
    return [a + b for a, b in zip(sums, more, strict=True)] if sums else more


def in_units(dollars: Decimal | str) -> int:
    return round(Fraction(dollars) * UNITS_A_DOLLAR)


def summarise(facts: Facts, outcomes: Mapping[str, bool | str], on_trial: bool) -> tuple[Shape, Counts]:
    tokens = Counter[Column]()
    for call in facts.calls:
        if (usage := call.usage) is None:
            tokens.clear()
            break
        where = (call.step, facts.model_of(call) or "", band_of(call))
        for bucket, count in (
            (Bucket.UNCACHED_INPUT, usage.input - usage.cached - usage.cache_write),
            (Bucket.CACHED_INPUT, usage.cached),
            (Bucket.CACHE_WRITE, usage.cache_write - usage.cache_write_1h),
            (Bucket.CACHE_WRITE_1H, usage.cache_write_1h),
            (Bucket.OUTPUT, usage.output),
        ):
            if count:
                tokens[Column(*where, bucket)] += count
    columns = tuple(sorted(tokens)) if len(tokens) <= MAX_COLUMNS else ()
    named = tuple(dict.fromkeys((each.step, each.model) for each in facts.snapshots if each.model))
    return Shape(columns, facts.cost is not None, named, on_trial), Counts(
        [tokens[column] for column in columns],
        None if facts.cost is None else in_units(facts.cost),
        {name: value if isinstance(value, bool) else in_units(value) for name, value in outcomes.items()},
    )


def by_step(named: tuple[tuple[str, str], ...]) -> dict[str, list[str]]:
    models = defaultdict(list)
    for step, model in named:
        models[step].append(model)
    return models


def encode(value: object) -> str:
    return msgspec.json.encode(value).decode()


shape_of = msgspec.json.Decoder(Shape).decode
counts_of = msgspec.json.Decoder(Counts).decode
sums_of = msgspec.json.Decoder(Sums).decode
