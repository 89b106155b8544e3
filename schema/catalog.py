"""Providers, models, list prices, and the models that simulate and verify."""

from collections.abc import Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from decimal import Decimal
from typing import Annotated, Self

import strawberry
from strawberry import ID

from ..core.catalog import admission, models, prices, providers, roles, tables
from ..core.catalog.known import KNOWN_BY_URL
from ..core.catalog.tables import ListFormat, ModelRole, PriceOrigin
from ..core.chat.pricing import Price
from ..core.kit.database import Session
from ..core.kit.paging import Window
from ..core.workspaces.callers import Caller
from .context import Info
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable

strawberry.enum(PriceOrigin)
strawberry.enum(ModelRole)
strawberry.enum(ListFormat, description="Whose API a provider's list of models follows. `NONE` is not read.")


@strawberry.type(description="Dollars per million tokens. A cache rate that is null is billed as input.")
class PriceTier:
    above_input_tokens: int = strawberry.field(
        description="A call with more input than this pays these rates."
    )
    input: Decimal
    cached_input: Decimal | None
    cache_write: Decimal | None
    cache_write_1h: Decimal | None = strawberry.field(
        name="cacheWrite1h", description="Null is billed as `cacheWrite`."
    )
    output: Decimal


@strawberry.type
class ListPrice:
    origin: PriceOrigin
    effective_at: datetime
    tiers: list[PriceTier] = strawberry.field(description="The first is the base rate.")

    @classmethod
    def of(cls, listed: prices.ListPrice) -> Self:
        tiers = [PriceTier(**asdict(rates)) for rates in listed.price.tiers]
        return cls(origin=listed.origin, effective_at=listed.effective_at, tiers=tiers)


@strawberry.type(description="Its key is write-only.")
class Provider:
    uid: ID
    name: str
    base_url: str
    is_on: bool = strawberry.field(description="False for a provider known by name that has no key.")
    has_stored_key: bool
    key_variable: str | None = strawberry.field(description="The variable that switches a known provider on.")
    concurrency: int
    timeout_seconds: int
    list_format: ListFormat
    list_read_at: datetime | None = strawberry.field(description="When its list was last read whole.")
    list_failed_at: datetime | None = strawberry.field(
        description="Set while the latest reading is a failure."
    )
    list_error: str | None

    @classmethod
    def of(cls, row: tables.Provider) -> Self:
        known = KNOWN_BY_URL.get(row.base_url)
        return cls(
            uid=ID(row.uid),
            name=row.name,
            base_url=row.base_url,
            is_on=providers.is_on(row),
            has_stored_key=row.sealed_key is not None,
            key_variable=known.key_variables[0] if known else None,
            concurrency=row.concurrency,
            timeout_seconds=row.timeout_seconds,
            list_format=providers.list_format_of(row),
            list_read_at=row.list_read_at,
            list_failed_at=row.list_failed_at,
            list_error=row.list_error,
        )


@strawberry.type
class Model:
    uid: ID
    name: str
    served_as: str = strawberry.field(description="The name that is sent to the provider.")
    created_at: datetime
    probed_at: datetime | None = strawberry.field(description="When it last passed the tool probe.")
    removed_at: datetime | None
    operator_served: bool = strawberry.field(
        description="It may be a rollout's candidate, billed by the plan."
    )
    provider_uid: strawberry.Private[str | None]

    @classmethod
    def of(cls, row: tables.Model) -> Self:
        return cls(
            uid=ID(row.uid),
            name=row.name,
            served_as=row.served_as,
            created_at=row.created_at,
            probed_at=row.probed_at,
            removed_at=row.removed_at,
            operator_served=row.operator_served,
            provider_uid=row.provider_uid,
        )

    @strawberry.field(description="Null for anyone but the operator.")
    async def provider(self, info: Info) -> Provider | None:
        if not (info.context.caller.is_operator and self.provider_uid):
            return None
        return Provider.of(await info.context.load(providers.providers_by_uid, self.provider_uid))

    @strawberry.field(description="The price now, or at the given time. Null means unknown.")
    async def list_price(self, info: Info, at: datetime | None = None) -> ListPrice | None:
        moment = at.replace(tzinfo=at.tzinfo or UTC) if at else info.context.now
        listed = prices.price_at(await info.context.load(_price_histories, self.uid), moment)
        return ListPrice.of(listed) if listed else None

    @strawberry.field(description="Oldest first, with any that are announced for later.")
    async def price_history(self, info: Info) -> list[ListPrice]:
        return [ListPrice.of(listed) for listed in await info.context.load(_price_histories, self.uid)]


async def _price_histories(
    session: Session, _: Caller, uids: Sequence[str]
) -> dict[str, list[prices.ListPrice]]:
    return await prices.price_histories(session, uids)


