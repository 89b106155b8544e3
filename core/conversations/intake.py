"""Taking in what an importer read. Every source comes through here: checked, redacted, merged and tallied."""

import asyncio
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import datetime, timedelta

from ..agents.tables import Agent
from ..kit.database import Session
from ..kit.runtime import Runtime
from .detection import FindMemory
from .privacy import privacy_of
from .redaction import Redactor
from .redaction_key import placeholders_of
from .rows import Rows
from .state import Merger, State, reporter_of_traces
from .tombstones import deletions_of, revive
from .trace_rows import Reworked, add_fragments, erase
from .validation import checked
from .values import Fragment, Item, Record, Rejected

# A request is stored in transactions of this many items, so that the agent's other senders get their turns.
ITEMS_A_TRANSACTION = 2_000


@dataclass
class Taken:
    stored: int = 0
    changed: int = 0
    """Conversations that were added, changed or removed."""
    rejected: list[Rejected] = field(default_factory=list)


async def redactor_of(
    session: Session, runtime: Runtime, agent: Agent, memory: FindMemory | None = None
) -> Redactor:
    privacy = await privacy_of(session, agent.workspace_uid)
    placeholders = await placeholders_of(session, runtime.sealer, agent.uid)
    return Redactor(placeholders, privacy.patterns, privacy.keys, memory)


async def take_in(
    runtime: Runtime,
    agent: Agent,
    source: str,
    read: Iterable[Item | Rejected],
    now: datetime,
    *,
    revives: bool = True,
    history_until: datetime | None = None,
    finally_: Callable[[Session, Taken], Awaitable[None]] | None = None,
) -> Taken:
    """It returns once all is committed. `read` is consumed in a thread, and `finally_` runs in the last transaction.

    Without `revives`, conversations that someone deleted stay deleted.
    """
    async with runtime.database.transaction() as session:
        privacy = await privacy_of(session, agent.workspace_uid)
        redactor = await redactor_of(session, runtime, agent)
    taken = Taken()

    def prepare() -> list[Item]:
        items: list[Item] = []
        for item in map(checked, read):
            (taken.rejected if isinstance(item, Rejected) else items).append(item)  # type: ignore[arg-type]
        redactor.mask_items(items)
        # They quote what was sent, and a connection stores the last of them.
        for rejection in taken.rejected[-1:] if finally_ else ():
            masked = redactor.mask_texts([rejection.position, rejection.cause])
            rejection.position, rejection.cause = (redactor.placeholders.reveal(text, "") for text in masked)
        return items

    items = await asyncio.to_thread(prepare)
    expired = now - timedelta(days=privacy.retention_days) if privacy.retention_days else None
    for start in range(0, max(1, len(items)), ITEMS_A_TRANSACTION):
        async with runtime.database.transaction() as session:
            if batch := items[start : start + ITEMS_A_TRANSACTION]:
                rows = await Rows.open(session, agent.uid)
                merger = Merger(redactor.placeholders, now)
                await _merge(rows, merger, source, batch, taken, now, expired, revives)
                taken.changed += await rows.save(now, merger.parts, history_until)
            if finally_ and start + ITEMS_A_TRANSACTION >= len(items):
                await finally_(session, taken)
    return taken


async def _merge(
    rows: Rows,
    merger: Merger,
    source: str,
    items: Sequence[Item],
    taken: Taken,
    now: datetime,
    expired: datetime | None,
    revives: bool,
) -> None:
    session, agent_uid, of_traces = rows.session, rows.agent.uid, reporter_of_traces(source)
    fragments = [item for item in items if isinstance(item, Fragment)]
    reworked = (
        await add_fragments(session, agent_uid, source, fragments, now) if fragments else Reworked([], [], [])
    )
    news = [(of_traces, record) for record in reworked.records]
    news += [(source, item) for item in items if isinstance(item, Record)]
    ids = {record.id for _, record in news}
    await rows.load(ids | set(reworked.abandoned))

    absent = ids - rows.states.keys()
    if revives:
        await revive(session, agent_uid, absent)
    elif deleted := await deletions_of(session, agent_uid, absent):
        await erase(session, agent_uid, deleted, now, keep_figures=False)
        news = [(reporter, record) for reporter, record in news if record.id not in deleted]

    def merge() -> None:
        for reporter, record in news:
            merger.apply(rows.states.setdefault(record.id, State()), record, reporter)
        for conversation_id in set(reworked.abandoned) & rows.states.keys():
            state = rows.states[conversation_id]
            merger.apply(state, Record(conversation_id, turns=[], calls=[]), of_traces)
            state.facts.reporters.remove(of_traces)
            if not state.facts.reporters:
                del rows.states[conversation_id]

    await asyncio.to_thread(merge)
    too_old = [
        conversation_id
        for conversation_id, state in rows.states.items()
        if state.text_dropped or (expired and (state.facts.last_at or now) < expired)
    ]
    for conversation_id in too_old:
        state = rows.states[conversation_id]
        state.drop_text(rows.outcomes(state))
    if too_old and fragments:
        await erase(session, agent_uid, too_old, now, keep_figures=True)
    taken.stored += len(items) - len(reworked.rejected)
    taken.rejected += reworked.rejected
