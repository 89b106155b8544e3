"""The outcome guard: after a switch, it compares two rates with the baseline's and alerts once. It never reverts."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

import structlog
from sqlalchemy import func, select, update

from ..agents.agents import get_agent
from ..agents.tables import Agent, Outcome, Polarity
from ..alerts.alerts import raise_alert, send_undelivered
from ..alerts.tables import Alert, AlertKind
from ..conversations.tables import Conversation
from ..findings.findings import has_issue
from ..findings.tables import Judgment
from ..kit.clock import DAY
from ..kit.database import Session
from ..kit.refusals import invalid
from ..kit.runtime import Runtime
from ..kit.text import clip
from ..stats.fisher import Proportion
from ..workspaces import audit
from ..workspaces.callers import Caller
from ..workspaces.tables import Role
from .following import catch_up
from .history import History, SwitchStatus, history_of, lock_switches
from .looks import Looks, evidence_size, last_look, threshold
from .losses import ISSUES, RateChange, compare_rates
from .periods import Period, read_period, settled_until
from .sums import Shape, shape_of
from .tables import GuardSetting, Summary, Switch

DEFAULT_DAYS = 14
MAX_DAYS = 90

log = structlog.get_logger()


@dataclass(frozen=True)
class Watch:
    """The conversations that the guard compares."""

    history: History
    switch: Switch
    days: int
    before: Period
    after: Period

    @property
    def ends_at(self) -> datetime:
        return self.switch.guarded_from + self.days * DAY

    @property
    def threshold(self) -> float:
        return threshold(self.days)

    async def rates(self, session: Session) -> list[RateChange]:
        """The primary outcome's, if one is declared, and then that of issues."""
        agent_uid = self.switch.agent_uid
        primary = await session.scalar(
            select(Outcome).where(
                Outcome.agent_uid == agent_uid, Outcome.retired_at.is_(None), Outcome.is_primary
            )
        )
        before = await _issue_rate(session, agent_uid, self.before, self.history.is_of_baseline(self.switch))
        after = await _issue_rate(session, agent_uid, self.after, lambda _: True)
        unjudged = "before" if not before.trials else "after" if not after.trials else None
        why = unjudged and f"No conversation {unjudged} the switch has been judged."
        issues = RateChange(ISSUES, Polarity.BAD, before, after, why)
        return [compare_rates(primary, self.before, self.after), issues] if primary else [issues]


async def guard_days(session: Session, agent_uid: str) -> int:
    setting = await session.get(GuardSetting, agent_uid)
    return setting.days if setting else DEFAULT_DAYS


async def set_guard_days(session: Session, caller: Caller, reference: str, days: int, now: datetime) -> Agent:
    caller.require(Role.ADMIN, "change the outcome guard")
    agent = await get_agent(session, caller, reference, to_change=True)
    if not 1 <= days <= MAX_DAYS:
        raise invalid(f"The guard cannot last {days} days.", f"Give 1 to {MAX_DAYS}.")
    await lock_switches(session, agent.uid)
    await session.merge(GuardSetting(agent_uid=agent.uid, days=days))
    await reopen_guards(session, agent.uid)
    audit.record(session, caller, "outcome_guard.set", agent.uid, {"agent": agent.name, "days": days}, now)
    return agent


async def reopen_guards(session: Session, agent_uid: str) -> None:
    await session.execute(update(Switch).where(Switch.agent_uid == agent_uid).values(guard_is_over=False))


async def watch_of(session: Session, history: History, switch: Switch, now: datetime) -> Watch:
    days, settled = (
        await guard_days(session, switch.agent_uid),
        await settled_until(session, history.agent, now),
    )
    until = min(settled, switch.guarded_from + days * DAY, history.end_of(switch) or now)
    before = (await history.baseline_of(session, switch, [settled])).before(settled)
    return Watch(
        history,
        switch,
        days,
        before,
        await read_period(session, switch.agent_uid, switch.guarded_from, until),
    )


async def _issue_rate(
    session: Session, agent_uid: str, period: Period, counts: Callable[[Shape], bool]
) -> Proportion:
    rows = await session.execute(
        select(Summary.shape, func.count().filter(has_issue()), func.count())
        .select_from(Judgment)
        .join(Conversation, Conversation.uid == Judgment.conversation_uid)
        .join(Summary, (Summary.agent_uid == agent_uid) & (Summary.conversation_uid == Conversation.uid))
        .where(
            Judgment.agent_uid == agent_uid,
            Judgment.no_verdict.is_(None),
            Summary.started_at >= period.since,
            Summary.started_at < period.until,
        )
        .group_by(Summary.shape)
    )
    kept = [(with_issue, judged) for shape, with_issue, judged in rows if counts(shape_of(shape))]
    return Proportion(sum(with_issue for with_issue, _ in kept), sum(judged for _, judged in kept))


