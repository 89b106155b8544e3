"""Building a dataset, newest conversations first. Each batch stores its place, so any worker can do the next."""

import asyncio
from collections import Counter
from collections.abc import Sequence
from datetime import datetime, timedelta
from itertools import accumulate, takewhile
from typing import Any

from sqlalchemy import ColumnElement, func, select, tuple_
from sqlalchemy.dialects.postgresql import insert

from ..agents.agents import find_live_definition
from ..agents.declared import declared_outcomes
from ..agents.jobs import lock_job
from ..agents.tables import Agent
from ..agents.templates import placeholders
from ..conversations.browsing import snapshot_parts
from ..conversations.intake import redactor_of
from ..conversations.privacy import privacy_of
from ..conversations.rows import facts_of
from ..conversations.tables import Conversation
from ..findings.recordings import messages_of
from ..graders.evidence import load_productions
from ..kit.changes import announce
from ..kit.database import Session, among, copy_rows
from ..kit.runtime import Runtime
from ..replays import tests as stored_tests
from ..replays.tables import RunStatus, Test
from ..switches.names import read_names
from .batches import Batch, Recipe, omitted, redacted
from .datasets import end_dataset, lock_datasets, selection_of
from .examples import Example, LeftOut, Reader, Setup
from .likeness import asked_by, asked_in, fingerprint_of
from .selection import omission_of, within
from .tables import Dataset, Entry, Omission, Part

BATCH = 500
BYTES_A_BATCH = 4_000_000
SOURCES_AT_ONCE = 50
# A request that was under way when a rule was added still has the old ones.
RULES_TAKE_HOLD = timedelta(minutes=1)


async def build_dataset(runtime: Runtime, uid: str) -> None:
    async with runtime.database.transaction() as session:
        dataset = await session.get(Dataset, uid)
        if dataset is None or dataset.has_ended:
            return
        recipe = await _recipe(session, runtime, dataset)
    while True:
        async with runtime.database.transaction() as session:
            if (dataset := await _unfinished(session, recipe.agent.uid, uid)) is None:
                return
            if not await _add_batch(session, dataset, recipe):
                await end_dataset(session, dataset, RunStatus.FINISHED, runtime.clock())


async def fail_dataset(runtime: Runtime, uid: str, cause: str) -> None:
    async with runtime.database.transaction() as session:
        agent_uid = await session.scalar(select(Dataset.agent_uid).where(Dataset.uid == uid))
        if agent_uid and (dataset := await _unfinished(session, agent_uid, uid)):
            await end_dataset(session, dataset, RunStatus.FAILED, runtime.clock(), cause)


async def _unfinished(session: Session, agent_uid: str, uid: str) -> Dataset | None:
    await lock_datasets(session, agent_uid)
    return await lock_job(session, Dataset, uid)


async def _recipe(session: Session, runtime: Runtime, dataset: Dataset) -> Recipe:
    agent, live = await session.get_one(Agent, dataset.agent_uid), Setup(None, None)
    redactor = await redactor_of(session, runtime, agent)
    if definition := await find_live_definition(session, agent):
        # What a template's values were is not known, and others would be at odds with the answers.
        prompt = None if placeholders(definition.prompt or "") else definition.prompt
        live = redacted(
            Example([], Setup(prompt, [tool.stored() for tool in definition.tools])), redactor, ""
        ).setup
    wanted, declared = selection_of(dataset), await declared_outcomes(session, agent.uid)
    privacy = await privacy_of(session, agent.workspace_uid)
    return Recipe(
        agent,
        dataset.step,
        wanted,
        live,
        await _questions(session, agent, dataset.step),
        {*wanted.outcomes, *(each.name for each in declared)},
        await read_names(session),
        redactor,
        privacy.rules_set_at and privacy.rules_set_at + RULES_TAKE_HOLD,
    )


async def _questions(session: Session, agent: Agent, step: str) -> set[int]:
    current = select(Test).where(Test.agent_uid == agent.uid, Test.retired_at.is_(None))
    tests = (await session.scalars(current)).all()
    asked = [asked_by(stored_tests.definition_of(test).customer) for test in tests]
    # A test with a goal has no words of its own, so a repeat of its conversation is known by that conversation's.
    sources = [test.conversation_uid for test in tests if test.conversation_uid]
    for start in range(0, len(sources), SOURCES_AT_ONCE):
        read = await load_productions(session, agent.uid, sources[start : start + SOURCES_AT_ONCE])
        asked += [asked_in(messages_of(each.turns, step)[0]) for each in read]
    return {fingerprint_of(each) for each in asked if each}


