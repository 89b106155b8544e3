"""Signals: yes-or-no questions that are asked of every ended conversation."""

from collections.abc import Sequence
from datetime import datetime

from ..agents.agents import get_agent
from ..agents.declared import Edits, current, reconcile
from ..agents.tables import Agent
from ..kit.database import Session
from ..kit.definitions import parse
from ..workspaces import audit
from ..workspaces.callers import Caller
from .backfills import backfill_in_code
from .graders import require_known_tools, require_room_for
from .gradings import cancel_outdated_backfills
from .published import in_force
from .rules import SignalDefinition
from .tables import Signal


async def read_signal(session: Session, agent: Agent, written: object) -> SignalDefinition:
    definition = parse(SignalDefinition, written, "The signal")
    await require_known_tools(session, agent, definition, "The signal")
    return definition


async def save_signal(
    session: Session, caller: Caller, reference: str, written: object, now: datetime
) -> Signal:
    """Add it, or replace the one of its name."""
    agent = await get_agent(session, caller, reference, to_change=True)
    definition = await read_signal(session, agent, written)
    signals = (await in_force(session, agent.uid)).signals | {definition.name: definition}
    require_room_for(len(signals), "signals")
    if await declare_signals(session, caller, agent, list(signals.values()), now):
        audit.record(
            session, caller, "signal.saved", agent.uid, {"agent": agent.name, "name": definition.name}, now
        )
    return next(
        each for each in await current(session, caller, agent, Signal) if each.name == definition.name
    )


async def remove_signal(session: Session, caller: Caller, reference: str, name: str, now: datetime) -> Agent:
    agent = await get_agent(session, caller, reference, to_change=True)
    rules = await in_force(session, agent.uid)
    removed = rules.signals.pop(rules.signal(name).name)
    await declare_signals(session, caller, agent, list(rules.signals.values()), now)
    audit.record(
        session, caller, "signal.removed", agent.uid, {"agent": agent.name, "name": removed.name}, now
    )
    return agent


async def declare_signals(
    session: Session, caller: Caller, agent: Agent, signals: Sequence[SignalDefinition], now: datetime
) -> Edits:
    wanted = {signal.name: {"definition": signal.stored()} for signal in signals}
    present = await current(session, caller, agent, Signal)
    edits = await reconcile(session, agent, Signal, "sig", present, wanted, now)
    await cancel_outdated_backfills(session, agent, now)
    for signal in signals:
        if signal.name not in edits.unchanged:
            await backfill_in_code(session, caller, agent, signal, now)
    return edits