async def look_at_switches(runtime: Runtime) -> None:
    async with runtime.database.transaction() as session:
        agent_uids = (
            await session.scalars(select(Switch.agent_uid).where(~Switch.guard_is_over).distinct())
        ).all()
    for agent_uid in agent_uids:
        try:
            if await catch_up(runtime, [agent_uid]):
                async with runtime.database.transaction() as session:
                    await lock_switches(session, agent_uid)
                    if agent := await session.get(
                        Agent, agent_uid, with_for_update={"read": True, "key_share": True}
                    ):
                        history = await history_of(session, agent)
                        for switch in (each for each in history.switches if not each.guard_is_over):
                            await _guard(session, history, switch, runtime.clock())
        except Exception:
            log.exception("a switch could not be guarded", agent=agent_uid)


async def _guard(session: Session, history: History, switch: Switch, now: datetime) -> None:
    day, last = (now - switch.guarded_from) // DAY, last_look(await guard_days(session, switch.agent_uid))
    is_live = history.status_of(switch) is SwitchStatus.LIVE
    if is_live and switch.alerted_at:
        await send_undelivered(session, switch.workspace_uid, AlertKind.OUTCOME_GUARD, switch.uid, now)
    elif day > last:
        switch.guard_is_over = True
    elif is_live:
        watch = await watch_of(session, history, switch, now)
        size = evidence_size(watch.before.conversations, watch.after.conversations)
        if looks := Looks(switch.daily_look, switch.early_looks, switch.looked_at_size).next(day, size):
            switch.daily_look, switch.early_looks, switch.looked_at_size = (
                looks.daily,
                looks.early,
                looks.size,
            )
            if losses := [rate for rate in await watch.rates(session) if rate.is_a_loss_at(watch.threshold)]:
                switch.alerted_at = now
                await _alert(session, watch, losses, now)


async def alert_of(session: Session, switch: Switch) -> Alert | None:
    named = {"workspace_uid": switch.workspace_uid, "kind": AlertKind.OUTCOME_GUARD, "key": switch.uid}
    return await session.scalar(select(Alert).filter_by(**named))


def describe_rate(rate: RateChange) -> str:
    before, after = float(rate.before.rate), float(rate.after.rate)
    p = "p < 1e-12" if (rate.p or 0) < 1e-12 else f"p = {rate.p:.2g}"
    return (
        f"{clip(rate.name, 40)} {'fell' if after < before else 'rose'} from {before:.1%} to {after:.1%} ({p})"
    )


class RevertBy(StrEnum):
    CONFIGURATION = "configuration"
    ROLLBACK = "rollback"
    CODE = "code"

    @property
    def label(self) -> str:
        return {
            RevertBy.CONFIGURATION: "Revert configuration",
            RevertBy.ROLLBACK: "Roll it back",
            RevertBy.CODE: "For your coding agent",
        }[self]


async def how_to_revert(session: Session, history: History, switch: Switch) -> tuple[RevertBy, str]:
    """With the command or the words."""
    if switch.from_configuration_uid:
        return RevertBy.CONFIGURATION, f"duetmachines switches revert {switch.uid}"
    if await history.is_rolled_out(session, switch):
        move = f"duetmachines rollout move --agent {switch.agent_uid} --stage passthrough"
        return RevertBy.ROLLBACK, f"{move} --reason 'Outcome guard'"
    return RevertBy.CODE, (
        f"On {switch.switched_at:%Y-%m-%d} the agent “{history.agent.name}” was moved from the model "
        f"“{switch.from_model}” to “{switch.to_model}”. Find where that model is set in this code base or its "
        "settings, and put the earlier one back. Change nothing else."
    )


async def _alert(session: Session, watch: Watch, losses: list[RateChange], now: datetime) -> None:
    switch, agent = watch.switch, watch.history.agent
    by, remedy = await how_to_revert(session, watch.history, switch)
    lines = [
        f"{describe_rate(rate)}: {rate.before.successes:,} of {rate.before.trials:,} before, "
        f"and {rate.after.successes:,} of {rate.after.trials:,} since."
        for rate in losses
    ]
    await raise_alert(
        session,
        agent.workspace_uid,
        AlertKind.OUTCOME_GUARD,
        key=switch.uid,
        title=f"{clip(agent.name, 30)}: {describe_rate(losses[0])} on {clip(switch.to_model, 30)}",
        text="\n".join([*lines, "Nothing has been reverted.", f"{by.label}: {remedy}"]),
        facts={
            "Agent": agent.name,
            "Switch": f"{switch.from_model} to {switch.to_model}, on {switch.switched_at:%Y-%m-%d}",
            "Details": f"duetmachines switches show {switch.uid}",
        },
        agent_uid=agent.uid,
        subject_uid=switch.uid,
        now=now,
    )
