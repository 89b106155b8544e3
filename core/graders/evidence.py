"""A conversation as graders and the judge read it, whether it is from production or from a replay."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from sqlalchemy import select

from ..agents.templates import render
from ..chat.answers import Message
from ..conversations import values
from ..conversations.browsing import snapshot_parts
from ..conversations.rows import facts_of, turns_of
from ..conversations.state import StoredSnapshot
from ..conversations.tables import Conversation
from ..kit.database import Session, among
from ..replays.transcripts import Source, Turn


@dataclass(frozen=True)
class Evidence:
    prompt: str | None
    """The agent's instructions, if they are known."""
    turns: Sequence[Turn]

    @property
    def has_answer(self) -> bool:
        return any(turn.by_agent for turn in self.turns)


@dataclass(frozen=True)
class Production:
    """A stored conversation, with its text."""

    uid: str
    id: str
    revision: int
    started_at: datetime
    turns: list[values.Turn]
    snapshots: list[StoredSnapshot]
    parts: dict[str, str]

    def prompt_of(self, snapshot: StoredSnapshot) -> str | None:
        """As it was sent, but for the look-alikes."""
        template = self.parts.get(snapshot.prompt or "")
        return template and render(template, snapshot.values)

    @cached_property
    def evidence(self) -> Evidence:
        prompts = {each.step: prompt for each in self.snapshots if (prompt := self.prompt_of(each))}
        labelled = (
            f"[Step {step}]\n{prompt}" if len(prompts) > 1 else prompt for step, prompt in prompts.items()
        )
        turns = [
            Turn(Source.AGENT if turn.role == "assistant" else Source.RECORDED, message_of(turn))
            for turn in self.turns
        ]
        return Evidence("\n\n".join(labelled) or None, turns)


def message_of(turn: values.Turn) -> Message:
    message: Message = {"role": turn.role, "content": turn.text}
    if turn.role == "tool":
        message["tool_call_id"] = turn.tool_call_id
    if turn.tool_calls:
        message["content"] = turn.text or None
        message["tool_calls"] = [
            {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
            for call in turn.tool_calls
        ]
    return message


async def load_productions(session: Session, agent_uid: str, uids: Collection[str]) -> list[Production]:
    """In the order asked for, without those that are gone or have lost their text."""
    if not uids:
        return []
    columns = (Conversation.uid, Conversation.id, Conversation.revision, Conversation.started_at)
    found = await session.execute(
        select(*columns, Conversation.turns, Conversation.facts, Conversation.text_dropped).where(
            among(Conversation.uid, uids)
        )
    )
    rows, parts = [row for row in found if not row.text_dropped], dict[str, str]()

    def parse() -> dict[str, Production]:
        return {
            row.uid: Production(
                row.uid,
                row.id,
                row.revision,
                row.started_at,
                turns_of(row.turns),
                facts_of(row.facts).snapshots,
                parts,
            )
            for row in rows
        }

    by_uid = await asyncio.to_thread(parse)
    digests = {snapshot.prompt for each in by_uid.values() for snapshot in each.snapshots if snapshot.prompt}
    parts |= await snapshot_parts(session, list(digests), agent_uid)
    return [by_uid[uid] for uid in uids if uid in by_uid]


async def still_current(session: Session, read: Collection[Production]) -> set[str]:
    """The uids of those that have not changed, gone or lost their text. The caller holds the traffic lock."""
    rows = await session.execute(
        select(Conversation.uid, Conversation.revision, Conversation.text_dropped).where(
            among(Conversation.uid, [each.uid for each in read])
        )
    )
    revisions = {uid: revision for uid, revision, dropped in rows if not dropped}
    return {each.uid for each in read if revisions.get(each.uid) == each.revision}
