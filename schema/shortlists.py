"""Checking several candidates in one request."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from datetime import datetime
from typing import Annotated

import strawberry
from strawberry import ID

from ..core.checks import reports, shortlists, tables
from .checks import Check
from .context import Info, Unscoped
from .decisive import DecisiveInput, terms_of
from .limits import PREVIEW
from .refusals import Refusal, refusable
from .runs import Preview, PreviewResult, Progress, load_progress, watch_run


@strawberry.type(description="One check for each of several candidates.")
class Shortlist:
    uid: ID
    ended_at: datetime | None = strawberry.field(description="Null until all its checks have ended.")
    rows: strawberry.Private[Sequence[tables.Check]]

    @strawberry.field(
        description="Passes first, then inconclusive, regressed and without a verdict; cheapest first among equals.",
        metadata=PREVIEW,
    )
    async def checks(self, info: Info) -> list[Check]:
        found = await info.context.load_many(Unscoped(reports.reports_of), [row.uid for row in self.rows])
        return [Check.of(row) for row in shortlists.ranked(self.rows, found)]

    @strawberry.field
    async def progress(self, info: Info) -> Progress:
        return await load_progress(info, [row.uid for row in self.rows])


ShortlistResult = Annotated[Shortlist | Refusal, strawberry.union("ShortlistResult")]


async def _read(info: Info, uid: str) -> Shortlist:
    rows = await info.context.call(shortlists.checks_of, uid)
    ends = [row.ended_at for row in rows if row.ended_at]
    return Shortlist(uid=ID(uid), ended_at=max(ends) if len(ends) == len(rows) else None, rows=rows)


@strawberry.type
class Query:
    @strawberry.field
    async def shortlist(self, info: Info, uid: ID) -> Shortlist:
        return await _read(info, uid)

    @strawberry.field(description="Of all its checks together.", metadata=PREVIEW)
    @refusable
    async def shortlist_preview(
        self, info: Info, agent: str, models: list[str], decisive: DecisiveInput | None = None
    ) -> PreviewResult:
        context = info.context
        proposals = await context.call(
            shortlists.propose_shortlist, context.runtime, agent, models, terms_of(decisive), context.now
        )
        return Preview.of(shortlists.as_one(proposals))


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description=f"Checks up to {shortlists.MAX_CANDIDATES} models. All start, or none does."
    )
    @refusable
    async def start_shortlist(
        self, info: Info, agent: str, models: list[str], decisive: DecisiveInput | None = None
    ) -> ShortlistResult:
        context = info.context
        uid = await shortlists.start_shortlist(
            context.runtime, context.caller, agent, models, terms_of(decisive), context.now
        )
        return await _read(info, uid)

    @strawberry.mutation(description="Cancels those of its checks that are still going.")
    @refusable
    async def cancel_shortlist(self, info: Info, uid: ID) -> ShortlistResult:
        await info.context.call(shortlists.cancel_shortlist, uid, info.context.now)
        return await _read(info, uid)


@strawberry.type
class Subscription:
    @strawberry.subscription(description="The shortlist now, then as its checks go on, and last as it ended.")
    async def shortlist_progress(self, info: Info, uid: ID) -> AsyncGenerator[Shortlist]:
        for row in (await _read(info, uid)).rows:
            async with aclosing(watch_run(info, tables.Check, row.uid, every_step=True)) as steps:
                async for _ in steps:
                    yield (shortlist := await _read(info, uid))
                    if shortlist.ended_at:
                        return
