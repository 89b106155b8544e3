"""A run's life in storage: planning its replays, ending it, and reading what it found."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import TypeVar

from sqlalchemy import ColumnElement, func, insert, select, update

from ..agents.jobs import J, already_ended, lock_job
from ..agents.tables import AgentJob
from ..kit.changes import announce
from ..kit.database import Session, new_uid
from ..kit.outbox import Event
from ..kit.paging import Page, Window, pages_by_parent
from ..plans import ledger
from ..workspaces import audit
from ..workspaces.callers import Caller, owned
from .own_models import without_secrets
from .tables import UNPLAYED, Replay, ReplayStatus, Run, RunStatus, Side
from .transcripts import Turn, from_stored

R = TypeVar("R", bound=Run)


class RunStarted(Event, frozen=True):
    """Each kind of run has an event of its own, by which a worker knows how to play it."""

    run_uid: str


@dataclass(frozen=True)
class Progress:
    done: int
    planned: int


async def plan_replays(
    session: Session, run: Run, sides: Sequence[Side], test_uids: Iterable[str], repeats: range, now: datetime
) -> None:
    """Sides alternate, so that a provider's bad minute or a warming cache falls on both alike."""
    shared = {
        "created_at": now,
        "workspace_uid": run.workspace_uid,
        "run_uid": run.uid,
        "status": ReplayStatus.PENDING,
    }
    test_uids = list(test_uids)
    rows = [
        {**shared, "uid": new_uid("rpl"), "side_uid": side.uid, "test_uid": test_uid, "repeat": repeat}
        for repeat in repeats
        for test_uid in test_uids
        for side in sides
    ]
    if rows:
        await session.execute(insert(Replay), rows)


async def end_run(
    session: Session, run: Run, status: RunStatus, now: datetime, error: str | None = None
) -> None:
    """The caller holds the run's row lock. What the run did not use goes back to the allowance."""
    run.status, run.ended_at, run.error = status, now, error
    await session.execute(
        update(Replay)
        .where(Replay.run_uid == run.uid, Replay.status.in_(UNPLAYED))
        .values(status=ReplayStatus.CANCELLED, ended_at=now)
    )
    for side in await run_sides(session, run.uid):
        side.own_model = side.own_model and without_secrets(side.own_model)
    await ledger.give_back(session, run.uid, now)
    await announce(session, run.uid)


def noun_of(table: type[AgentJob]) -> str:
    return re.sub(r"\B(?=[A-Z])", " ", table.__name__).lower()


async def cancel_run(session: Session, caller: Caller, table: type[R], uid: str, now: datetime) -> R:
    """It takes effect here, whether or not a worker is alive. The worker drops its calls when it next looks."""
    noun = noun_of(table)
    run = await owned(session, caller, table, uid, noun, for_update=True)
    if run.status is RunStatus.CANCELLED:
        return run
    if run.has_ended:
        raise already_ended(f"The {noun}")
    await end_run(session, run, RunStatus.CANCELLED, now)
    audit.record(session, caller, f"{run.kind}.cancelled", run.uid, {}, now)
    return run


async def fail_run(session: Session, uid: str, error: str, now: datetime) -> None:
    if run := await lock_job(session, Run, uid):
        await end_run(session, run, RunStatus.FAILED, now, error)


async def runs_by_agent(
    session: Session, caller: Caller, agent_uids: Sequence[str], table: type[J], window: Window
) -> dict[str, Page[J]]:
    mine = table.workspace_uid == caller.workspace_uid
    return await pages_by_parent(
        session, table, table.agent_uid, agent_uids, mine, window=window, newest_first=True
    )


async def sides_of(session: Session, run_uids: Sequence[str]) -> dict[str, list[Side]]:
    sides: dict[str, list[Side]] = {uid: [] for uid in run_uids}
    for side in await session.scalars(select(Side).where(Side.run_uid.in_(run_uids)).order_by(Side.position)):
        sides[side.run_uid].append(side)
    return sides


async def run_sides(session: Session, run_uid: str) -> list[Side]:
    return (await sides_of(session, [run_uid]))[run_uid]


async def replays_of(session: Session, run_uids: Sequence[str]) -> dict[str, list[Replay]]:
    replays: dict[str, list[Replay]] = {uid: [] for uid in run_uids}
    for replay in await session.scalars(
        select(Replay).where(Replay.run_uid.in_(run_uids)).order_by(Replay.seq)
    ):
        replays[replay.run_uid].append(replay)
    return replays


async def progress_of(session: Session, run_uids: Sequence[str]) -> dict[str, Progress]:
    rows = await session.execute(
        select(Replay.run_uid, Replay.status, func.count())
        .where(Replay.run_uid.in_(run_uids))
        .group_by(Replay.run_uid, Replay.status)
    )
    done, planned = Counter[str](), Counter[str]()
    for uid, status, number in rows:
        planned[uid] += number
        done[uid] += 0 if status in (*UNPLAYED, ReplayStatus.CANCELLED) else number
    return {uid: Progress(done[uid], planned[uid]) for uid in run_uids}


async def replay_pages(
    session: Session,
    caller: Caller,
    run_uids: Sequence[str],
    test_uid: str | None,
    status: ReplayStatus | None,
    window: Window,
) -> dict[str, Page[Replay]]:
    where: list[ColumnElement[bool]] = [Replay.workspace_uid == caller.workspace_uid]
    if test_uid is not None:
        where.append(Replay.test_uid == test_uid)
    if status is not None:
        where.append(Replay.status == status)
    return await pages_by_parent(session, Replay, Replay.run_uid, run_uids, *where, window=window)


async def transcripts_of(
    session: Session, caller: Caller, replay_uids: Sequence[str]
) -> dict[str, list[Turn]]:
    rows = await session.execute(
        select(Replay.uid, Replay.transcript).where(
            Replay.uid.in_(replay_uids), Replay.workspace_uid == caller.workspace_uid
        )
    )
    return {uid: from_stored(stored or []) for uid, stored in rows}
