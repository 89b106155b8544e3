"""Hard limits, which take a candidate out by themselves, and the alert that the data behind them is stale."""

import asyncio
from collections.abc import Sequence
from datetime import datetime
from typing import Any

import structlog
from sqlalchemy import select

from ..agents.tables import Agent
from ..alerts.alerts import raise_alert
from ..alerts.tables import AlertKind
from ..kit.database import Session
from ..kit.runtime import Runtime
from ..kit.text import clip, count
from ..stats import betting
from ..stats.sums import floor_of
from .counting import tally_key
from .moves import roll_back
from .rollouts import changing_rollout, describe_place, duet_in
from .status import staleness
from .tables import Arm, ChangeKind, Rollout, Stage, WindowConversation, WindowTally
from .tallies import parts_of

SHARE_OVER_P95 = 0.05

log = structlog.get_logger()


async def look_at_limits(runtime: Runtime) -> None:
    """Any number of workers may do this at once. The evidence allows for any number of looks, and one acts."""
    for rollout in await _under_way(runtime):
        try:
            if breach := await find_breach(runtime, rollout):
                async with runtime.database.transaction() as session:
                    await _roll_back(session, rollout, breach, runtime.clock())
        except Exception:
            log.exception("a rollout's limits could not be read", agent=rollout.agent_uid)


async def look_for_stale_data(runtime: Runtime) -> None:
    for rollout in await _under_way(runtime):
        await _alert_if_stale(runtime, rollout)


async def _under_way(runtime: Runtime) -> Sequence[Rollout]:
    async with runtime.database.transaction() as session:
        return (await session.scalars(select(Rollout).where(Rollout.stage != Stage.PASSTHROUGH))).all()


async def find_breach(runtime: Runtime, rollout: Rollout) -> str | None:
    if rollout.stage is Stage.SHADOW or (rollout.max_error_rate is None and rollout.max_p95_ms is None):
        return None
    latest = select(WindowConversation.number, WindowConversation.parts).where(
        WindowConversation.tally_key == tally_key(rollout), WindowConversation.number.is_not(None)
    )
    async with runtime.database.transaction() as session:
        rows = (
            await session.execute(latest.order_by(WindowConversation.number.desc()).limit(betting.HORIZON))
        ).all()
    return await asyncio.to_thread(_breach, rollout, rows[::-1]) if rows else None


def _breach(rollout: Rollout, rows: Sequence[Any]) -> str | None:
    parts = [parts_of(row.parts)[Arm.CANDIDATE] for row in rows]

    def evidence(trials: list[int], hits: list[int], limit: float) -> str | None:
        if betting.wealth(trials, hits, limit, rows[0].number) < betting.WEALTH_NEEDED:
            return None
        # After a long good run, the rate over all of it would not show what has just happened.
        start = betting.likeliest_start(trials, hits, limit)
        requests, conversations = (
            count(sum(trials[start:]), "request"),
            count(len(trials) - start, "conversation"),
        )
        return f"{sum(hits[start:]):,} of {requests} in its latest {conversations}"

    if rollout.max_error_rate is not None:
        limit = float(rollout.max_error_rate)
        if seen := evidence([part.requests for part in parts], [part.errors for part in parts], limit):
            return f"The candidate's error rate is above {limit * 100:g}%, with 95% confidence: it failed {seen}."
    if (most := rollout.max_p95_ms) is not None:
        slow = [sum(n for bucket, n in part.latencies.items() if floor_of(bucket) >= most) for part in parts]
        if seen := evidence([sum(part.latencies.values()) for part in parts], slow, SHARE_OVER_P95):
            return (
                f"The candidate's p95 is above {most:,} ms, with 95% confidence: it took longer over {seen}."
            )
    return None


async def _roll_back(session: Session, seen: Rollout, breach: str, now: datetime) -> None:
    if (agent := await session.get(Agent, seen.agent_uid)) is None:
        return
    duet = duet_in(agent.workspace_uid)
    rollout = await changing_rollout(session, duet, agent.uid, "roll back", now)
    if (rollout.window, rollout.max_error_rate, rollout.max_p95_ms) != (
        seen.window,
        seen.max_error_rate,
        seen.max_p95_ms,
    ):
        return
    await roll_back(session, duet, rollout, Stage.PASSTHROUGH, None, ChangeKind.BROKE_A_LIMIT, breach, now)


async def _alert_if_stale(runtime: Runtime, rollout: Rollout) -> None:
    """At most once an hour for a window, however often it comes and goes."""
    async with runtime.database.transaction() as session:
        tally, agent = (
            await session.get(WindowTally, tally_key(rollout)),
            await session.get(Agent, rollout.agent_uid),
        )
    now = runtime.clock()
    stale, _ = await staleness(runtime, rollout, tally, now)
    if stale and agent:
        async with runtime.database.transaction() as session:
            await raise_alert(
                session,
                agent.workspace_uid,
                AlertKind.STALE_DATA,
                key=f"{tally_key(rollout)}/{(now - rollout.window_started_at).total_seconds() // 3600:.0f}",
                title=f"{clip(agent.name, 50)}: the rollout's data is stale",
                text=f"{stale} Until it catches up, the rollout cannot advance, and its hard limits may act late.",
                facts={"Agent": agent.name, "Stage": describe_place(rollout.stage, rollout.share)},
                agent_uid=agent.uid,
                now=now,
            )
