"""Providers: an OpenAI-compatible base URL, its key, and how hard it may be driven."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import delete, select
from sqlalchemy.dialects.postgresql import insert
from yarl import URL

from ..chat.endpoints import DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT_SECONDS
from ..kit.database import Session, lock, new_uid
from ..kit.paging import Page, Window, page
from ..kit.refusals import Refusal, RefusalCode, invalid, suggestion
from ..kit.sealing import Sealer, checked_key
from ..workspaces import audit
from ..workspaces.callers import Caller
from .known import KNOWN_BY_URL, KNOWN_PROVIDERS
from .tables import ListedModel, ListFormat, Provider

MAX_CONCURRENCY = 1000
MAX_TIMEOUT_SECONDS = 3600


@dataclass(frozen=True)
class ProviderSettings:
    """What to change. None leaves a setting as it is."""

    key: str | None = field(default=None, repr=False)
    concurrency: int | None = None
    timeout_seconds: int | None = None
    list_format: ListFormat | None = None

    def __post_init__(self) -> None:
        for what, value, most in (
            ("concurrency", self.concurrency, MAX_CONCURRENCY),
            ("timeout", self.timeout_seconds, MAX_TIMEOUT_SECONDS),
        ):
            if value is not None and not 1 <= value <= most:
                raise invalid(f"A provider's {what} cannot be {value}.", f"Give a number from 1 to {most}.")

    async def apply(self, session: Session, provider: Provider) -> None:
        """All but the key, which may turn out to be one model's. The caller holds the catalog's lock."""
        provider.concurrency = self.concurrency or provider.concurrency
        provider.timeout_seconds = self.timeout_seconds or provider.timeout_seconds
        if self.list_format in {None, list_format_of(provider)}:
            return
        provider.list_format, provider.list_due_at = self.list_format, None
        provider.list_error = provider.list_failed_at = None
        if self.list_format is ListFormat.NONE:
            provider.list_read_at = None
            await session.execute(delete(ListedModel).where(ListedModel.provider_uid == provider.uid))


def new_provider(base_url: str, now: datetime) -> Provider:
    known = KNOWN_BY_URL.get(base_url)
    url = URL(base_url)
    uid = new_uid("prv")
    # A query may hold a secret and so stays out of the name, which still has to be unique.
    derived = f"{url.host_port_subcomponent}{url.path.rstrip('/')}" + (f"#{uid[-6:]}" if url.query else "")
    return Provider(
        uid=uid,
        created_at=now,
        name=known.name if known else f"{url.scheme}://{derived}",
        base_url=base_url,
        sealed_key=None,
        concurrency=DEFAULT_CONCURRENCY,
        timeout_seconds=DEFAULT_TIMEOUT_SECONDS,
    )


async def add_known_providers(session: Session, now: datetime) -> None:
    columns = ("uid", "created_at", "name", "base_url", "concurrency", "timeout_seconds")
    known = (new_provider(provider.base_url, now) for provider in KNOWN_PROVIDERS)
    rows = [{column: getattr(provider, column) for column in columns} for provider in known]
    await session.execute(insert(Provider).values(rows).on_conflict_do_nothing())


def is_on(provider: Provider) -> bool:
    known = KNOWN_BY_URL.get(provider.base_url)
    return known is None or bool(provider.sealed_key or known.key)


def list_format_of(provider: Provider) -> ListFormat:
    known = KNOWN_BY_URL.get(provider.base_url)
    return provider.list_format or (known.list_format if known else ListFormat.NONE)


def public_name(provider: Provider) -> str | None:
    """Any other provider is named by its URL, which is for the operator's eyes."""
    return provider.name if provider.base_url in KNOWN_BY_URL else None


def key_of(provider: Provider, sealer: Sealer) -> str | None:
    """The key to call with. A provider known by name is never called without one."""
    if provider.sealed_key:
        return sealer.unseal(provider.sealed_key)
    known = KNOWN_BY_URL.get(provider.base_url)
    if known and not known.key:
        raise Refusal(
            RefusalCode.PROVIDER_OFF,
            f"The provider {known.name} is off: it has no key.",
            f"The operator sets {known.key_variables[0]} where the server runs, or stores a key with "
            f"`duetmachines providers set {known.name} --api-key-env VAR`.",
        )
    return known.key if known else None


async def get_provider(session: Session, reference: str) -> Provider:
    providers = (await session.scalars(select(Provider))).all()
    for provider in providers:
        if reference in {provider.uid, provider.name, provider.base_url}:
            return provider
    raise Refusal(
        RefusalCode.NOT_FOUND,
        f"There is no provider {reference[:200]!r}.{suggestion(reference, (p.name for p in providers))}",
        "See `duetmachines providers list`.",
    )


async def update_provider(
    session: Session,
    caller: Caller,
    reference: str,
    settings: ProviderSettings,
    sealer: Sealer,
    now: datetime,
) -> Provider:
    caller.require_operator("change providers")
    await lock(session, "catalog")
    provider = await get_provider(session, reference)
    await settings.apply(session, provider)
    if settings.key is not None:
        provider.sealed_key = sealer.seal(checked_key(settings.key))
        provider.list_due_at = None
    details = {
        "name": provider.name,
        "concurrency": provider.concurrency,
        "timeout_seconds": provider.timeout_seconds,
        "list_format": list_format_of(provider),
        "key_replaced": settings.key is not None,
    }
    audit.record(session, caller, "provider.updated", provider.uid, details, now)
    return provider


async def providers(session: Session, caller: Caller, window: Window) -> Page[Provider]:
    caller.require_operator("see providers")
    return await page(session, Provider, window=window)


async def providers_by_uid(session: Session, caller: Caller, uids: Sequence[str]) -> dict[str, Provider]:
    caller.require_operator("see providers")
    return {row.uid: row for row in await session.scalars(select(Provider).where(Provider.uid.in_(uids)))}
