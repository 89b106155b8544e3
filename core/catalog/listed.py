"""What providers' lists said when they were last read."""

from collections.abc import Sequence

from sqlalchemy import exists, select

from ..chat.pricing import Rates
from ..kit.database import Session
from ..kit.paging import Page, Window, page
from .providers import public_name
from .tables import ListedModel, Model, Provider

AWAITS_ADMISSION = ListedModel.is_offered & ~exists().where(
    Model.provider_uid == ListedModel.provider_uid,
    Model.served_as == ListedModel.name,
    Model.removed_at.is_(None),
)


async def awaiting_admission(session: Session, window: Window) -> Page[ListedModel]:
    return await page(session, ListedModel, AWAITS_ADMISSION, window=window, newest_first=True)


async def is_awaiting_admission(session: Session, name: str) -> bool:
    return bool(
        await session.scalar(select(ListedModel.uid).where(ListedModel.name == name, AWAITS_ADMISSION))
    )


async def providers_listing(session: Session, name: str) -> Sequence[Provider]:
    """Those known by name come first, being the oldest."""
    listing = select(Provider).join(ListedModel).where(ListedModel.name == name, ListedModel.is_offered)
    return (await session.scalars(listing.order_by(Provider.seq))).all()


async def public_names(session: Session, provider_uids: Sequence[str]) -> dict[str, str | None]:
    rows = await session.scalars(select(Provider).where(Provider.uid.in_(provider_uids)))
    return {provider.uid: public_name(provider) for provider in rows}


async def listing_of(session: Session, model: Model) -> ListedModel | None:
    own = (ListedModel.provider_uid == model.provider_uid, ListedModel.name == model.served_as)
    return await session.scalar(select(ListedModel).where(*own))


def rates_of(listed: ListedModel) -> Rates | None:
    if listed.input_rate is None or listed.output_rate is None:
        return None
    return Rates(listed.input_rate, listed.output_rate, listed.cached_input_rate)
