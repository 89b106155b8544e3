"""What an agent's jobs have in common, be they runs, gradings, datasets or trainings."""

from typing import TypeVar

from sqlalchemy import select

from ..kit.database import Session
from ..kit.refusals import Refusal, RefusalCode
from .tables import AgentJob

J = TypeVar("J", bound=AgentJob)


async def lock_job(session: Session, table: type[J], uid: str) -> J | None:
    """The job, locked, unless it has ended or is gone."""
    job = await session.scalar(select(table).where(table.uid == uid).with_for_update(key_share=True))
    return None if job is None or job.has_ended else job


def already_ended(named: str) -> Refusal:
    return Refusal(RefusalCode.CONFLICT, f"{named} has already ended.", "There is nothing to cancel.")
