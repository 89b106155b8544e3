"""Loading an agent's conversations to change them, and writing them back with their tallies."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, NamedTuple, Self

import msgspec
from sqlalchemy import delete, text
from sqlalchemy.dialects.postgresql import JSONB

from ..agents.tables import Agent
from ..kit.database import Session, among, copy_rows, lock, new_uid, update_rows
from ..kit.refusals import not_found
from .outcomes import mappings_by_agent, outcomes_of
from .state import Facts, State
from .tables import Conversation, Departure, OutcomeMapping
from .tallies import Changes
from .validation import MAX_ITEM_BYTES
from .values import Turn

_FACTS = msgspec.json.Decoder(Facts)
_TURNS = msgspec.json.Decoder(list[Turn])


class _Stored(NamedTuple):
    uid: str
    id: str
    created_at: datetime
    started_at: datetime
    revision: int
    text_dropped: bool
    turn_count: int
    outcomes: dict[str, bool | str]
    facts: str
    turns: str


# Only the unique index can answer this. Asked for equal ids, PostgreSQL may read all of an agent's conversations
# instead, whenever its statistics are older than the agent's traffic.
_LOAD = text(f"""
    SELECT {", ".join(_Stored._fields)} FROM unnest(CAST(:ids AS text[])) AS wanted, LATERAL (
        SELECT * FROM conversations WHERE (agent_uid, id) >= (:agent_uid, wanted) ORDER BY agent_uid, id LIMIT 1
    ) AS next WHERE agent_uid = :agent_uid AND id = wanted
""").columns(outcomes=JSONB)


def facts_of(stored: str) -> Facts:
    return _FACTS.decode(stored)


def turns_of(stored: str) -> list[Turn]:
    return _TURNS.decode(stored)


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
    _stored: dict[str, _Stored]

    @classmethod
    async def open(cls, session: Session, agent_uid: str) -> Self:
        await lock_traffic(session, agent_uid)
        agent = await session.get(Agent, agent_uid)
        if agent is None:
            raise not_found("agent", agent_uid)
        return cls(session, agent, (await mappings_by_agent(session, [agent_uid]))[agent_uid], {}, {})

    async def load(self, ids: Collection[str]) -> None:
        for row in await self.session.execute(_LOAD, {"agent_uid": self.agent.uid, "ids": list(ids)}):
            old = self._stored[row.id] = _Stored(*row)
            self.states[old.id] = State(
                facts_of(old.facts), turns_of(old.turns), old.turn_count, old.text_dropped
            )

    def is_too_large(self, conversation_id: str) -> bool:
        old = self._stored.get(conversation_id)
        return old is not None and len(old.turns) >= MAX_ITEM_BYTES

    def outcomes(self, state: State) -> dict[str, bool | str]:
        return outcomes_of(state.facts, self.mappings)

    async def save(
        self, now: datetime, parts: Mapping[str, str] | None = None, history_until: datetime | None = None
    ) -> int:
        """Write what differs, delete what has left `states`, and say how many conversations that was.

        New turns from before `history_until` are history.
        """
        changes, added, updated = Changes(), [], []
        for conversation_id, state in self.states.items():
            old = self._stored.get(conversation_id)
            row, outcomes = self._row(state, old, now), self.outcomes(state)
            row["outcomes"] = msgspec.json.encode(outcomes).decode()
            if old is None or row["revision"] != old.revision:
                row["is_history"] = history_until is not None and row["last_at"] <= history_until
            if old is None:
                owners = {"workspace_uid": self.agent.workspace_uid, "agent_uid": self.agent.uid}
                added.append(row | owners | {"id": conversation_id, "created_at": now})
                changes.count(state.facts, row["started_at"], +1)
            elif (row["facts"], row["turns"], outcomes, state.text_dropped) != (
                old.facts,
                old.turns,
                old.outcomes,
                old.text_dropped,
            ):
                updated.append(row)
                changes.replace(facts_of(old.facts), old.started_at, state.facts, row["started_at"])
        gone = [old for conversation_id, old in self._stored.items() if conversation_id not in self.states]
        for old in gone:
            changes.count(facts_of(old.facts), old.started_at, -1)

        if gone:
            await self.session.execute(
                delete(Conversation).where(among(Conversation.uid, [old.uid for old in gone]))
            )
            departures = [{"agent_uid": self.agent.uid, "conversation_uid": old.uid} for old in gone]
            await copy_rows(self.session, Departure, departures)
        await copy_rows(self.session, Conversation, added)
        # Where the turns stand, `is_history` is not written: a request to judge may have just cleared it.
        for has_new_turns in (True, False):
            alike = [row for row in updated if ("is_history" in row) is has_new_turns]
            await update_rows(self.session, Conversation, alike, renumber="change")
        await changes.store(self.session, self.agent.uid, parts or {})
        return len(added) + len(updated) + len(gone)

    def _row(self, state: State, old: _Stored | None, now: datetime) -> dict[str, Any]:
        facts, turns = state.facts, msgspec.json.encode(state.turns).decode()
        # With no time of its own, a conversation began when its first turns came.
        if facts.started_at is None and (facts.calls or state.turn_count):
            facts.started_at = min((call.at for call in facts.calls if call.at), default=now)
        started_at = facts.started_at or (old.created_at if old else now)
        rewritten = bool(state.turns) and (old is None or turns != old.turns)
        models = {call.model or facts.model_of(call) for call in facts.calls}
        steps = {call.step for call in facts.calls}
        for snapshot in facts.snapshots:
            models.add(snapshot.model)
            steps.add(snapshot.step)
        return {
            "uid": old.uid if old else new_uid("cnv"),
            "started_at": started_at,
            "last_at": max(started_at, facts.last_at or started_at),
            "told_ended": facts.ended,
            "revision": (old.revision if old else 0) + rewritten,
            "text_dropped": state.text_dropped,
            "turn_count": state.turn_count,
            "sources": sorted({reporter.partition(":")[0] for reporter in facts.reporters}),
            "models": sorted(filter(None, models)),
            "steps": sorted(steps),
            "tools": sorted({call.name for turn in state.turns for call in turn.tool_calls}),
            "facts": msgspec.json.encode(facts).decode(),
            "turns": turns,
        }
