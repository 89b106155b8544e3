"""Dated list prices. A new price is added beside the old ones, which stay."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from decimal import Decimal
from itertools import groupby

from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from ..chat.pricing import Price, Rates
from ..kit.database import Session
from ..kit.refusals import invalid
from .tables import PriceOrigin, PriceTier

MAX_RATE = Decimal(1_000_000)
SMALLEST_STEP = Decimal("1e-12")


@dataclass(frozen=True)
class ListPrice:
    price: Price
    origin: PriceOrigin
    effective_at: datetime


def flat_price(input_: Decimal, cached_input: Decimal | None, output: Decimal) -> Price:
    for rate in (input_, cached_input, output):
        if rate is not None and not (
            rate.is_finite() and 0 <= rate <= MAX_RATE and rate == rate.quantize(SMALLEST_STEP)
        ):
            raise invalid(
                f"{str(rate)[:40]} is not a price.",
                "Give dollars per million tokens, from 0 to 1,000,000, with at most 12 decimals.",
            )
    if cached_input is not None and cached_input > input_:
        raise invalid(
            f"Cached input ({cached_input}) would cost more than input ({input_}).",
            "The order is input, cached input, output.",
        )
    return Price((Rates(input_, output, cached_input),))


async def add_prices(
    session: Session, model_uid: str, origin: PriceOrigin, prices: Mapping[datetime, Price]
) -> None:
    rows = [
        {"model_uid": model_uid, "origin": origin, "effective_at": start, **asdict(rates)}
        for start, price in prices.items()
        for rates in price.tiers
    ]
    if rows:
        await session.execute(insert(PriceTier).values(rows).on_conflict_do_nothing())


async def price_histories(session: Session, model_uids: Sequence[str]) -> dict[str, list[ListPrice]]:
    """Each model's prices, oldest first."""
    tiers = await session.scalars(
        select(PriceTier)
        .where(PriceTier.model_uid.in_(model_uids))
        .order_by(PriceTier.model_uid, PriceTier.effective_at, PriceTier.origin, PriceTier.above_input_tokens)
    )
    histories: dict[str, list[ListPrice]] = {uid: [] for uid in model_uids}
    for (uid, origin, start), group in groupby(tiers, lambda t: (t.model_uid, t.origin, t.effective_at)):
        rates = (
            Rates(t.input, t.output, t.cached_input, t.cache_write, t.above_input_tokens, t.cache_write_1h)
            for t in group
        )
        histories[uid].append(ListPrice(Price(tuple(rates)), origin, start))
    return histories


async def price_history(session: Session, model_uid: str) -> list[ListPrice]:
    return (await price_histories(session, [model_uid]))[model_uid]


def price_at(history: Sequence[ListPrice], moment: datetime) -> ListPrice | None:
    """The latest price that has begun. Once the operator has set one, published prices no longer apply."""
    begun = [entry for entry in history if entry.effective_at <= moment]
    return max(
        begun, key=lambda entry: (entry.origin is PriceOrigin.OPERATOR, entry.effective_at), default=None
    )