async def _add_batch(session: Session, dataset: Dataset, recipe: Recipe) -> bool:
    """It says whether there may be more."""
    if not (listed := await _next_conversations(session, dataset, recipe)):
        return False
    # One whose start has been corrected meanwhile may come round again.
    known = await _already_in(session, dataset, Entry.conversation_uid, [each.uid for each in listed])
    batch = await _read(session, recipe, [each for each in listed if each.uid not in known])
    digests = [row["digest"] for row in batch.rows if row["digest"]]
    taken = await _already_in(session, dataset, Entry.digest, digests, Entry.split.is_not(None))

    rows: list[dict[str, Any]] = []
    counts, room = Counter(dataset.counts), recipe.wanted.most
    room = None if room is None else room - dataset.examples()
    for position, row in enumerate(batch.rows, dataset.read + 1):
        if room is not None and room <= 0:
            break
        if row["digest"] in taken:
            row = omitted(row["conversation_uid"], LeftOut(Omission.DUPLICATE)) | {"digest": row["digest"]}
        elif row["split"]:
            taken.add(row["digest"])
            room = None if room is None else room - 1
            dataset.longest_tokens = max(dataset.longest_tokens, row["tokens"])
        counts[row["split"] or row["omission"]] += 1
        rows.append({"dataset_uid": dataset.uid, "position": position} | row)

    await copy_rows(session, Entry, rows)
    batch.note(dataset, [row["conversation_uid"] for row in rows if row["split"]])
    if used := {digest for row in rows for digest in (row["prompt"], row["tools"]) if digest}:
        parts = [{"dataset_uid": dataset.uid, "digest": each, "content": batch.parts[each]} for each in used]
        await session.execute(insert(Part).on_conflict_do_nothing(), parts)
    dataset.status, dataset.counts = RunStatus.RUNNING, dict(counts)
    dataset.cursor = {"started_at": listed[-1].started_at.isoformat(), "seq": listed[-1].seq}
    await announce(session, dataset.uid)
    return room is None or room > 0


async def _already_in(
    session: Session, dataset: Dataset, column: Any, values: list[str], *where: ColumnElement[bool]
) -> set[str]:
    # The planner takes a new dataset for an empty one. Given an index on it, it would read all its entries each batch.
    in_dataset = Entry.dataset_uid.concat("") == dataset.uid
    return set(await session.scalars(select(column).where(among(column, values), in_dataset, *where)))


async def _next_conversations(session: Session, dataset: Dataset, recipe: Recipe) -> Sequence[Any]:
    omission = await omission_of(session, recipe.agent, recipe.wanted, dataset.created_at)
    size = func.octet_length(Conversation.turns) + func.octet_length(Conversation.facts)
    query = select(
        Conversation.uid,
        Conversation.started_at,
        Conversation.seq,
        omission.label("omission"),
        size.label("size"),
    ).where(*within(recipe.agent, recipe.wanted, dataset.created_at))
    if cursor := dataset.cursor:
        place = (datetime.fromisoformat(cursor["started_at"]), cursor["seq"])
        query = query.where(tuple_(Conversation.started_at, Conversation.seq) < place)
    newest = query.order_by(Conversation.started_at.desc(), Conversation.seq.desc()).limit(BATCH)
    listed = (await session.execute(newest)).all()
    totals = accumulate(0 if each.omission else each.size for each in listed)
    return listed[: max(1, len(list(takewhile(lambda total: total <= BYTES_A_BATCH, totals))))]


async def _read(session: Session, recipe: Recipe, listed: Sequence[Any]) -> Batch:
    wanted = [each.uid for each in listed if not each.omission]
    columns = select(
        Conversation.uid,
        Conversation.id,
        Conversation.created_at,
        Conversation.outcomes,
        Conversation.facts,
        Conversation.turns,
    )
    stored = {row.uid: row for row in await session.execute(columns.where(among(Conversation.uid, wanted)))}
    facts = await asyncio.to_thread(lambda: {uid: facts_of(row.facts) for uid, row in stored.items()})
    digests = {digest for each in facts.values() for digest in each.parts}
    parts = await snapshot_parts(session, list(digests), recipe.agent.uid)
    batch = Batch(recipe, Reader(recipe.step, parts, recipe.live))

    def read() -> None:
        for each in listed:
            try:
                if each.omission or each.uid not in stored or not facts[each.uid].parts <= parts.keys():
                    raise LeftOut(Omission(each.omission or Omission.NO_TEXT))
                batch.add(stored[each.uid], facts[each.uid])
            except LeftOut as left_out:
                batch.rows.append(omitted(each.uid, left_out))

    await asyncio.to_thread(read)
    return batch
