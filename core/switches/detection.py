"""Bringing an agent's switches into line with its traffic, its rollout's history and its live configuration.

Each is worked out afresh from what is stored, so the order in which things arrived makes no difference.
"""

from collections import Counter
from datetime import datetime

from sqlalchemy import select

from ..agents.agents import find_live_definition
from ..agents.tables import Agent
from ..conversations.spend import MAX_DAYS, spend_of
from ..conversations.values import MAIN_STEP
from ..kit.database import Session, new_uid
from ..rollouts.tables import Arm, ChangeKind, RolloutChange, Stage, Upstream
from .history import History, history_of
from .tables import FirstNaming, Summary, Summing, Switch, SwitchOrigin
from .takeover import follow_takeover

LAST_FEW = 5


def new_switch(
    agent: Agent, origin: SwitchOrigin, key: str | None, models: tuple[str, str], at: datetime, now: datetime
) -> Switch:
    uid = new_uid("swt")
    return Switch(
        uid=uid,
        created_at=now,
        workspace_uid=agent.workspace_uid,
        agent_uid=agent.uid,
        key=key or uid,
        origin=origin,
        from_model=models[0],
        to_model=models[1],
        switched_at=at,
        took_over_at=None,
        ended_at=None,
        dismissed_at=None,
        check_uid=None,
        from_configuration_uid=None,
        to_configuration_uid=None,
        alerted_at=None,
    )


async def detect(session: Session, agent: Agent, summing: Summing, now: datetime) -> None:
    await _follow_rollout(session, agent, summing, now)
    firsts = (
        await session.scalars(
            select(FirstNaming).where(FirstNaming.agent_uid == agent.uid).order_by(FirstNaming.started_at)
        )
    ).all()
    history = await history_of(session, agent)
    steps = {first.step for first in firsts}
    has_switched = len(firsts) > len(steps) or history.switches
    if has_switched and agent.step is None and not (summing.step and history.standing):
        # Over all the traffic there is, in which the dear model still weighs.
        costliest = (await spend_of(session, agent, now, MAX_DAYS)).step if len(steps) != 1 else None
        summing.step = costliest or next(iter(steps))
        history = await history_of(session, agent)
    step = history.step if history.step in steps else MAIN_STEP
    await _follow_traffic(session, history, [first for first in firsts if first.step == step], now)
    await _follow_live(session, history, now)


async def _follow_rollout(session: Session, agent: Agent, summing: Summing, now: datetime) -> None:
    moves = select(RolloutChange).where(
        RolloutChange.agent_uid == agent.uid, RolloutChange.seq > summing.move_seen
    )
    for move in (await session.scalars(moves.order_by(RolloutChange.seq))).all():
        summing.move_seen, at = move.seq, move.created_at
        if move.stage is Stage.FULL:
            upstreams = select(Upstream).where(Upstream.agent_uid == agent.uid, Upstream.created_at <= at)
            models = {
                each.arm: each.model for each in await session.scalars(upstreams.order_by(Upstream.seq))
            }
            pair = (models[Arm.INCUMBENT], models[Arm.CANDIDATE])
            session.add(new_switch(agent, SwitchOrigin.ROLLOUT, move.uid, pair, at, now))
        elif move.from_stage is Stage.FULL and move.kind is not ChangeKind.PROMOTED:
            own = select(Switch).where(Switch.agent_uid == agent.uid, Switch.origin == SwitchOrigin.ROLLOUT)
            if switch := await session.scalar(own.order_by(Switch.seq.desc()).limit(1)):
                switch.ended_at = at


async def _follow_live(session: Session, history: History, now: datetime) -> None:
    """Applying an agent file with the old model undoes Switch live as surely as reverting does."""
    going = [each for each in history.switches if each.to_configuration_uid and history.end_of(each) is None]
    if going:
        live = await find_live_definition(session, history.agent)
        for switch in going:
            if live is None or live.model != switch.to_model:
                switch.ended_at = now


async def _follow_traffic(
    session: Session, history: History, firsts: list[FirstNaming], now: datetime
) -> None:
    names, seen = history.names, set[str]()
    detected = {each.key: each for each in history.switches if each.origin is SwitchOrigin.DETECTED}
    recorded = [each for each in history.switches if each.origin is not SwitchOrigin.DETECTED]
    for first in firsts:
        model = names.model(first.model)
        is_new = bool(seen) and model not in seen
        seen.add(model)
        has_run = any(
            each.switched_at <= first.started_at and model in names.models([each.from_model, each.to_model])
            for each in recorded
        )
        if not is_new or has_run or (before := await _model_before(session, first)) is None:
            continue
        key = f"{first.step}/{model}"
        if (switch := detected.pop(key, None)) is None:
            switch = new_switch(
                history.agent, SwitchOrigin.DETECTED, key, (before, first.model), first.started_at, now
            )
            session.add(switch)
        elif not switch.is_redated:
            switch.from_model = before
            switch.date(first.started_at, switch.took_over_at)
        if not switch.dismissed_at:
            later = (each.started_at for each in firsts if names.model(each.model) not in seen)
            await follow_takeover(session, history, switch, next(later, None), now)
    for switch in detected.values():
        if not (switch.is_redated or switch.dismissed_at or switch.alerted_at):
            await session.delete(switch)


async def _model_before(session: Session, first: FirstNaming) -> str | None:
    """The commonest in the last few conversations, since the very last may be a stray."""
    recent = await session.scalars(
        select(Summary.named)
        .where(
            Summary.agent_uid == first.agent_uid,
            Summary.started_at < first.started_at,
            Summary.named.has_key(first.step),
        )
        .order_by(Summary.started_at.desc())
        .limit(LAST_FEW)
    )
    counts = Counter(named[first.step][-1] for named in recent if named)
    return max(counts, key=counts.__getitem__, default=None)
