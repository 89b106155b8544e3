"""Keeping published prices current. A change is one more dated price, and the operator's own still outrank it."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import select

from ..chat.pricing import Price
from ..kit.database import Session, lock
from ..kit.runtime import Runtime
from .listed import listing_of, rates_of
from .models import IN_CATALOG
from .prices import ListPrice, add_prices, price_at, price_history
from .published import SINCE_ALWAYS, published_prices
from .tables import Model, PriceOrigin, Provider


@dataclass(frozen=True)
class PriceChange:
    model: Model
    before: ListPrice | None
    after: ListPrice


async def refresh_prices(runtime: Runtime) -> list[PriceChange]:
    async with runtime.database.transaction() as session:
        served = select(Model, Provider.base_url).join(Provider).where(IN_CATALOG).order_by(Model.seq)
        catalog = (await session.execute(served)).all()
    changes = []
    for model, base_url in catalog:
        packaged = await asyncio.to_thread(published_prices, model.served_as, base_url)
        async with runtime.database.transaction() as session:
            await lock(session, "catalog")
            # The time is read under the lock, so that a price is never dated before the one that it replaces.
            if change := await follow_published(session, model, packaged, runtime.clock()):
                changes.append(change)
    return changes


async def follow_published(
    session: Session, model: Model, packaged: Mapping[datetime, Price], now: datetime
) -> PriceChange | None:
    """The price on the provider's own list counts before the package's. The caller holds the catalog's lock."""
    history = await _published(session, model)
    before = price_at(history, now)
    begun = {start: price for start, price in packaged.items() if start <= now}
    listed = await listing_of(session, model)
    if listed and (rates := rates_of(listed)):
        wanted: Price | None = Price((rates,))
        # A list has no dates. A model's first price also stands for the past, or older traffic would have none.
        dated = {} if history else begun or {SINCE_ALWAYS: Price((rates,))}
    else:
        wanted = begun[max(begun)] if begun else None
        stored = {entry.effective_at for entry in history}
        dated = {start: price for start, price in packaged.items() if start not in stored}
    await add_prices(session, model.uid, PriceOrigin.PUBLISHED, dated)

    after = price_at(await _published(session, model), now)
    # This is also how a price that was corrected under its old date comes to apply.
    if wanted and not (after and after.price == wanted):
        await add_prices(session, model.uid, PriceOrigin.PUBLISHED, {now: wanted})
        after = ListPrice(wanted, PriceOrigin.PUBLISHED, now)
    return (
        PriceChange(model, before, after) if after and not (before and before.price == after.price) else None
    )


async def _published(session: Session, model: Model) -> list[ListPrice]:
    history = await price_history(session, model.uid)
    return [entry for entry in history if entry.origin is PriceOrigin.PUBLISHED]
