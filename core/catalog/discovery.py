"""Reading providers' lists of models, daily and on request. Only a whole list changes what is stored."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

import structlog
from sqlalchemy import or_, select

from ..chat.failures import CallFailed
from ..kit import outbox
from ..kit.database import Session, lock, new_uid
from ..kit.refusals import Refusal, invalid
from ..kit.runtime import Runtime
from ..workspaces import audit
from ..workspaces.callers import Caller
from .list_client import fetch_list
from .list_formats import Entry
from .providers import get_provider, is_on, key_of, list_format_of
from .repricing import PriceChange, refresh_prices
from .tables import ListedModel, ListFormat, Provider

READ_EVERY = timedelta(days=1)
RETRY_AFTER = timedelta(hours=1)
FAULT = "Reading it went wrong. The cause is in the server's log."

log = structlog.get_logger()


class ShutdownsAnnounced(outbox.Event, frozen=True):
    pass


@dataclass(frozen=True)
class Refresh:
    providers: list[Provider]
    """Those whose list was asked for, each with how that went."""
    price_changes: list[PriceChange]


async def read_due_lists(runtime: Runtime) -> None:
    """Any number of workers may look. One claims a list, and if it dies the list falls due as after a failure."""
    now = runtime.clock()
    async with runtime.database.transaction() as session:
        due = select(Provider).where(or_(Provider.list_due_at.is_(None), Provider.list_due_at <= now))
        await lock(session, "catalog")
        claimed = list(filter(_has_list, await session.scalars(due)))
        for provider in claimed:
            provider.list_due_at = now + RETRY_AFTER
    if claimed:
        await _refresh(runtime, claimed)


async def refresh_catalog(runtime: Runtime, caller: Caller, reference: str | None, now: datetime) -> Refresh:
    """Read one provider's list, or every list, and then bring all prices up to date."""
    caller.require_operator("refresh the catalog")
    async with runtime.database.transaction() as session:
        if reference is None:
            chosen = list(filter(_has_list, await session.scalars(select(Provider).order_by(Provider.seq))))
        else:
            chosen = [provider := await get_provider(session, reference)]
            if list_format_of(provider) is ListFormat.NONE:
                raise invalid(
                    f"The provider {provider.name} has no list of models that Duet knows how to read.",
                    "Say which it has with `duetmachines providers set PROVIDER --list-format FORMAT`.",
                )
            # Refuses if the provider is off.
            key_of(provider, runtime.sealer)
        details = {"providers": [provider.name for provider in chosen]}
        audit.record(session, caller, "catalog.refreshed", "catalog", details, now)
    return await _refresh(runtime, chosen)


def _has_list(provider: Provider) -> bool:
    return list_format_of(provider) is not ListFormat.NONE and is_on(provider)


async def _refresh(runtime: Runtime, providers: Sequence[Provider]) -> Refresh:
    read = await asyncio.gather(*(_read(runtime, provider) for provider in providers))
    return Refresh(read, await refresh_prices(runtime))


async def _read(runtime: Runtime, asked: Provider) -> Provider:
    began = runtime.clock()
    entries, error = [], None
    try:
        entries = await fetch_list(runtime, asked)
    except CallFailed as failure:
        error = f"The provider {failure.reason.rstrip('.')}."
    except Refusal as refusal:
        error = str(refusal)
    except Exception:
        log.exception("a list of models could not be read", provider=asked.uid)
        error = FAULT

    async with runtime.database.transaction() as session:
        await lock(session, "catalog")
        provider = await session.get_one(Provider, asked.uid)
        overtaken = provider.list_read_at is not None and provider.list_read_at > began
        if overtaken or list_format_of(provider) is not list_format_of(asked):
            return provider
        provider.list_error = error
        if error:
            provider.list_failed_at, provider.list_due_at = began, began + RETRY_AFTER
        else:
            provider.list_read_at, provider.list_failed_at = began, None
            provider.list_due_at = began + READ_EVERY
            await _store(session, provider, entries, began)
        return provider


async def _store(session: Session, provider: Provider, entries: Sequence[Entry], now: datetime) -> None:
    rows = await session.scalars(select(ListedModel).where(ListedModel.provider_uid == provider.uid))
    unseen = {row.name: row for row in rows}
    announced = False
    for entry in entries:
        row = unseen.pop(entry.name, None) or ListedModel(
            uid=new_uid("lst"), created_at=now, provider_uid=provider.uid, name=entry.name
        )
        announced |= entry.shutdown_date not in {None, row.shutdown_date}
        row.is_offered, row.last_seen_at, row.shutdown_date = entry.is_offered, now, entry.shutdown_date
        # A price that is left out has not changed, for all that is known.
        if rates := entry.rates:
            row.input_rate, row.cached_input_rate, row.output_rate = (
                rates.input,
                rates.cached_input,
                rates.output,
            )
        session.add(row)
    for row in unseen.values():
        row.is_offered = False
    if announced:
        await outbox.emit(
            session, ShutdownsAnnounced(), key=new_uid("now"), queue=outbox.Queue.BULK, run_at=now
        )
