"""The list price of a model as traffic names it, whether or not the catalog has it."""

import asyncio
from collections.abc import Collection, Sequence

from sqlalchemy import select

from ..kit.database import Session
from .models import IN_CATALOG
from .prices import ListPrice, price_histories
from .published import published_id, published_prices
from .tables import Model, PriceOrigin


async def catalog_models(session: Session, names: Collection[str]) -> dict[str, Model]:
    """By exact name first, then by the provider's name for it, then as a listed alias of the same model."""
    catalog = (await session.scalars(select(Model).where(IN_CATALOG).order_by(Model.seq))).all()
    return await asyncio.to_thread(_match, names, catalog)


def _match(names: Collection[str], catalog: Sequence[Model]) -> dict[str, Model]:
    by_id = {published_id(model.served_as): model for model in reversed(catalog)}
    by_name = {model.served_as: model for model in reversed(catalog)} | {
        model.name: model for model in catalog
    }
    by_id.pop(None, None)
    return {name: model for name in names if (model := by_name.get(name) or by_id.get(published_id(name)))}


async def reported_prices(session: Session, names: Collection[str]) -> dict[str, list[ListPrice]]:
    """A name that only starts like a known one has no price."""
    models = await catalog_models(session, names)
    histories = await price_histories(session, [model.uid for model in models.values()])

    def published(name: str) -> list[ListPrice]:
        return [
            ListPrice(price, PriceOrigin.PUBLISHED, start) for start, price in published_prices(name).items()
        ]

    def histories_by_name() -> dict[str, list[ListPrice]]:
        return {name: histories[models[name].uid] if name in models else published(name) for name in names}

    return await asyncio.to_thread(histories_by_name)
