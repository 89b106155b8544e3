"""Bringing an agent's tests, graders or outcomes into line with a list of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar

from sqlalchemy import select

from ..kit.database import Session, new_uid
from ..kit.refusals import invalid, suggestion
from ..kit.text import tidy
from ..workspaces.callers import Caller
from .definitions import OutcomeDefinition
from .tables import Agent, Declared, Outcome

R = TypeVar("R", bound=Declared)


@dataclass
class Edits:
    """Names, by what happened to them."""

    added: list[str] = field(default_factory=list)
    changed: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.added or self.changed or self.removed)


async def current_by_agent(
    session: Session, caller: Caller, agent_uids: Sequence[str], table: type[R]
) -> dict[str, list[R]]:
    rows = await session.scalars(
        select(table)
        .where(
            table.workspace_uid == caller.workspace_uid,
            table.agent_uid.in_(agent_uids),
            table.retired_at.is_(None),
        )
        .order_by(table.seq)
    )
    found: dict[str, list[R]] = {uid: [] for uid in agent_uids}
    for row in rows:
        found[row.agent_uid].append(row)
    return found


async def current(session: Session, caller: Caller, agent: Agent, table: type[R]) -> list[R]:
    return (await current_by_agent(session, caller, [agent.uid], table))[agent.uid]


async def reconcile(
    session: Session,
    agent: Agent,
    table: type[R],
    prefix: str,
    present: Sequence[R],
    wanted: Mapping[str, Mapping[str, Any]],
    now: datetime,
) -> Edits:
    """Make `present` into `wanted`, which gives column values by name. Rows are retired, never deleted."""
    edits = Edits()
    kept: set[str] = set()
    for row in present:
        columns = wanted.get(row.name)
        if columns is not None and all(same(getattr(row, name), value) for name, value in columns.items()):
            kept.add(row.name)
            edits.unchanged.append(row.name)
        else:
            row.retired_at = now
            (edits.removed if columns is None else edits.changed).append(row.name)
    await session.flush()

    for name, columns in wanted.items():
        if name not in kept:
            owner = {"workspace_uid": agent.workspace_uid, "agent_uid": agent.uid}
            session.add(
                table(uid=new_uid(prefix), created_at=now, name=name, retired_at=None, **owner, **columns)
            )
            if name not in edits.changed:
                edits.added.append(name)
    await session.flush()
    return edits


def same(stored: Any, wanted: Any) -> bool:
    """Equality, except that `true` is not `1`."""
    if isinstance(stored, dict) and isinstance(wanted, dict):
        return stored.keys() == wanted.keys() and all(same(stored[key], wanted[key]) for key in stored)
    if isinstance(stored, list) and isinstance(wanted, list):
        return len(stored) == len(wanted) and all(map(same, stored, wanted))
    return bool(stored == wanted) and isinstance(stored, bool) == isinstance(wanted, bool)


async def declared_outcomes(session: Session, agent_uid: str) -> Sequence[Outcome]:
    declared = select(Outcome).where(Outcome.agent_uid == agent_uid, Outcome.retired_at.is_(None))
    return (await session.scalars(declared)).all()


async def declared_name(session: Session, agent: Agent, outcome: str) -> str:
    """The outcome's name as the agent has it. It refuses one that is not declared."""
    name, declared = tidy(outcome), [each.name for each in await declared_outcomes(session, agent.uid)]
    if name not in declared:
        raise invalid(
            f"{agent.name} declares no outcome {name[:200]!r}.{suggestion(name, declared)}",
            "Declare it with `duetmachines outcomes declare`, or under `outcomes` in the agent file.",
        )
    return name


def outcome_definition(outcome: Outcome) -> OutcomeDefinition:
    return OutcomeDefinition(
        name=outcome.name, polarity=outcome.polarity, primary=outcome.is_primary, value=outcome.value
    )


async def declare_outcomes(
    session: Session, caller: Caller, agent: Agent, outcomes: Sequence[OutcomeDefinition], now: datetime
) -> Edits:
    wanted = {o.name: {"polarity": o.polarity, "is_primary": o.primary, "value": o.value} for o in outcomes}
    return await reconcile(
        session, agent, Outcome, "out", await current(session, caller, agent, Outcome), wanted, now
    )
