"""Findings and their issues."""

from datetime import datetime
from typing import TYPE_CHECKING, Annotated, Self

import strawberry
from strawberry import ID

from ..core.agents.agents import get_agent
from ..core.findings import findings, tables
from ..core.findings.tables import FindingStatus
from ..core.kit.paging import Window, page_of_list
from ..core.workspaces.callers import owned, owned_by_uid
from .context import Info, Unscoped
from .limits import HEAVY, PREVIEW
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable
from .replays import Test

if TYPE_CHECKING:
    from .conversations import Conversation

strawberry.enum(FindingStatus)


@strawberry.type(
    description="One thing that the agent did wrong. Its three texts go when the conversation's does."
)
class Issue:
    uid: ID
    turn: int = strawberry.field(
        description="An index into the conversation's turns, or the replay's after its prompt."
    )
    quote: str | None = strawberry.field(description="That turn's own words.")
    explanation: str | None
    expected: str | None
    created_at: datetime
    replay_uid: ID | None = strawberry.field(description="Set if it is from a stress test.")
    conversation_uid: strawberry.Private[str | None]
    finding_uid: strawberry.Private[str]

    @classmethod
    def of(cls, row: tables.Issue) -> Self:
        names = (
            "uid",
            "turn",
            "quote",
            "explanation",
            "expected",
            "created_at",
            "replay_uid",
            "conversation_uid",
            "finding_uid",
        )
        return cls(**{name: getattr(row, name) for name in names})

    @strawberry.field(description="The one that it counts in, after any merge.")
    async def finding(self, info: Info) -> "Finding":
        return await load_finding(info, (await load_finding(info, self.finding_uid)).head_uid)

    @strawberry.field
    async def conversation(
        self, info: Info
    ) -> Annotated["Conversation", strawberry.lazy(".conversations")] | None:
        from .conversations import load_conversation

        return await load_conversation(info, self.conversation_uid) if self.conversation_uid else None


@strawberry.type(
    description="Issues of one kind. The counts, issues and tests include those of findings merged into it."
)
class Finding:
    uid: ID
    title: str
    status: FindingStatus
    status_at: datetime
    reason: str | None = strawberry.field(description="For its status.")
    created_at: datetime
    head_uid: strawberry.Private[str]

    @classmethod
    def of(cls, row: tables.Finding) -> Self:
        names = ("uid", "title", "status", "status_at", "reason", "created_at", "head_uid")
        return cls(**{name: getattr(row, name) for name in names})

    @strawberry.field(description="How many production conversations show it.")
    async def conversations(self, info: Info) -> int:
        return (await self._frequency(info)).conversations

    @strawberry.field(description="How many scenarios of stress tests showed it.")
    async def scenarios(self, info: Info) -> int:
        return (await self._frequency(info)).scenarios

    @strawberry.field
    async def last_seen_at(self, info: Info) -> datetime | None:
        return (await self._frequency(info)).last_seen_at

    @strawberry.field
    async def merged_into(self, info: Info) -> "Finding | None":
        return None if self.head_uid == self.uid else await load_finding(info, self.head_uid)

    @strawberry.field(description="Newest first.", metadata=HEAVY)
    async def issues(self, info: Info, first: int = FIRST, after: str | None = None) -> Connection[Issue]:
        async with info.context.runtime.database.transaction() as session:
            return connection(await findings.issues_of(session, self.uid, Window(first, after)), Issue.of)

    @strawberry.field
    async def tests(self, info: Info) -> list[Test]:
        return [
            Test.of(row) for row in await info.context.load(Unscoped(findings.tests_by_finding), self.uid)
        ]

    async def _frequency(self, info: Info) -> findings.Frequency:
        return await info.context.load(Unscoped(findings.frequencies_of), self.uid)


async def load_finding(info: Info, uid: str) -> Finding:
    return Finding.of(await info.context.load(owned_by_uid, uid, tables.Finding))


FindingResult = Annotated[Finding | Refusal, strawberry.union("FindingResult")]


async def _set_status(info: Info, uid: str, status: FindingStatus, reason: str | None) -> Finding:
    return Finding.of(await info.context.call(findings.set_status, uid, status, reason, info.context.now))


@strawberry.type
class Query:
    @strawberry.field
    async def finding(self, info: Info, uid: ID) -> Finding:
        return Finding.of(await info.context.call(owned, tables.Finding, uid, "finding"))

    @strawberry.field(
        description="The most frequent in production first. Without a status, all but the merged.",
        metadata=PREVIEW,
    )
    async def findings(
        self,
        info: Info,
        agent: str,
        status: FindingStatus | None = None,
        first: int = FIRST,
        after: str | None = None,
    ) -> Connection[Finding]:
        async with info.context.transaction() as session:
            ranked = await findings.ranked_findings(
                session, (await get_agent(session, info.context.caller, agent)).uid, status
            )
        return connection(page_of_list(ranked, Window(first, after)), Finding.of)


@strawberry.type
class Mutation:
    @strawberry.mutation(description="It goes on collecting issues, and no run takes its tests.")
    @refusable
    async def dismiss_finding(self, info: Info, uid: ID, reason: str | None = None) -> FindingResult:
        return await _set_status(info, uid, FindingStatus.DISMISSED, reason)

    @strawberry.mutation(description="Its tests stay. It opens again if a later conversation shows it.")
    @refusable
    async def mark_finding_fixed(self, info: Info, uid: ID, reason: str | None = None) -> FindingResult:
        return await _set_status(info, uid, FindingStatus.FIXED, reason)

    @strawberry.mutation(description="It also undoes a merge.")
    @refusable
    async def reopen_finding(self, info: Info, uid: ID, reason: str | None = None) -> FindingResult:
        return await _set_status(info, uid, FindingStatus.OPEN, reason)

    @strawberry.mutation(description="Returns the finding that remains.")
    @refusable
    async def merge_finding(self, info: Info, uid: ID, into: ID) -> FindingResult:
        return Finding.of(await info.context.call(findings.merge_finding, uid, into, info.context.now))
