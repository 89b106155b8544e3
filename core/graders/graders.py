"""Categories, and the drafts and published versions of their graders."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import func, select

from ..agents.agents import find_live_definition, get_agent
from ..agents.declared import Edits, current, current_by_agent, reconcile
from ..agents.tables import Agent
from ..kit.database import Session, new_uid
from ..kit.definitions import Mistakes, parse
from ..kit.paging import Page, Window, page
from ..kit.refusals import Refusal, RefusalCode
from ..kit.text import checked_name, tidy
from ..workspaces import audit
from ..workspaces.callers import Caller
from .backfills import backfill_in_code
from .gradings import cancel_outdated_backfills
from .published import grader_definition, no_such
from .rules import MAX_RULES, GraderDefinition, SignalDefinition
from .tables import Category, Grader


@dataclass
class Standard:
    """A category with its present graders."""

    category: Category
    published: Grader | None = None
    draft: Grader | None = None


async def standards_by_agent(
    session: Session, caller: Caller, agent_uids: Sequence[str]
) -> dict[str, dict[str, Standard]]:
    categories = await current_by_agent(session, caller, agent_uids, Category)
    found = {uid: {each.name: Standard(each) for each in own} for uid, own in categories.items()}
    for uid, graders in (await current_by_agent(session, caller, agent_uids, Grader)).items():
        # Read after the categories, so one may be newer than they are.
        for grader in (each for each in graders if each.name in found[uid]):
            setattr(found[uid][grader.name], "published" if grader.published_at else "draft", grader)
    return found


async def standards_of(session: Session, caller: Caller, agent: Agent) -> dict[str, Standard]:
    return (await standards_by_agent(session, caller, [agent.uid]))[agent.uid]


async def get_standard(session: Session, caller: Caller, agent: Agent, category: str) -> Standard:
    standards = await standards_of(session, caller, agent)
    if tidy(category) not in standards:
        raise no_such("category", category, list(standards), "graders")
    return standards[tidy(category)]


async def versions(session: Session, category: Category, window: Window) -> Page[Grader]:
    own = (Grader.agent_uid == category.agent_uid, Grader.name == category.name)
    return await page(
        session, Grader, *own, Grader.published_at.is_not(None), window=window, newest_first=True
    )


async def set_category(
    session: Session, caller: Caller, reference: str, name: str, critical: bool | None, now: datetime
) -> Standard:
    """Add it, or change whether it is critical."""
    agent = await get_agent(session, caller, reference, to_change=True)
    name = checked_name(name, "a category")
    if await _set_category(session, caller, agent, name, critical, now):
        details = {"agent": agent.name, "name": name, "critical": bool(critical)}
        audit.record(session, caller, "category.set", agent.uid, details, now)
    return await get_standard(session, caller, agent, name)


async def remove_category(
    session: Session, caller: Caller, reference: str, name: str, now: datetime
) -> Agent:
    """Its labels stay, and count again if it comes back."""
    agent = await get_agent(session, caller, reference, to_change=True)
    standard = await get_standard(session, caller, agent, name)
    _retire(now, standard.category, standard.published, standard.draft)
    await cancel_outdated_backfills(session, agent, now)
    details = {"agent": agent.name, "name": standard.category.name}
    audit.record(session, caller, "category.removed", agent.uid, details, now)
    return agent


async def save_draft(
    session: Session, caller: Caller, reference: str, written: object, now: datetime
) -> Standard:
    """It replaces the category's draft. A `critical` that is given takes effect at once, as it is the category's."""
    agent = await get_agent(session, caller, reference, to_change=True)
    definition = parse(GraderDefinition, written, "The grader")
    await require_known_tools(session, agent, definition, "The grader")
    critical = definition.critical if "critical" in definition.model_fields_set else None
    standard = await set_category(session, caller, agent.uid, definition.category, critical, now)
    _retire(now, standard.draft)
    standard.draft = await _add_version(session, agent, definition, now, published=False)
    details = {"agent": agent.name, "category": definition.category}
    audit.record(session, caller, "grader.drafted", standard.draft.uid, details, now)
    return standard


async def publish_draft(
    session: Session, caller: Caller, reference: str, category: str, now: datetime
) -> Standard:
    agent = await get_agent(session, caller, reference, to_change=True)
    standard = await get_standard(session, caller, agent, category)
    definition = grader_definition(require_draft(standard))
    await require_known_tools(session, agent, definition, "The draft")
    # A new row, since versions are listed in the order of their rows and the agent file may have added a later one.
    _retire(now, standard.published, standard.draft)
    grader = await _add_version(session, agent, definition, now, published=True)
    await cancel_outdated_backfills(session, agent, now)
    await backfill_in_code(session, caller, agent, definition, now)
    details = {"agent": agent.name, "category": grader.name, "version": grader.version}
    audit.record(session, caller, "grader.published", grader.uid, details, now)
    return Standard(standard.category, grader)


async def discard_draft(
    session: Session, caller: Caller, reference: str, category: str, now: datetime
) -> Standard:
    agent = await get_agent(session, caller, reference, to_change=True)
    standard = await get_standard(session, caller, agent, category)
    draft = require_draft(standard)
    _retire(now, draft)
    details = {"agent": agent.name, "category": draft.name}
    audit.record(session, caller, "grader.discarded", draft.uid, details, now)
    return Standard(standard.category, standard.published)


def require_draft(standard: Standard) -> Grader:
    if standard.draft is None:
        raise Refusal(
            RefusalCode.CONFLICT,
            f"{standard.category.name} has no draft.",
            "Write one with `duetmachines graders draft`.",
        )
    return standard.draft


async def publish_graders(
    session: Session, caller: Caller, agent: Agent, graders: Sequence[GraderDefinition], now: datetime
) -> Edits:
    """Make these the published graders. Drafts stay, and so do categories that never had a published grader."""
    standards, edits = await standards_of(session, caller, agent), Edits()
    listed = {grader.category for grader in graders}
    for name, standard in standards.items():
        if standard.published and name not in listed:
            _retire(now, standard.published, None if standard.draft else standard.category)
            edits.removed.append(name)
    for grader in graders:
        before = standards.get(grader.category)
        published = before.published if before else None
        changed = await _set_category(session, caller, agent, grader.category, grader.critical, now)
        if published is None or grader_definition(published).digest != grader.digest:
            _retire(now, published)
            added = await _add_version(session, agent, grader, now, published=True)
            if before and before.draft:
                before.draft.version = added.version + 1
            await backfill_in_code(session, caller, agent, grader, now)
            changed = True
        (edits.added if published is None else edits.changed if changed else edits.unchanged).append(
            grader.category
        )
    await cancel_outdated_backfills(session, agent, now)
    return edits


async def require_known_tools(
    session: Session, agent: Agent, rule: GraderDefinition | SignalDefinition, what: str
) -> None:
    live = await find_live_definition(session, agent)
    if live and (mistakes := list(rule.mistakes(live))):
        raise Mistakes(what, mistakes)


def require_room_for(number: int, plural: str) -> None:
    if number > MAX_RULES:
        raise Refusal(
            RefusalCode.LIMIT_EXCEEDED, f"An agent has at most {MAX_RULES} {plural}.", "Remove some first."
        )


async def _set_category(
    session: Session, caller: Caller, agent: Agent, name: str, critical: bool | None, now: datetime
) -> bool:
    """It says whether that changed anything."""
    every = await current(session, caller, agent, Category)
    own = [each for each in every if each.name == name]
    require_room_for(len(every) + (not own), "categories")
    wanted = {"critical": any(each.critical for each in own) if critical is None else critical}
    return bool(await reconcile(session, agent, Category, "cat", own, {name: wanted}, now))


async def _add_version(
    session: Session, agent: Agent, definition: GraderDefinition, now: datetime, *, published: bool
) -> Grader:
    grader = Grader(
        uid=new_uid("grd"),
        created_at=now,
        workspace_uid=agent.workspace_uid,
        agent_uid=agent.uid,
        name=definition.category,
        retired_at=None,
        version=await _next_version(session, agent, definition.category),
        point=definition.when.stored() if definition.when else None,
        expectations=[each.stored() for each in definition.expect],
        published_at=now if published else None,
    )
    session.add(grader)
    return grader


async def _next_version(session: Session, agent: Agent, category: str) -> int:
    """A draft has the number that publishing it would give."""
    published = (Grader.agent_uid == agent.uid, Grader.name == category, Grader.published_at.is_not(None))
    return (await session.scalar(select(func.max(Grader.version)).where(*published)) or 0) + 1


def _retire(now: datetime, *rows: Category | Grader | None) -> None:
    for row in filter(None, rows):
        row.retired_at = now
