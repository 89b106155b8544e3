"""What judging some conversations is likely to cost, worked out before any is judged."""

from dataclasses import dataclass
from decimal import Decimal

from sqlalchemy import ColumnElement, Select, func, select

from ..agents.tables import Agent
from ..chat.pricing import Price
from ..chat.usage import Usage
from ..conversations.tables import Conversation
from ..kit.database import Session
from .evidence import load_productions

BYTES_A_TOKEN = 4
INSTRUCTION_TOKENS = 600
ANSWER_TOKENS = 150


@dataclass(frozen=True)
class Estimate:
    conversations: int
    cost: Decimal | None
    """None if the judge has no list price."""


def newest(agent: Agent, most: int | None, *where: ColumnElement[bool]) -> Select[str]:
    readable = (Conversation.agent_uid == agent.uid, Conversation.turn_count > 0, ~Conversation.text_dropped)
    order = (Conversation.last_at.desc(), Conversation.seq.desc())
    return select(Conversation.uid).where(*readable, *where).order_by(*order).limit(most)


async def estimate(
    session: Session, agent: Agent, chosen: Select[str], calls_each: int, price: Price | None
) -> Estimate:
    """Each call is taken to read the whole conversation, and a prompt as long as one of theirs."""
    sizes = chosen.add_columns(func.octet_length(Conversation.turns).label("size")).subquery()
    conversations, size, one = (
        await session.execute(select(func.count(), func.sum(sizes.c.size), func.max(sizes.c.uid)))
    ).one()
    if not (conversations and calls_each):
        return Estimate(conversations, Decimal(0))
    if price is None:
        return Estimate(conversations, None)
    prompts = [each.evidence.prompt or "" for each in await load_productions(session, agent.uid, [one])]
    read = (size // conversations + len("".join(prompts).encode())) // BYTES_A_TOKEN + INSTRUCTION_TOKENS
    return Estimate(
        conversations, price.cost(Usage(input=read, output=ANSWER_TOKENS)) * conversations * calls_each
    )
