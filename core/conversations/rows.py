"""Loading an agent's conversations to change them, and writing them back with their tallies."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

import msgspec
from sqlalchemy import ARRAY, ColumnElement, Text, any_, bindparam, delete, select
from sqlalchemy.dialects.postgresql import insert

from ..agents.tables import Agent
from ..kit.database import Session, lock, new_uid
from ..kit.refusals import not_found
from .outcomes import mappings_by_agent, outcomes_of
from .state import Facts, State
from .tables import Conversation, OutcomeMapping
from .tallies import Changes
from .validation import MAX_ITEM_BYTES
from .values import Turn

_FACTS = msgspec.json.Decoder(Facts)
_TURNS = msgspec.json.Decoder(list[Turn])
_KEPT = ("uid", "created_at", "workspace_uid", "agent_uid", "id")


def facts_of(stored: str) -> Facts:
    return _FACTS.decode(stored)


def turns_of(stored: str) -> list[Turn]:
    return _TURNS.decode(stored)


def among(column: Any, values: Collection[str]) -> ColumnElement[bool]:
    """One parameter however many values, where IN would need one each."""
    condition: ColumnElement[bool] = column == any_(bindparam(None, list(values), type_=ARRAY(Text)))
    return condition


async def lock_traffic(session: Session, agent_uid: str) -> None:
    """All changes to one agent's conversations take turns, since a late span can move a trace between two."""
    await lock(session, f"traffic:{agent_uid}")


@dataclass
class Rows:
    """Use it in one transaction: `open`, `load`, change `states`, and `save`."""

    session: Session
    agent: Agent
    mappings: Sequence[OutcomeMapping]
    states: dict[str, State]
    _stored: dict[str, Any]

    @classmethod
    async def open(cls, session: Session, agent_uid: str) -> Self:
        await lock_traffic(session, agent_uid)
        agent = await session.get(Agent, agent_uid)
        if agent is None:
            raise not_found("agent", agent_uid)
        return cls(session, agent, (await mappings_by_agent(session, [agent_uid]))[agent_uid], {}, {})

    async def load(self, ids: Collection[str]) -> None:
        table = Conversation.__table__
        rows = await self.session.execute(
            select(table).where(table.c.agent_uid == self.agent.uid, among(table.c.id, ids))
        )
        for row in rows:
            self._stored[row.id] = row
            self.states[row.id] = State(
                facts_of(row.facts), turns_of(row.turns), row.turn_count, row.text_dropped
            )

    def is_too_large(self, conversation_id: str) -> bool:
        old = self._stored.get(conversation_id)
        return old is not None and len(old.turns) >= MAX_ITEM_BYTES

    def outcomes(self, state: State) -> dict[str, bool | str]:
        return outcomes_of(state.facts, self.mappings)

    async def save(self, now: datetime, parts: Mapping[str, str] | None = None) -> int:
        """Write what differs, delete what has left `states`, and say how many conversations that was."""
        changes, written = Changes(), []
        for conversation_id, state in self.states.items():
            old = self._stored.get(conversation_id)
            row = self._row(conversation_id, state, old, now)
            if old and all(
                row[name] == getattr(old, name) for name in ("facts", "turns", "outcomes", "text_dropped")
            ):
                continue
            written.append(row)
            changes.count(state.facts, row["started_at"], +1)
            if old:
                changes.count(facts_of(old.facts), old.started_at, -1)
        gone = [old for conversation_id, old in self._stored.items() if conversation_id not in self.states]
        for old in gone:
            changes.count(facts_of(old.facts), old.started_at, -1)

        if gone:
            await self.session.execute(
                delete(Conversation).where(among(Conversation.uid, [old.uid for old in gone]))
            )
        if written:
            new = insert(Conversation.__table__)  # type: ignore[arg-type]
            updated = {name: new.excluded[name] for name in written[0] if name not in _KEPT}
            await self.session.execute(
                new.on_conflict_do_update(index_elements=["uid"], set_=updated), written
            )
        await changes.store(self.session, self.agent.uid, parts or {})
        return len(written) + len(gone)

    def _row(self, conversation_id: str, state: State, old: Any, now: datetime) -> dict[str, Any]:
        facts, turns = state.facts, msgspec.json.encode(state.turns).decode()
        # With no time of its own, a conversation began when its first turns came.
        if facts.started_at is None and (facts.calls or state.turn_count):
            facts.started_at = min((call.at for call in facts.calls if call.at), default=now)
        started_at = facts.started_at or (old.created_at if old else now)
        rewritten = bool(state.turns) and (old is None or turns != old.turns)
        return {
            "uid": old.uid if old else new_uid("cnv"),
            "created_at": now,
            "workspace_uid": self.agent.workspace_uid,
            "agent_uid": self.agent.uid,
            "id": conversation_id,
            "started_at": started_at,
            "last_at": max(started_at, facts.last_at or started_at),
            "told_ended": facts.ended,
            "revision": (old.revision if old else 0) + rewritten,
            "text_dropped": state.text_dropped,
            "turn_count": state.turn_count,
            "sources": sorted({reporter.partition(":")[0] for reporter in facts.reporters}),
            "models": sorted(
                {
                    *filter(None, map(facts.model_of, facts.calls)),
                    *(s.model for s in facts.snapshots if s.model),
                }
            ),
            "steps": sorted(
                {call.step for call in facts.calls} | {snapshot.step for snapshot in facts.snapshots}
            ),
            "outcomes": self.outcomes(state),
            "facts": msgspec.json.encode(facts).decode(),
            "turns": turns,
        }
