"""Findings: issues of one kind, and what people do about them."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Select, exists, func, insert, select, update
from sqlalchemy.orm import aliased

from ..agents.tables import Agent
from ..conversations.tables import Conversation
from ..kit.database import Session, lock, new_uid
from ..kit.paging import Page, Window, page
from ..kit.refusals import Refusal, RefusalCode, invalid
from ..kit.text import require_length
from ..replays.tables import Test
from ..workspaces import audit
from ..workspaces.callers import Caller, owned
from .issues import Found, Names
from .tables import Finding, FindingStatus, Issue, Judgment
from .vocabulary import Vocabulary, key_of

MAX_REASON_LENGTH = 1_000
RECENT_JUDGMENTS = 5_000


@dataclass(frozen=True)
class Sighting:
    """An issue, and where and when it happened."""

    found: Found
    happened_at: datetime
    conversation_uid: str | None = None
    revision: int | None = None
    replay_uid: str | None = None


@dataclass(frozen=True)
class Frequency:
    conversations: int = 0
    """In production."""
    scenarios: int = 0
    last_seen_at: datetime | None = None


async def lock_findings(session: Session, agent_uid: str) -> None:
    await lock(session, f"findings:{agent_uid}")


async def names_of(session: Session, agent_uid: str) -> Names:
    """A merged finding's title stays among them, so that what the judge calls by it still goes to the same place."""
    titles = select(Finding.title).where(Finding.agent_uid == agent_uid)
    issues = select(func.count()).where(Issue.finding_uid == Finding.uid).scalar_subquery()
    recent = (
        (select(Judgment.intent).where(Judgment.agent_uid == agent_uid).order_by(Judgment.judged_at.desc()))
        .limit(RECENT_JUDGMENTS)
        .subquery()
    )
    intents = select(recent.c.intent).where(recent.c.intent.is_not(None)).group_by(recent.c.intent)
    return Names(
        Vocabulary(
            "an AI agent's faults", await session.scalars(titles.order_by(issues.desc(), Finding.seq))
        ),
        Vocabulary(
            "customers' intents",
            await session.scalars(intents.order_by(func.count().desc(), recent.c.intent)),
        ),
    )


async def store_issues(session: Session, agent: Agent, sightings: Sequence[Sighting], now: datetime) -> None:
    """A fixed finding opens again if it happened since. A dismissed one collects its issues, and stays dismissed."""
    if not sightings:
        return
    await lock_findings(session, agent.uid)
    every = (await session.scalars(select(Finding).where(Finding.agent_uid == agent.uid))).all()
    by_key, by_uid = {each.key: each for each in every}, {each.uid: each for each in every}
    owners = {"created_at": now, "workspace_uid": agent.workspace_uid, "agent_uid": agent.uid}
    rows = []
    for sighting in sightings:
        row = asdict(sighting.found)
        title, uid = row.pop("finding"), new_uid("fnd")
        if (key := key_of(title)) not in by_key:
            by_key[key] = by_uid[uid] = Finding(
                uid=uid,
                title=title,
                key=key,
                status=FindingStatus.OPEN,
                status_at=now,
                reason=None,
                head_uid=uid,
                **owners,
            )
            session.add(by_key[key])
        head = by_uid[by_key[key].head_uid]
        if head.status is FindingStatus.FIXED and sighting.happened_at > head.status_at:
            head.status, head.status_at, head.reason = (
                FindingStatus.OPEN,
                now,
                "It happened again after the fix.",
            )
        where = {name: getattr(sighting, name) for name in ("conversation_uid", "revision", "replay_uid")}
        rows.append(row | where | owners | {"uid": new_uid("iss"), "finding_uid": by_key[key].uid})
    await session.flush()
    await (await session.connection()).execute(insert(Issue), rows)


def members_of(head_uids: Iterable[str]) -> Select[str]:
    return select(Finding.uid).where(Finding.head_uid.in_(head_uids))


def has_issue(*where: ColumnElement[bool]) -> ColumnElement[bool]:
    """A condition on `Conversation`. Issues of dismissed findings do not count."""
    head = aliased(Finding)
    standing = (
        select(Finding.uid)
        .join(head, head.uid == Finding.head_uid)
        .where(head.status != FindingStatus.DISMISSED)
    )
    return exists().where(Issue.conversation_uid == Conversation.uid, Issue.finding_uid.in_(standing), *where)


