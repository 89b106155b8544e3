"""Adding a model to the catalog, which is its release. Adding a name again updates it, and releases nothing."""

import asyncio
from dataclasses import dataclass, field, replace
from datetime import datetime

import msgspec
from sqlalchemy import select

from ..chat.client import ChatClient
from ..chat.endpoints import base_url
from ..chat.pricing import Price
from ..kit import outbox
from ..kit.addresses import parse_url
from ..kit.database import Session, lock, new_uid
from ..kit.refusals import invalid
from ..kit.runtime import Runtime
from ..kit.sealing import Sealer, checked_key
from ..kit.text import checked_name
from ..workspaces import audit
from ..workspaces.callers import Caller
from .known import KNOWN_PROVIDERS
from .listed import providers_listing
from .models import endpoint_at, find_model
from .prices import add_prices, price_at, price_history
from .probe import probe_tools
from .providers import ProviderSettings, get_provider, is_on, key_of, new_provider
from .published import published_prices
from .repricing import follow_published
from .tables import Model, PriceOrigin, Provider


class ModelReleased(outbox.Event, frozen=True):
    model_uid: str


@dataclass(frozen=True)
class ModelRequest:
    name: str
    base_url: str | None = None
    provider: str | None = None
    served_as: str | None = None
    price: Price | None = None
    skip_tool_probe: bool = False
    settings: ProviderSettings = field(default_factory=ProviderSettings)


async def admit_model(runtime: Runtime, caller: Caller, request: ModelRequest, now: datetime) -> Model:
    """Nothing is stored unless the probe passes or is skipped."""
    caller.require_operator("add models")
    name = checked_name(request.name, "a model")
    new_key = None if request.settings.key is None else checked_key(request.settings.key)

    async with runtime.database.transaction() as session:
        current = await find_model(session, name)
        served_as = checked_name(request.served_as or (current.served_as if current else name), "a model")
        url = await _choose_url(session, request, current, served_as)
        provider = await _provider_at(session, url) or new_provider(url, now)
    own_key = current.sealed_key if current and current.provider_uid == provider.uid else None
    key = new_key or (runtime.sealer.unseal(own_key) if own_key else key_of(provider, runtime.sealer))

    if not request.skip_tool_probe:
        endpoint = endpoint_at(provider, name, served_as, key, price=None)
        timeout = request.settings.timeout_seconds or endpoint.timeout_seconds
        await probe_tools(ChatClient(runtime), replace(endpoint, timeout_seconds=timeout))
    published = await asyncio.to_thread(published_prices, served_as, url)

    async with runtime.database.transaction() as session:
        await lock(session, "catalog")
        provider = await _provider_at(session, url) or provider
        await request.settings.apply(session, provider)
        session.add(provider)
        model = await _model_at(session, provider, name, served_as, now)
        if new_key:
            _keep_key(provider, model, new_key, runtime.sealer)
        if not request.skip_tool_probe:
            model.probed_at = now
        await follow_published(session, model, published, now)
        history = await price_history(session, model.uid)
        own = price_at([entry for entry in history if entry.origin is PriceOrigin.OPERATOR], now)
        details = {"name": name, "provider": provider.name, "probed": not request.skip_tool_probe}
        if request.price and not (own and own.price == request.price):
            await add_prices(session, model.uid, PriceOrigin.OPERATOR, {now: request.price})
            details["price"] = msgspec.to_builtins(request.price.tiers)
        audit.record(session, caller, "model.updated" if current else "model.added", model.uid, details, now)
        return model


async def _choose_url(session: Session, request: ModelRequest, current: Model | None, served_as: str) -> str:
    if request.base_url and request.provider:
        raise invalid("A model has one provider.", "Give --base-url or --provider, not both.")
    if request.base_url:
        return base_url(parse_url(request.base_url))
    if request.provider:
        return (await get_provider(session, request.provider)).base_url
    if current:
        return (await session.get_one(Provider, current.provider_uid)).base_url
    for provider in await providers_listing(session, served_as):
        if is_on(provider):
            return provider.base_url
    for known in KNOWN_PROVIDERS:
        if not is_on(await get_provider(session, known.name)):
            continue
        listed = await asyncio.to_thread(published_prices, served_as, known.base_url)
        if listed:
            return known.base_url
    raise invalid(
        f"No provider that is switched on lists {served_as}.",
        f"Give --base-url URL, or --provider with one of {', '.join(k.name for k in KNOWN_PROVIDERS)}.",
    )


async def _provider_at(session: Session, url: str) -> Provider | None:
    return await session.scalar(select(Provider).where(Provider.base_url == url))


async def _model_at(session: Session, provider: Provider, name: str, served_as: str, now: datetime) -> Model:
    """The same name somewhere else is another model, and inherits no verdicts and no prices."""
    if current := await find_model(session, name):
        if (current.provider_uid, current.served_as) == (provider.uid, served_as):
            return current
        current.removed_at = now
        await session.flush()
    model = Model(
        uid=new_uid("mdl"),
        created_at=now,
        name=name,
        provider_uid=provider.uid,
        served_as=served_as,
        sealed_key=None,
        probed_at=None,
        removed_at=None,
    )
    session.add(model)
    await session.flush()
    await outbox.emit(session, ModelReleased(model.uid), key=model.uid, queue=outbox.Queue.BULK, run_at=now)
    return model


def _keep_key(provider: Provider, model: Model, key: str, sealer: Sealer) -> None:
    """The first key becomes the provider's. A different one must not change how its other models are called."""
    shared = key_of(provider, sealer) if is_on(provider) else None
    if shared is None:
        provider.sealed_key = sealer.seal(key)
    model.sealed_key = None if shared in {None, key} else sealer.seal(key)
