"""Putting each answer of the operator's models on a bill, once however often its record comes."""

import hashlib
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, datetime
from typing import Any

import msgspec
from sqlalchemy import select
from sqlalchemy.dialects.postgresql import insert

from ..kit.clock import month_after, month_of
from ..kit.database import Session, among, copy_rows, lock
from ..kit.runtime import Runtime
from ..rollouts.records import RequestRecord
from ..rollouts.tariffs import Tariff
from .tables import MeteredAnswer, MeterLine, Statement

TOKENS = ("uncached_input_tokens", "cached_input_tokens", "output_tokens")


async def meter(runtime: Runtime, records: Iterable[RequestRecord], now: datetime) -> None:
    by_workspace: defaultdict[str, dict[str, RequestRecord]] = defaultdict(dict)
    for record in records:
        if record.tariff and not record.is_shadow:
            by_workspace[record.tariff.workspace_uid][record.uid] = record
    for workspace_uid, own in by_workspace.items():
        async with runtime.database.transaction() as session:
            await lock_billing(session, workspace_uid)
            stored = set(
                await session.scalars(select(MeteredAnswer.uid).where(among(MeteredAnswer.uid, own)))
            )
            await _add(session, workspace_uid, [each for uid, each in own.items() if uid not in stored], now)


async def lock_billing(session: Session, workspace_uid: str) -> None:
    """Metering and closing take turns, so an answer is either in a statement or finds its month closed."""
    await lock(session, f"billing:{workspace_uid}")


async def _add(session: Session, workspace_uid: str, records: Sequence[RequestRecord], now: datetime) -> None:
    closed = set(
        await session.scalars(select(Statement.month).where(Statement.workspace_uid == workspace_uid))
    )
    open_month = month_of(now)
    while open_month in closed:
        open_month = month_after(open_month)

    lines: defaultdict[tuple[str, Tariff, date], list[dict[str, Any]]] = defaultdict(list)
    for record in records:
        usage, tariff, answered_at = record.usage, record.tariff, record.answered_at
        assert usage and tariff and answered_at  # noqa: PT018
        tokens = dict(zip(TOKENS, (usage.input - usage.cached, usage.cached, usage.output), strict=True))
        lines[record.agent_uid, tariff, month_of(answered_at)].append(
            {"uid": record.uid, "answered_at": answered_at, **tokens}
        )
    for (agent_uid, tariff, month), answers in lines.items():
        late_from = month if month in closed else None
        sums = {"answers": len(answers)} | {name: sum(each[name] for each in answers) for name in TOKENS}
        line = insert(MeterLine).values(
            workspace_uid=workspace_uid,
            month=open_month if late_from else month,
            key=_key(agent_uid, tariff, late_from),
            agent_uid=agent_uid,
            tariff=msgspec.to_builtins(tariff),
            late_from=late_from,
            **sums,
        )
        raised = {name: getattr(MeterLine, name) + more for name, more in sums.items()}
        line_id = await session.scalar(
            line.on_conflict_do_update(
                index_elements=["workspace_uid", "month", "key"],
                set_=raised | {"tariff": line.excluded.tariff},
            ).returning(MeterLine.id)
        )
        await copy_rows(session, MeteredAnswer, [each | {"line_id": line_id} for each in answers])


def _key(agent_uid: str, tariff: Tariff, late_from: date | None) -> str:
    """An agent that is renamed keeps its line."""
    named = (agent_uid, msgspec.structs.replace(tariff, agent=""), late_from)
    return hashlib.sha256(msgspec.json.encode(named)).hexdigest()
