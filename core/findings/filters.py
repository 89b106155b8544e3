"""Finding conversations by what the judge, graders, signals and Review made of them."""

from dataclasses import dataclass

from sqlalchemy import ColumnElement

from ..agents.agents import get_agent
from ..conversations.tables import Conversation
from ..graders.published import in_force
from ..graders.review import has_label
from ..graders.rulings import has_ruling
from ..graders.tables import Label, Ruling
from ..kit.database import Session
from ..kit.text import tidy
from ..workspaces.callers import Caller
from .backlog import has_judgment
from .findings import has_issue
from .tables import Judgment


@dataclass(frozen=True)
class Filter:
    has_issue: bool | None = None
    intent: str | None = None
    failed_category: str | None = None
    signal: str | None = None
    no_verdict: bool | None = None
    unlabelled_in: str | None = None


async def conditions(
    session: Session, caller: Caller, reference: str, wanted: Filter
) -> list[ColumnElement[bool]]:
    if wanted == Filter():
        return []
    rules, where = await in_force(session, (await get_agent(session, caller, reference)).uid), []
    if wanted.has_issue is not None:
        where.append(
            has_issue() if wanted.has_issue else ~has_issue() & has_judgment(Judgment.no_verdict.is_(None))
        )
    if wanted.intent is not None:
        where.append(has_judgment(Judgment.intent == tidy(wanted.intent)))
    if wanted.failed_category is not None:
        where.append(has_ruling([rules.grader(wanted.failed_category).digest], Ruling.holds.is_(False)))
    if wanted.signal is not None:
        where.append(has_ruling([rules.signal(wanted.signal).digest], Ruling.holds.is_(True)))
    if wanted.no_verdict is not None:
        lacking = has_judgment(Judgment.no_verdict.is_not(None)) | has_ruling(
            [rule.digest for rule in rules.rules], Ruling.holds.is_(None)
        )
        where.append(lacking if wanted.no_verdict else ~lacking)
    if wanted.unlabelled_in is not None:
        where += [
            Conversation.turn_count > 0,
            ~Conversation.text_dropped,
            ~has_label(Label.category == tidy(wanted.unlabelled_in)),
        ]
    return where
