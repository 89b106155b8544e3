"""Switches, and the outcome guard."""

from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Self

import strawberry
from strawberry import ID

from ..core.agents import agents
from ..core.agents import tables as agent_tables
from ..core.agents.tables import Polarity
from ..core.kit.database import Session
from ..core.kit.paging import Window, page_of_list
from ..core.stats.fisher import Proportion
from ..core.switches import guard, losses, switches, tables
from ..core.switches.following import catch_up
from ..core.switches.history import History, SwitchStatus, history_of
from ..core.switches.tables import SwitchOrigin
from ..core.switches.takeover import warnings_of
from ..core.workspaces.callers import Caller, owned, owned_by_uid
from .agents import Agent, load_agent
from .alerts import Alert
from .checks import Check
from .context import Info
from .limits import HEAVY, PREVIEW
from .paging import FIRST, Connection, connection
from .refusals import Refusal, refusable

strawberry.enum(SwitchOrigin)
strawberry.enum(guard.RevertBy)
strawberry.enum(
    SwitchStatus,
    description="A detected switch is `PROVISIONAL` until its model serves most of the traffic, and counts for "
    "nothing meanwhile. One is `SUPERSEDED` by the next.",
)


@strawberry.type
class ConversationShare:
    count: int
    of: int

    @classmethod
    def made(cls, proportion: Proportion) -> Self:
        return cls(count=proportion.successes, of=proportion.trials)


@strawberry.type(
    description="How often something happened in the baseline's conversations, and after the switch."
)
class RateChange:
    name: str
    polarity: Polarity
    before: ConversationShare
    after: ConversationShare
    p: float | None = strawberry.field(description="Two-sided Fisher exact. Null if they were not compared.")
    is_worse: bool
    is_significant: bool = strawberry.field(
        description="It is worse, and `p` is below the threshold that applies."
    )
    why_not_compared: str | None

    @classmethod
    def of(cls, rate: losses.RateChange, is_significant: bool) -> Self:
        own = {
            name: getattr(rate, name) for name in ("name", "polarity", "p", "is_worse", "why_not_compared")
        }
        before, after = map(ConversationShare.made, (rate.before, rate.after))
        return cls(**own, before=before, after=after, is_significant=is_significant)


@strawberry.type(description="The rates as they are now. An alert goes by them at the guard's own looks.")
class OutcomeGuard:
    days: int
    ends_at: datetime
    threshold: float = strawberry.field(description="5%, divided over both rates and all the looks.")
    rates: list[RateChange] = strawberry.field(
        description="The primary outcome's, if there is one, and that of issues."
    )
    alert: Alert | None


@strawberry.type
class HowToRevert:
    by: guard.RevertBy
    label: str
    text: str = strawberry.field(description="A command, or the words to give a coding agent.")


async def _histories(session: Session, caller: Caller, agent_uids: Sequence[str]) -> dict[str, History]:
    found = await owned_by_uid(session, caller, agent_uids, agent_tables.Agent)
    return {uid: await history_of(session, agent) for uid, agent in found.items()}


@strawberry.type(description="An agent's move from one model to another.")
class Switch:
    uid: ID
    origin: SwitchOrigin
    from_model: str
    to_model: str
    switched_at: datetime
    row: strawberry.Private[tables.Switch]

    @classmethod
    def of(cls, row: tables.Switch) -> Self:
        return cls(
            **{
                name: getattr(row, name)
                for name in ("uid", "origin", "from_model", "to_model", "switched_at")
            },
            row=row,
        )

    async def history(self, info: Info) -> History:
        return await info.context.load(_histories, self.row.agent_uid)

    @strawberry.field
    async def agent(self, info: Info) -> Agent:
        return await load_agent(info, self.row.agent_uid)

    @strawberry.field
    async def status(self, info: Info) -> SwitchStatus:
        return (await self.history(info)).status_of(self.row)

    @strawberry.field(description="When it was reverted, or the next switch was made.")
    async def ended_at(self, info: Info) -> datetime | None:
        return (await self.history(info)).end_of(self.row)

    @strawberry.field(
        description="The passing check behind it. Without one, it is not checked.", metadata=HEAVY
    )
    async def verified_by(self, info: Info) -> Check | None:
        history = await self.history(info)
        async with info.context.runtime.database.transaction() as session:
            check = await history.verifying_check(session, self.row)
        return Check.of(check) if check else None

    @strawberry.field(metadata=PREVIEW)
    async def guard(self, info: Info) -> OutcomeGuard:
        history = await self.history(info)
        async with info.context.runtime.database.transaction() as session:
            watch = await guard.watch_of(session, history, self.row, info.context.now)
            rates, alert = await watch.rates(session), await guard.alert_of(session, self.row)
        return OutcomeGuard(
            days=watch.days,
            ends_at=watch.ends_at,
            threshold=watch.threshold,
            rates=[RateChange.of(rate, rate.is_a_loss_at(watch.threshold)) for rate in rates],
            alert=Alert.of(alert) if alert else None,
        )

    @strawberry.field(description="The guard's `alert`, without the work of its rates.", metadata=HEAVY)
    async def guard_alert(self, info: Info) -> Alert | None:
        async with info.context.runtime.database.transaction() as session:
            alert = await guard.alert_of(session, self.row)
        return Alert.of(alert) if alert else None

    @strawberry.field(description="Where the traffic says something other than this record.", metadata=HEAVY)
    async def warnings(self, info: Info) -> list[str]:
        history = await self.history(info)
        async with info.context.runtime.database.transaction() as session:
            return await warnings_of(session, history, self.row, info.context.now)

    @strawberry.field(description="Null unless it is live.", metadata=HEAVY)
    async def how_to_revert(self, info: Info) -> HowToRevert | None:
        if (history := await self.history(info)).status_of(self.row) is not SwitchStatus.LIVE:
            return None
        async with info.context.runtime.database.transaction() as session:
            by, text = await guard.how_to_revert(session, history, self.row)
        return HowToRevert(by=by, label=by.label, text=text)


