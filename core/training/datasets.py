"""Datasets: asking for one, reading what it holds, and deleting it."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

import msgspec
from sqlalchemy import delete, func, select

from ..agents.agents import get_agent
from ..agents.jobs import already_ended
from ..conversations.tables import Conversation
from ..findings.recordings import step_of
from ..kit import outbox
from ..kit.changes import announce
from ..kit.database import Session, lock, new_uid
from ..kit.paging import Page, Window, pages_by_parent
from ..kit.refusals import Refusal, RefusalCode, not_found
from ..replays.tables import RunStatus
from ..workspaces import audit
from ..workspaces.callers import Caller, owned
from ..workspaces.tables import Role
from .lines import lines_of
from .selection import Selection, checked, within
from .tables import Dataset, Entry, Omission, Part, Split, Training

MAX_DATASETS = 100

OMISSIONS = {
    Omission.NOT_ENDED: "It had not ended.",
    Omission.NO_TEXT: "It has no turns, or its text is past the retention.",
    Omission.IN_A_TEST: "A test was built from it.",
    Omission.LABEL: "It lacks a Review label that was asked for.",
    Omission.GRADER: "It has not passed a grader that was asked for.",
    Omission.OUTCOME: "Its outcomes are not as asked for.",
    Omission.WENT_BADLY: "A label, a grader, the judge or an outcome says that it went badly.",
    Omission.OTHER_MODEL: "Another model answered in it, or none is named.",
    Omission.NO_ANSWER: "An answer is missing or empty.",
    Omission.BROKEN_TOOL_CALLS: "Its tool calls are broken.",
    Omission.NOT_TEXT: "It has an image, a recording or a file, which was not kept.",
    Omission.LIKE_A_TEST: "Its customer asks just what a test's does.",
    Omission.TOO_LONG: "It is over the limit on length.",
    Omission.DUPLICATE: "A newer example is the same.",
}


class DatasetRequested(outbox.Event, frozen=True):
    uid: str


@dataclass(frozen=True)
class Shown:
    entry: Entry
    conversation_id: str | None
    line: bytes | None


def selection_of(dataset: Dataset) -> Selection:
    return msgspec.convert(dataset.selection, Selection)


async def lock_datasets(session: Session, agent_uid: str) -> None:
    """Copying conversations' text and erasing it take turns, so that no copy is made behind an erasure."""
    await lock(session, f"datasets:{agent_uid}")


async def start_dataset(
    session: Session, caller: Caller, reference: str, wanted: Selection, now: datetime
) -> Dataset:
    agent = await get_agent(session, caller, reference)
    wanted = await checked(session, agent, wanted)
    planned = await session.scalar(
        select(func.count()).where(*within(agent, wanted, now)).select_from(Conversation)
    )
    if not planned:
        dated = bool(wanted.since or wanted.until)
        raise Refusal(
            RefusalCode.NOTHING_TO_BUILD,
            f"{agent.name} has no conversations{' between those dates' * dated}.",
            "Widen the dates." if dated else "Send it some, or import them with `duetmachines import`.",
        )
    step = await step_of(session, agent, now)
    await lock_datasets(session, agent.uid)
    versions = select(func.max(Dataset.number), func.count().filter(Dataset.deleted_at.is_(None)))
    last, kept = (await session.execute(versions.where(Dataset.agent_uid == agent.uid))).one()
    if kept >= MAX_DATASETS:
        raise Refusal(
            RefusalCode.LIMIT_EXCEEDED, f"An agent has at most {MAX_DATASETS} datasets.", "Delete some first."
        )
    dataset = Dataset(
        uid=new_uid("dts"),
        created_at=now,
        workspace_uid=caller.workspace_uid,
        agent_uid=agent.uid,
        started_by=caller.email,
        ended_at=None,
        number=(last or 0) + 1,
        selection=msgspec.to_builtins(wanted),
        step=step,
        status=RunStatus.QUEUED,
        error=None,
        planned=planned,
        cursor=None,
        counts={},
        erased={},
        longest_tokens=0,
        seen={},
        deleted_at=None,
    )
    session.add(dataset)
    await outbox.emit(
        session, DatasetRequested(dataset.uid), key=dataset.uid, queue=outbox.Queue.BULK, run_at=now
    )
    details = {"agent": agent.name, "version": dataset.number}
    audit.record(session, caller, "dataset.started", dataset.uid, details, now)
    return dataset