async def _models(session: Session, _: Caller, uids: Sequence[str]) -> dict[str, tables.Model]:
    return await models.models_by_uid(session, uids)


async def load_model(info: Info, uid: str | None) -> Model | None:
    return Model.of(await info.context.load(_models, uid)) if uid else None


@strawberry.type(description="Catalog names. The judge stands in for a role that has no model of its own.")
class ModelRoles:
    judge: str | None
    simulator: str | None
    verifier: str | None

    @classmethod
    async def read(cls, info: Info, session: Session) -> Self:
        names = await roles.role_names(session, info.context.runtime.settings)
        return cls(**{role.value: name for role, name in names.items()})


@strawberry.input(description="Dollars per million tokens.")
class PriceInput:
    input: Decimal
    output: Decimal
    cached_input: Decimal | None = None

    def value(self) -> Price:
        return prices.flat_price(self.input, self.cached_input, self.output)


@strawberry.input(description="What is left out stays as it is.")
class ProviderSettingsInput:
    api_key: str | None = None
    concurrency: int | None = strawberry.field(default=None, description="Calls at once, over all workers.")
    timeout_seconds: int | None = None
    list_format: ListFormat | None = None

    def value(self) -> providers.ProviderSettings:
        return providers.ProviderSettings(
            self.api_key, self.concurrency, self.timeout_seconds, self.list_format
        )


@strawberry.input
class AddModelInput:
    name: str
    base_url: str | None = None
    provider: str | None = strawberry.field(
        default=None, description="A provider's name or uid, for `baseUrl`."
    )
    served_as: str | None = None
    price: PriceInput | None = strawberry.field(
        default=None, description="Overrides the published price from now."
    )
    skip_tool_probe: bool = False
    settings: ProviderSettingsInput | None = None

    def value(self) -> admission.ModelRequest:
        return admission.ModelRequest(
            name=self.name,
            base_url=self.base_url,
            provider=self.provider,
            served_as=self.served_as,
            price=self.price.value() if self.price else None,
            skip_tool_probe=self.skip_tool_probe,
            settings=(self.settings or ProviderSettingsInput()).value(),
        )


ModelResult = Annotated[Model | Refusal, strawberry.union("ModelResult")]
ProviderResult = Annotated[Provider | Refusal, strawberry.union("ProviderResult")]
ModelRolesResult = Annotated[ModelRoles | Refusal, strawberry.union("ModelRolesResult")]


@strawberry.type
class Query:
    @strawberry.field(description="The catalog.")
    async def models(self, info: Info, first: int = FIRST, after: str | None = None) -> Connection[Model]:
        async with info.context.transaction() as session:
            return connection(await models.models(session, Window(first, after)), Model.of)

    @strawberry.field
    async def model_roles(self, info: Info) -> ModelRoles:
        async with info.context.transaction() as session:
            return await ModelRoles.read(info, session)

    @strawberry.field(description="For the operator.")
    async def providers(
        self, info: Info, first: int = FIRST, after: str | None = None
    ) -> Connection[Provider]:
        return connection(await info.context.call(providers.providers, Window(first, after)), Provider.of)


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="For the operator. Probes the model's tool calling, then adds or updates it."
    )
    @refusable
    async def add_model(self, info: Info, model: AddModelInput) -> ModelResult:
        context = info.context
        return Model.of(
            await admission.admit_model(context.runtime, context.caller, model.value(), context.now)
        )

    @strawberry.mutation(description="For the operator. Past checks keep naming the model.")
    @refusable
    async def remove_model(self, info: Info, name: str) -> ModelResult:
        return Model.of(await info.context.call(models.remove_model, name, info.context.now))

    @strawberry.mutation(
        description="For the operator. Stopping rolls back every rollout that it is the candidate of."
    )
    @refusable
    async def set_model_served(self, info: Info, name: str, is_served: bool) -> ModelResult:
        return Model.of(await info.context.call(models.set_served, name, is_served, info.context.now))

    @strawberry.mutation(description="For the operator. `provider` is a name, a base URL or a uid.")
    @refusable
    async def update_provider(
        self, info: Info, provider: str, settings: ProviderSettingsInput
    ) -> ProviderResult:
        context = info.context
        sealer = context.runtime.sealer
        return Provider.of(
            await context.call(providers.update_provider, provider, settings.value(), sealer, context.now)
        )

    @strawberry.mutation(description="For the operator. A null model hands the role back to the environment.")
    @refusable
    async def set_model_role(self, info: Info, role: ModelRole, model: str | None = None) -> ModelRolesResult:
        async with info.context.transaction() as session:
            await roles.assign_role(session, info.context.caller, role, model, info.context.now)
            return await ModelRoles.read(info, session)
