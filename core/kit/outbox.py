"""Durable work. An event is written with the change that caused it and stays until its job has finished.

Redis only carries the word that a row is due. If that word is lost, or the worker that took the row dies,
the lease runs out and the row is sent again. Every job must therefore be safe to run twice.
"""

import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

import msgspec
from sqlalchemy import BigInteger, Identity, Integer, cast, delete, func, or_, select, update
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.orm import Mapped, mapped_column

from .changes import announce
from .database import Base, Json, Session
from .logs import request_id

TOPIC = "outbox"
DISPATCH_BATCH = 200


class Queue(StrEnum):
    INTERACTIVE = "interactive"
    BULK = "bulk"


class Event(msgspec.Struct, frozen=True):
    """A subclass's name and fields are stored, so both are part of the storage format."""


class Superseded(Exception):
    """Raised by a job that finds another worker doing its work. It has not finished, and has not failed."""


class Job(Base):
    __tablename__ = "outbox"

    id: Mapped[int] = mapped_column(BigInteger, Identity(), primary_key=True)
    key: Mapped[str] = mapped_column(unique=True)
    event: Mapped[str]
    payload: Mapped[Json]
    queue: Mapped[Queue]
    run_at: Mapped[datetime] = mapped_column(index=True)
    lease_until: Mapped[datetime | None]
    holder: Mapped[str | None]
    attempts: Mapped[int] = mapped_column(default=0)
    request_id: Mapped[str | None]
    """For the log: the API request that set this going, itself or through other jobs."""


@dataclass(frozen=True)
class QueueDepth:
    running: int = 0
    waiting: int = 0
    """Due, and held by no worker that is alive."""
    wait_seconds: float = 0
    """Since the oldest of those fell due."""
    retried: int = 0
    """Jobs that have failed or lost their worker, and have not finished since."""


async def emit(session: Session, event: Event, *, key: str, queue: Queue, run_at: datetime) -> None:
    """Store the event, unless one of its kind with this key is already waiting."""
    name = type(event).__name__
    row = insert(Job).values(
        key=f"{name}:{key}",
        event=name,
        payload=msgspec.to_builtins(event),
        queue=queue,
        run_at=run_at,
        request_id=request_id(),
    )
    await session.execute(row.on_conflict_do_nothing())
    await announce(session, TOPIC)


async def lease_due(session: Session, lease: timedelta, now: datetime) -> list[tuple[int, Queue]]:
    """Lease the jobs that are due, or whose worker has gone quiet, for sending to a queue."""
    due = (
        select(Job.id)
        .where(Job.run_at <= now, or_(Job.lease_until.is_(None), Job.lease_until <= now))
        .order_by(Job.run_at)
        .limit(DISPATCH_BATCH)
        .with_for_update(skip_locked=True)
    )
    leased = await session.execute(
        update(Job)
        .where(Job.id.in_(due))
        .values(lease_until=now + lease, holder=None)
        .returning(Job.id, Job.queue)
    )
    return sorted((job_id, queue) for job_id, queue in leased)


async def take(session: Session, job_id: int, lease: timedelta, now: datetime) -> Job | None:
    """Become the job's holder. A repeated message finds it held, put off or gone, and gets nothing."""
    return await session.scalar(
        update(Job)
        .where(Job.id == job_id, Job.holder.is_(None), Job.run_at <= now)
        .values(holder=secrets.token_hex(8), lease_until=now + lease, attempts=Job.attempts + 1)
        .returning(Job)
    )


async def renew(session: Session, job: Job, lease: timedelta, now: datetime) -> bool:
    """Extend the lease, and say whether it was still ours."""
    renewed = await session.scalar(
        update(Job)
        .where(Job.id == job.id, Job.holder == job.holder)
        .values(lease_until=now + lease)
        .returning(Job.id)
    )
    return renewed is not None


async def put_back(session: Session, job: Job, *, run_at: datetime, failed: bool) -> None:
    await session.execute(
        update(Job)
        .where(Job.id == job.id, Job.holder == job.holder)
        .values(holder=None, lease_until=None, run_at=run_at, attempts=Job.attempts - (0 if failed else 1))
    )
    await announce(session, TOPIC)


async def finish(session: Session, job: Job) -> None:
    await session.execute(delete(Job).where(Job.id == job.id, Job.holder == job.holder))


async def depths(session: Session, now: datetime) -> dict[Queue, QueueDepth]:
    is_held = Job.holder.is_not(None) & (Job.lease_until > now)
    is_waiting = ~is_held & (Job.run_at <= now)
    counted = select(
        Job.queue,
        func.count().filter(is_held),
        func.count().filter(is_waiting),
        func.min(Job.run_at).filter(is_waiting),
        func.count().filter(Job.attempts > cast(is_held, Integer)),
    )
    found = {
        queue: QueueDepth(running, waiting, (now - (oldest or now)).total_seconds(), retried)
        for queue, running, waiting, oldest, retried in await session.execute(counted.group_by(Job.queue))
    }
    return {queue: found.get(queue, QueueDepth()) for queue in Queue}
