"""Models that a workspace serves and keeps on hand, outside any rollout."""

from datetime import datetime

from ..kit.database import Session
from .own_models import OwnModel, own_model_of, without_secrets
from .tables import Serving


async def still_served(session: Session, uid: str) -> OwnModel | None:
    serving = await session.get(Serving, uid)
    return own_model_of(serving.own_model) if serving and not serving.retired_at else None


async def retire_serving(session: Session, uid: str, now: datetime) -> None:
    serving = await session.get_one(Serving, uid)
    serving.retired_at, serving.own_model = now, without_secrets(serving.own_model)