@strawberry.type
class GuardSetting:
    days: int = strawberry.field(description="How long after a switch the guard watches.")


SwitchResult = Annotated[Switch | Refusal, strawberry.union("SwitchResult")]
GuardSettingResult = Annotated[GuardSetting | Refusal, strawberry.union("GuardSettingResult")]


@strawberry.type
class Query:
    @strawberry.field(description="Newest first.", metadata=PREVIEW)
    async def switches(
        self, info: Info, agent: str, first: int = FIRST, after: str | None = None
    ) -> Connection[Switch]:
        uid = (await info.context.call(agents.get_agent, agent)).uid
        await catch_up(info.context.runtime, [uid])
        history = await info.context.load(_histories, uid)
        return connection(page_of_list(history.switches[::-1], Window(first, after)), Switch.of)

    @strawberry.field(metadata=PREVIEW)
    async def switch(self, info: Info, uid: ID) -> Switch:
        seen = await info.context.call(owned, tables.Switch, uid, "switch")
        await catch_up(info.context.runtime, [seen.agent_uid])
        return Switch.of(await info.context.call(owned, tables.Switch, uid, "switch"))

    @strawberry.field
    async def guard_setting(self, info: Info, agent: str) -> GuardSetting:
        uid = (await info.context.call(agents.get_agent, agent)).uid
        async with info.context.transaction() as session:
            return GuardSetting(days=await guard.guard_days(session, uid))


@strawberry.type
class Mutation:
    @strawberry.mutation(
        description="Runs a hosted agent on what the check's candidate ran. The check must have passed, in the last "
        "90 days, on the configuration that is live now."
    )
    @refusable
    async def switch_live(self, info: Info, check: ID) -> SwitchResult:
        return Switch.of(await info.context.call(switches.switch_live, check, info.context.now))

    @strawberry.mutation(
        description="After `switchLive` it puts the earlier configuration back. For a switch in your own code it "
        "only records that you have gone back."
    )
    @refusable
    async def revert_switch(self, info: Info, uid: ID) -> SwitchResult:
        return Switch.of(await info.context.call(switches.revert_switch, uid, info.context.now))

    @strawberry.mutation(description="For one that was not detected. Without `at`, it is now.")
    @refusable
    async def add_switch(
        self, info: Info, agent: str, from_model: str, to_model: str, at: datetime | None = None
    ) -> SwitchResult:
        context = info.context
        return Switch.of(
            await context.call(switches.add_switch, agent, from_model, to_model, at, context.now)
        )

    @strawberry.mutation
    @refusable
    async def redate_switch(self, info: Info, uid: ID, at: datetime) -> SwitchResult:
        return Switch.of(await info.context.call(switches.redate_switch, uid, at, info.context.now))

    @strawberry.mutation(description="It then has no savings, and ends no other switch.")
    @refusable
    async def dismiss_switch(self, info: Info, uid: ID) -> SwitchResult:
        return Switch.of(await info.context.call(switches.set_dismissed, uid, True, info.context.now))

    @strawberry.mutation(description="Undoes `dismissSwitch`.")
    @refusable
    async def restore_switch(self, info: Info, uid: ID) -> SwitchResult:
        return Switch.of(await info.context.call(switches.set_dismissed, uid, False, info.context.now))

    @strawberry.mutation(description=f"1 to {guard.MAX_DAYS}. It applies to the live switch too.")
    @refusable
    async def set_guard_days(self, info: Info, agent: str, days: int) -> GuardSettingResult:
        await info.context.call(guard.set_guard_days, agent, days, info.context.now)
        return GuardSetting(days=days)
