"""Running a rule on a conversation, and keeping and counting what it ruled."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from typing import Annotated

import msgspec
from sqlalchemy import ColumnElement, exists, func, select
from sqlalchemy.dialects.postgresql import insert

from ..chat.failures import CallFailed, GivenUp
from ..conversations.endings import UNGRADED
from ..conversations.tables import Conversation
from ..kit.database import Session
from ..kit.text import clip
from ..replays.prompts import as_data, request
from .evidence import Evidence, Production
from .judge import AS_EVIDENCE, Judge, Part
from .rules import Rule, Ruled, SignalDefinition
from .tables import Ruling

GRADE = f"""\
You grade a conversation between a customer and an AI agent against one requirement, which is in <requirement>.

{AS_EVIDENCE}

Rule on the requirement alone, from what the agent actually said and did. A requirement that the conversation gave
no occasion for is met.

Reply with one JSON object and nothing else:
{{"reason": "one or two sentences that cite what the agent said or did", "passed": true or false}}"""

ANSWER = f"""\
You answer one yes-or-no question, which is in <question>, about a conversation between a customer and an AI agent.

{AS_EVIDENCE}

Reply with one JSON object and nothing else:
{{"reason": "one sentence that cites the conversation", "yes": true or false}}"""

TAKE_NOTES = f"""\
You read one part of a long conversation between a customer and an AI agent. After the last part you will have to
rule on what is in <matter>, and you will have only your notes on the parts before it.

{AS_EVIDENCE}

Rewrite your notes, in at most 200 words, so that they hold everything so far that bears on the matter.

Reply with one JSON object and nothing else:
{{"notes": "your notes"}}"""

Words = Annotated[str, msgspec.Meta(pattern=r"\S")]


class Grade(msgspec.Struct):
    reason: Words
    holds: bool = msgspec.field(name="passed")


class Reply(msgspec.Struct):
    reason: Words
    holds: bool = msgspec.field(name="yes")


class Notes(msgspec.Struct):
    notes: str


async def rule_on(judge: Judge | None, rule: Rule, evidence: Evidence) -> Ruled:
    """A call that fails gives no verdict. `GivenUp` is raised instead, since that conversation had no fair try."""
    if decided := rule.in_code(evidence):
        return decided
    assert judge is not None
    reasons, failed, parts = [], None, 0
    for question in rule.questions:
        try:
            answer, parts = await judge.read(evidence, partial(_ask, judge, rule, question))
        except GivenUp:
            raise
        except CallFailed as failure:
            # Another requirement may still fail it, and that is a verdict whatever this one would have been.
            failed = failure
            continue
        if not answer.holds:
            return Ruled(False, clip(answer.reason, 1000), parts)
        reasons.append(clip(answer.reason, 1000))
    return Ruled(None, failed.reason) if failed else Ruled(True, " ".join(reasons), parts)


async def _ask(judge: Judge, rule: Rule, question: str, parts: list[Part]) -> Grade | Reply:
    notes = ""
    for part in parts[:-1]:
        notes = (
            await judge.ask(request(TAKE_NOTES, as_data("matter", question), *part.data(notes)), Notes)
        ).notes
    if isinstance(rule, SignalDefinition):
        return await judge.ask(request(ANSWER, as_data("question", question), *parts[-1].data(notes)), Reply)
    return await judge.ask(request(GRADE, as_data("requirement", question), *parts[-1].data(notes)), Grade)


async def store_rulings(
    session: Session, agent_uid: str, ruled: Iterable[tuple[Production, str, Ruled]]
) -> None:
    """Each is given with its rule's digest. No verdict never takes the place of a verdict on the same turns."""
    rows = [
        {"conversation_uid": read.uid, "agent_uid": agent_uid, "revision": read.revision, "digest": digest}
        | asdict(each)
        for read, digest, each in ruled
    ]
    if rows:
        new = insert(Ruling)
        replacing = new.on_conflict_do_update(
            index_elements=["conversation_uid", "digest"],
            set_={name: new.excluded[name] for name in ("revision", "holds", "reason", "parts", "change")},
            where=new.excluded.holds.is_not(None)
            | Ruling.holds.is_(None)
            | (new.excluded.revision > Ruling.revision),
        )
        await (await session.connection()).execute(replacing, rows)


def has_ruling(digests: Collection[str], *where: ColumnElement[bool]) -> ColumnElement[bool]:
    """A condition on `Conversation`, for its present turns."""
    return exists().where(
        Ruling.conversation_uid == Conversation.uid,
        Ruling.revision == Conversation.revision,
        Ruling.digest.in_(digests),
        *where,
    )


@dataclass(frozen=True)
class Counts:
    holds: int = 0
    does_not_hold: int = 0
    no_verdict: int = 0


async def counts_by_digest(session: Session, agent_uid: str, digests: Sequence[str]) -> dict[str, Counts]:
    # Rulings on earlier turns are deleted when a conversation is next graded, so only the few that wait can have any.
    waiting = (
        select(Conversation.uid, Conversation.revision)
        .where(Conversation.agent_uid == agent_uid, UNGRADED)
        .subquery()
    )
    outdated = exists().where(waiting.c.uid == Ruling.conversation_uid, waiting.c.revision > Ruling.revision)
    rows = await session.execute(
        select(Ruling.digest, *(func.count().filter(Ruling.holds.is_(each)) for each in (True, False, None)))
        .where(Ruling.agent_uid == agent_uid, Ruling.digest.in_(digests), ~outdated)
        .group_by(Ruling.digest)
    )
    return dict.fromkeys(digests, Counts()) | {digest: Counts(*counts) for digest, *counts in rows}


async def rulings_by_conversation(session: Session, uids: Sequence[str]) -> dict[str, dict[str, Ruling]]:
    """By digest, and only those of the present turns."""
    found: dict[str, dict[str, Ruling]] = {uid: {} for uid in uids}
    present = (Conversation.uid == Ruling.conversation_uid) & (Conversation.revision == Ruling.revision)
    for ruling in await session.scalars(
        select(Ruling).join(Conversation, present).where(Conversation.uid.in_(uids))
    ):
        found[ruling.conversation_uid][ruling.digest] = ruling
    return found