async def end_dataset(
    session: Session, dataset: Dataset, status: RunStatus, now: datetime, error: str | None = None
) -> None:
    """The caller holds the agent's lock on datasets. Half a dataset is of no use, so it keeps nothing."""
    dataset.status, dataset.ended_at, dataset.error, dataset.cursor = status, now, error, None
    if status is not RunStatus.FINISHED:
        await _empty(session, dataset)
    await announce(session, dataset.uid)


async def _empty(session: Session, dataset: Dataset) -> None:
    dataset.counts, dataset.erased, dataset.seen, dataset.longest_tokens = {}, {}, {}, 0
    connection = await session.connection()
    for table in (Entry, Part):
        await connection.execute(delete(table).where(table.dataset_uid == dataset.uid))


async def get_dataset(session: Session, caller: Caller, uid: str, *, to_change: bool = False) -> Dataset:
    dataset = await owned(session, caller, Dataset, uid, "dataset")
    if to_change:
        await lock_datasets(session, dataset.agent_uid)
        dataset = await owned(session, caller, Dataset, uid, "dataset", for_update=True)
    if dataset.deleted_at:
        raise not_found("dataset", uid)
    return dataset


async def built_dataset(session: Session, caller: Caller, uid: str, *, to_change: bool = False) -> Dataset:
    dataset = await get_dataset(session, caller, uid, to_change=to_change)
    if dataset.status is not RunStatus.FINISHED:
        state, remedy = (
            ("was never finished", "Build another.")
            if dataset.has_ended
            else ("is still being built", "Wait for it.")
        )
        raise Refusal(RefusalCode.CONFLICT, f"Dataset {dataset.number} {state}.", remedy)
    return dataset


async def cancel_dataset(session: Session, caller: Caller, uid: str, now: datetime) -> Dataset:
    dataset = await get_dataset(session, caller, uid, to_change=True)
    if dataset.status is RunStatus.CANCELLED:
        return dataset
    if dataset.has_ended:
        raise already_ended("The build")
    await end_dataset(session, dataset, RunStatus.CANCELLED, now)
    audit.record(session, caller, "dataset.cancelled", uid, {}, now)
    return dataset


async def delete_dataset(session: Session, caller: Caller, uid: str, now: datetime) -> str:
    caller.require(Role.ADMIN, "delete datasets")
    dataset = await get_dataset(session, caller, uid, to_change=True)
    used = select(Training.uid).where(Training.dataset_uid == uid, Training.deleted_at.is_(None))
    if training_uid := await session.scalar(used.limit(1)):
        raise Refusal(
            RefusalCode.CONFLICT,
            f"The training {training_uid} is of this dataset, which tells what its model has seen.",
            "Delete that first.",
        )
    if not dataset.has_ended:
        await end_dataset(session, dataset, RunStatus.CANCELLED, now)
    await _empty(session, dataset)
    dataset.deleted_at = now
    audit.record(session, caller, "dataset.deleted", uid, {"version": dataset.number}, now)
    return uid


async def datasets_by_agent(
    session: Session, caller: Caller, agent_uids: Sequence[str], window: Window
) -> dict[str, Page[Dataset]]:
    kept = (Dataset.workspace_uid == caller.workspace_uid, Dataset.deleted_at.is_(None))
    return await pages_by_parent(
        session, Dataset, Dataset.agent_uid, agent_uids, *kept, window=window, newest_first=True
    )


async def entries_of(
    session: Session, dataset: Dataset, split: Split | None, omission: Omission | None, window: Window
) -> Page[Shown]:
    """Newest first."""
    query = select(Entry).where(Entry.dataset_uid == dataset.uid, Entry.position > int(window.after or 0))
    if split:
        query = query.where(Entry.split == split)
    if omission:
        query = query.where(Entry.omission == omission)
    rows = (await session.scalars(query.order_by(Entry.position).limit(window.first + 1))).all()
    entries = rows[: window.first]
    named = select(Conversation.uid, Conversation.id).where(
        Conversation.uid.in_([each.conversation_uid for each in entries])
    )
    ids = dict((await session.execute(named)).all())
    shown = map(
        Shown,
        entries,
        [ids.get(each.conversation_uid) for each in entries],
        await lines_of(session, dataset.uid, entries),
    )
    total = 0 if split and omission else dataset.counts.get(split or omission or "", 0)
    return Page(
        [(str(each.entry.position), each) for each in shown],
        has_next=len(rows) > window.first,
        total=total if split or omission else dataset.read,
    )
