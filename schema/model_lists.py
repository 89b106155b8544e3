"""What providers list that the catalog does not hold, and reading their lists and prices afresh."""

from dataclasses import asdict
from datetime import date, datetime
from typing import Annotated, Self

import strawberry
from strawberry import ID

from ..core.catalog import discovery, listed, providers, repricing, tables
from ..core.kit.paging import Window
from .catalog import ListPrice, Model, PriceTier, Provider
from .context import Info, Unscoped
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable


@strawberry.type(description="A model on a provider's list. It cannot be checked until the operator adds it.")
class ListedModel:
    uid: ID
    name: str
    first_seen_at: datetime
    last_seen_at: datetime = strawberry.field(description="When its list was last read whole.")
    shutdown_date: date | None
    price: PriceTier | None = strawberry.field(description="Null unless the list itself gives one.")
    provider_uid: strawberry.Private[str]

    @classmethod
    def of(cls, row: tables.ListedModel) -> Self:
        rates = listed.rates_of(row)
        return cls(
            uid=ID(row.uid),
            name=row.name,
            first_seen_at=row.created_at,
            last_seen_at=row.last_seen_at,
            shutdown_date=row.shutdown_date,
            price=PriceTier(**asdict(rates)) if rates else None,
            provider_uid=row.provider_uid,
        )

    @strawberry.field(description="Only the operator is told the name of a provider that goes by its URL.")
    async def provider_name(self, info: Info) -> str | None:
        if info.context.caller.is_operator:
            return (await info.context.load(providers.providers_by_uid, self.provider_uid)).name
        return await info.context.load(Unscoped(listed.public_names), self.provider_uid)


@strawberry.type(description="Of the published price. Where the operator has set one, that still applies.")
class PriceChange:
    model: Model
    before: ListPrice | None
    after: ListPrice

    @classmethod
    def of(cls, change: repricing.PriceChange) -> Self:
        before = ListPrice.of(change.before) if change.before else None
        return cls(model=Model.of(change.model), before=before, after=ListPrice.of(change.after))


@strawberry.type
class CatalogRefresh:
    providers: list[Provider] = strawberry.field(
        description="Those whose list was asked for. One that could not be read has `listError`."
    )
    price_changes: list[PriceChange]


CatalogRefreshResult = Annotated[CatalogRefresh | Refusal, strawberry.union("CatalogRefreshResult")]


@strawberry.type
class Query:
    @strawberry.field(
        description="Chat models that providers list and the catalog lacks, the latest found first."
    )
    async def listed_models(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[ListedModel]:
        async with info.context.transaction() as session:
            return connection(await listed.awaiting_admission(session, Window(first, after)), ListedModel.of)


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="For the operator. Reads one provider's list now, or every list, and updates published prices."
    )
    @refusable
    async def refresh_catalog(self, info: Info, provider: str | None = None) -> CatalogRefreshResult:
        context = info.context
        refresh = await discovery.refresh_catalog(context.runtime, context.caller, provider, context.now)
        return CatalogRefresh(
            providers=[Provider.of(row) for row in refresh.providers],
            price_changes=[PriceChange.of(change) for change in refresh.price_changes],
        )