async def ranked_findings(session: Session, agent_uid: str, status: FindingStatus | None) -> list[Finding]:
    """The most frequent in production first. Without a status, all but the merged."""
    wanted = Finding.status != FindingStatus.MERGED if status is None else Finding.status == status
    found = (await session.scalars(select(Finding).where(Finding.agent_uid == agent_uid, wanted))).all()
    counts = await frequencies_of(session, [each.uid for each in found])
    # An open one has nothing left to show once its conversations are deleted, or judged otherwise.
    tests = await tests_by_finding(session, list(counts))
    return sorted(
        (
            each
            for each in found
            if each.status is not FindingStatus.OPEN or counts[each.uid] != Frequency() or tests[each.uid]
        ),
        key=lambda each: (-counts[each.uid].conversations, -counts[each.uid].scenarios, each.seq),
    )


async def frequencies_of(session: Session, uids: Sequence[str]) -> dict[str, Frequency]:
    conversations, replays = (
        func.count(each.distinct()) for each in (Issue.conversation_uid, Issue.replay_uid)
    )
    rows = await session.execute(
        select(Finding.head_uid, conversations, replays, func.max(Issue.created_at))
        .join(Issue, Issue.finding_uid == Finding.uid)
        .where(Finding.head_uid.in_(uids))
        .group_by(Finding.head_uid)
    )
    return dict.fromkeys(uids, Frequency()) | {row[0]: Frequency(row[1], row[2], row[3]) for row in rows}


async def issues_of(session: Session, finding_uid: str, window: Window) -> Page[Issue]:
    return await page(
        session, Issue, Issue.finding_uid.in_(members_of([finding_uid])), window=window, newest_first=True
    )


async def issues_by_conversation(session: Session, uids: Sequence[str]) -> dict[str, list[Issue]]:
    found: dict[str, list[Issue]] = {uid: [] for uid in uids}
    for issue in await session.scalars(
        select(Issue).where(Issue.conversation_uid.in_(uids)).order_by(Issue.turn)
    ):
        found[issue.conversation_uid or ""].append(issue)
    return found


async def tests_by_finding(session: Session, uids: Sequence[str]) -> dict[str, list[Test]]:
    found: dict[str, list[Test]] = {uid: [] for uid in uids}
    tests = select(Finding.head_uid, Test).join(Test, Test.finding_uid == Finding.uid)
    for uid, test in await session.execute(
        tests.where(Finding.head_uid.in_(uids), Test.retired_at.is_(None)).order_by(Test.seq)
    ):
        found[uid].append(test)
    return found


async def set_status(
    session: Session, caller: Caller, uid: str, status: FindingStatus, reason: str | None, now: datetime
) -> Finding:
    """Reopening a merged finding takes it out again, with the issues and tests that it brought."""
    require_length(reason, MAX_REASON_LENGTH, "A reason")
    (finding,) = await _locked(session, caller, uid)
    if status is not FindingStatus.OPEN:
        require_unmerged(finding)
    if finding.status is not status:
        finding.status, finding.status_at, finding.head_uid = status, now, finding.uid
        finding.reason = (reason or "").strip() or None
        await align_tests(session, finding)
        action = "reopened" if status is FindingStatus.OPEN else status
        audit.record(
            session, caller, f"finding.{action}", uid, {"title": finding.title, "reason": reason}, now
        )
    return finding


async def merge_finding(session: Session, caller: Caller, uid: str, into_uid: str, now: datetime) -> Finding:
    """It returns the one that remains."""
    finding, head = await _locked(session, caller, uid, into_uid)
    if finding is head or finding.agent_uid != head.agent_uid:
        raise invalid("A finding can be merged only into another of the same agent.", "Check the two uids.")
    require_unmerged(head)
    if finding.head_uid != head.uid:
        require_unmerged(finding)
        finding.status, finding.status_at, finding.reason = FindingStatus.MERGED, now, None
        await session.execute(
            update(Finding).where(Finding.head_uid == finding.uid).values(head_uid=head.uid)
        )
        await align_tests(session, head)
        audit.record(session, caller, "finding.merged", uid, {"title": finding.title, "into": head.uid}, now)
    return head


async def align_tests(session: Session, head: Finding) -> None:
    """The caller holds the findings' lock."""
    await session.execute(
        update(Test)
        .where(Test.finding_uid.in_(members_of([head.uid])), Test.retired_at.is_(None))
        .values(set_aside=head.status is FindingStatus.DISMISSED)
    )


async def _locked(session: Session, caller: Caller, *uids: str) -> list[Finding]:
    await lock_findings(session, (await owned(session, caller, Finding, uids[0], "finding")).agent_uid)
    return [await owned(session, caller, Finding, uid, "finding", for_update=True) for uid in uids]


def require_unmerged(finding: Finding) -> None:
    if finding.status is FindingStatus.MERGED:
        raise Refusal(
            RefusalCode.CONFLICT,
            f"“{finding.title}” has been merged into {finding.head_uid}.",
            "Use that one, or reopen this one to take it out again.",
        )
