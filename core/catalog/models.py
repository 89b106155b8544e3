"""Finding catalog models, and turning one into an endpoint to call."""

import shlex
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import select

from ..chat.endpoints import Endpoint, completions_url
from ..chat.pricing import Price
from ..kit.database import Session
from ..kit.paging import Page, Window, page
from ..kit.refusals import Refusal, RefusalCode, suggestion
from ..kit.sealing import Sealer
from ..kit.text import tidy
from ..workspaces import audit
from ..workspaces.callers import Caller
from .listed import is_awaiting_admission
from .prices import price_at, price_history
from .providers import key_of
from .tables import Model, Provider

IN_CATALOG = Model.removed_at.is_(None)


async def find_model(session: Session, name: str) -> Model | None:
    return await session.scalar(select(Model).where(Model.name == tidy(name), IN_CATALOG))


async def get_model(session: Session, name: str) -> Model:
    if model := await find_model(session, name):
        return model
    if await is_awaiting_admission(session, tidy(name)):
        raise Refusal(
            RefusalCode.MODEL_NOT_IN_CATALOG,
            f"The model {tidy(name)!r} is on its provider's list but not in the catalog, "
            "so it cannot be checked or used until it is added.",
            f"The operator adds it with `duetmachines models add {shlex.quote(tidy(name))}`.",
        )
    names = await session.scalars(select(Model.name).where(IN_CATALOG))
    raise Refusal(
        RefusalCode.MODEL_NOT_IN_CATALOG,
        f"The model {name[:200]!r} is not in the catalog.{suggestion(name, names)}",
        "See `duetmachines models list`. The operator adds one with `duetmachines models add`.",
    )


async def models(session: Session, window: Window) -> Page[Model]:
    return await page(session, Model, IN_CATALOG, window=window)


async def models_by_uid(session: Session, uids: Sequence[str]) -> dict[str, Model]:
    return {model.uid: model for model in await session.scalars(select(Model).where(Model.uid.in_(uids)))}


async def remove_model(session: Session, caller: Caller, name: str, now: datetime) -> Model:
    caller.require_operator("remove models")
    model = await get_model(session, name)
    model.removed_at = now
    audit.record(session, caller, "model.removed", model.uid, {"name": model.name}, now)
    return model


async def set_served(session: Session, caller: Caller, name: str, is_served: bool, now: datetime) -> Model:
    caller.require_operator("serve models")
    model = await get_model(session, name)
    model.operator_served = is_served
    audit.record(session, caller, "model.served", model.uid, {"name": model.name, "served": is_served}, now)
    return model


def endpoint_at(
    provider: Provider, name: str, served_as: str, key: str | None, price: Price | None
) -> Endpoint:
    return Endpoint(
        name=name,
        url=completions_url(provider.base_url),
        model=served_as,
        key=key,
        price=price,
        trusted=True,
        concurrency=provider.concurrency,
        timeout_seconds=provider.timeout_seconds,
    )


async def endpoint_of(session: Session, model_uid: str, sealer: Sealer, priced_at: datetime) -> Endpoint:
    model = await session.get_one(Model, model_uid)
    provider = await session.get_one(Provider, model.provider_uid)
    listed = price_at(await price_history(session, model.uid), priced_at)
    key = sealer.unseal(model.sealed_key) if model.sealed_key else key_of(provider, sealer)
    return endpoint_at(provider, model.name, model.served_as, key, listed.price if listed else None)
