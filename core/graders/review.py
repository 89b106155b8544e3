"""Review: people label conversations, as a whole or in a category."""

from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import ColumnElement, ScalarSelect, delete, exists, func, select

from ..agents.declared import current_by_agent
from ..conversations.tables import Conversation
from ..kit.database import Session
from ..kit.refusals import Refusal, RefusalCode
from ..kit.text import require_length, tidy
from ..workspaces.callers import Caller, owned
from .published import no_such
from .tables import OVERALL, Category, Label

MAX_NOTE_LENGTH = 2_000

# A label is about the turns that were read. Once they change, the conversation is in need of one again.
PRESENT = (Label.conversation_uid == Conversation.uid) & (Label.revision == Conversation.revision)


async def set_label(
    session: Session,
    caller: Caller,
    conversation_uid: str,
    category: str | None,
    passed: bool | None,
    note: str | None,
    now: datetime,
) -> Conversation:
    """Without a category, it is about the whole conversation. None for `passed` takes the label back."""
    require_length(note, MAX_NOTE_LENGTH, "A note")
    conversation = await owned(
        session, caller, Conversation, conversation_uid, "conversation", for_update=True
    )
    known = [
        each.name
        for each in (await current_by_agent(session, caller, [conversation.agent_uid], Category))[
            conversation.agent_uid
        ]
    ]
    if category is not None and tidy(category) not in known:
        raise no_such("category", category, known, "graders")
    category = OVERALL if category is None else tidy(category)
    await session.execute(delete(Label).filter_by(conversation_uid=conversation.uid, category=category))
    if passed is None:
        return conversation
    if conversation.text_dropped or not conversation.turn_count:
        raise Refusal(RefusalCode.CONFLICT, "That conversation has no text to label.", "Label another.")
    session.add(
        Label(
            conversation_uid=conversation.uid,
            agent_uid=conversation.agent_uid,
            revision=conversation.revision,
            category=category,
            passed=passed,
            note=(note or "").strip() or None,
            labelled_by=caller.email,
            labelled_at=now,
        )
    )
    return conversation


def has_label(*where: ColumnElement[bool]) -> ColumnElement[bool]:
    """A condition on `Conversation`."""
    return exists().where(PRESENT, *where)


def label_in(category: str) -> ScalarSelect[bool]:
    """Whether Review passed a `Conversation` in the category, or null.

    One that is good as a whole passes every category that has no label of its own. One that is bad as a whole may
    be so for another reason.
    """
    telling = (Label.category == category) | ((Label.category == OVERALL) & Label.passed)
    return (
        select(Label.passed)
        .where(PRESENT, telling)
        .order_by(Label.category == OVERALL)
        .limit(1)
        .scalar_subquery()
    )


async def labels_by_conversation(session: Session, uids: Sequence[str]) -> dict[str, list[Label]]:
    found: dict[str, list[Label]] = {uid: [] for uid in uids}
    labels = (
        select(Label).join(Conversation, PRESENT).where(Conversation.uid.in_(uids)).order_by(Label.category)
    )
    for label in await session.scalars(labels):
        found[label.conversation_uid].append(label)
    return found


async def label_counts(
    session: Session, agent_uid: str, categories: Sequence[str]
) -> dict[str, tuple[int, int]]:
    """Passes and fails."""
    rows = await session.execute(
        select(Label.category, func.count().filter(Label.passed), func.count().filter(~Label.passed))
        .join(Conversation, PRESENT)
        .where(Label.agent_uid == agent_uid, Label.category.in_(categories))
        .group_by(Label.category)
    )
    return dict.fromkeys(categories, (0, 0)) | {category: (passes, fails) for category, passes, fails in rows}
