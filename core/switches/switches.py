"""What people do with switches: Switch live, reverting, and putting the record right."""

from datetime import UTC, datetime

from sqlalchemy import select

from ..agents import agents
from ..agents.tables import Agent, AgentKind, Configuration
from ..checks.checks import apply_as_configuration
from ..checks.proposals import side_name
from ..checks.tables import Check, live_passed_a_test
from ..checks.verdict import Verdict
from ..kit.clock import zoned
from ..kit.database import Session
from ..kit.refusals import Refusal, RefusalCode, invalid, not_found
from ..kit.text import checked_name
from ..replays.runs import run_sides
from ..replays.tables import Side
from ..rollouts.tables import Arm
from ..rollouts.upstreams import upstreams_of
from ..workspaces import audit
from ..workspaces.callers import Caller, owned
from ..workspaces.tables import Role
from .detection import new_switch
from .following import detect_again
from .guard import reopen_guards
from .history import CHECK_LASTS, History, SwitchStatus, history_of, lock_switches
from .names import read_names
from .tables import Switch, SwitchOrigin

EARLIEST = datetime(2020, 1, 1, tzinfo=UTC)


async def switch_live(
    session: Session, caller: Caller, check_uid: str, now: datetime, agent_reference: str | None = None
) -> Switch:
    check = await owned(session, caller, Check, check_uid, "check")
    history = await _changing(
        session, caller, check.agent_uid if agent_reference is None else agent_reference
    )
    agent = history.agent
    if agent.uid != check.agent_uid:
        raise not_found(f"check of {agent.name} with the uid", check_uid)
    await _require_switchable(session, history, check, now)
    was = await agents.live_configuration(session, agent)
    checked = await apply_as_configuration(session, caller, check_uid, now)
    before, after = (agents.definition_of(each).model or "" for each in (was, checked))
    agents.make_live(session, caller, agent, checked, now)
    switch = new_switch(agent, SwitchOrigin.SWITCH_LIVE, None, (before, after), now, now)
    switch.check_uid, switch.from_configuration_uid, switch.to_configuration_uid = (
        check.uid,
        was.uid,
        checked.uid,
    )
    return await _record(session, caller, switch, "switched_live", now)


async def can_switch_live(session: Session, check_uid: str, now: datetime) -> bool:
    if (check := await session.get(Check, check_uid)) is None or check.verdict is not Verdict.PASS:
        return False
    history = await history_of(session, await session.get_one(Agent, check.agent_uid))
    try:
        await _require_switchable(session, history, check, now)
    except Refusal:
        return False
    return True


async def _require_switchable(session: Session, history: History, check: Check, now: datetime) -> None:
    agent = history.agent
    live, candidate = await run_sides(session, check.uid)
    if agent.kind is not AgentKind.HOSTED or candidate.own_model:
        raise Refusal(
            RefusalCode.CONFLICT,
            "Duet switches only a hosted agent, and only to a model in the catalog.",
            "Change the model in your own code, or roll it out through the gateway. Its traffic will show the switch.",
        )
    if candidate.model_uid == live.model_uid:
        raise Refusal(
            RefusalCode.CONFLICT,
            "That check had one model on both sides, so there is no switch to make.",
            "To change the prompt alone, apply an agent file.",
        )
    same_candidate = select(Side.run_uid).where(
        Side.position == 1,
        Side.model_uid == candidate.model_uid,
        Side.configuration_uid == candidate.configuration_uid,
    )
    overruling = select(Check.uid).where(
        Check.agent_uid == agent.uid,
        Check.seq > check.seq,
        Check.verdict == Verdict.REGRESSED,
        Check.uid.in_(same_candidate),
    )
    if check.verdict is not Verdict.PASS or check.ended_at is None:
        cause = f"That check {check.state}, and a switch needs a pass."
    elif live.configuration_uid != agent.live_configuration_uid:
        cause = f"That check passed on a configuration of {agent.name} that is no longer live."
    elif check.ended_at < now - CHECK_LASTS:
        cause = f"That check is more than {CHECK_LASTS.days} days old."
    elif not await session.scalar(select(Check.uid).where(Check.uid == check.uid, live_passed_a_test())):
        cause = "Live failed every test in that check, so its pass proves nothing."
    elif later := await session.scalar(overruling.limit(1)):
        cause = f"The same candidate has since regressed, in {later}."
    else:
        return await _require_an_effect(session, history, await side_name(session, candidate))
    raise Refusal(RefusalCode.NOT_QUALIFIED, cause, "Run a new check.")


async def _require_an_effect(session: Session, history: History, model: str) -> None:
    """A switch that moves no traffic would still be measured, and would end the one that did."""
    agent, names = history.agent, history.names
    latest = next(reversed(history.standing), None)
    if latest and not latest.ended_at and names.model(latest.to_model) == names.model(model):
        raise Refusal(
            RefusalCode.CONFLICT,
            f"{agent.name} has already switched to {model}, in {latest.uid}.",
            "To have its configuration follow, apply the check as a configuration and make that live.",
        )
    if (await upstreams_of(session, agent.uid)).get(Arm.INCUMBENT):
        raise Refusal(
            RefusalCode.CONFLICT,
            f"The gateway chooses the model of {agent.name}, so another configuration would switch nothing.",
            f"Roll {model} out. If the agent does not use the gateway, put that model in its agent file.",
        )


async def revert_switch(session: Session, caller: Caller, uid: str, now: datetime) -> Switch:
    """After Switch live it puts the earlier configuration back. Otherwise it records that the team has gone back."""
    history, switch = await _changing_one(session, caller, uid)
    if (status := history.status_of(switch)) is not SwitchStatus.LIVE:
        raise Refusal(RefusalCode.CONFLICT, f"That switch is {status}.", "Only the live one can be reverted.")
    if await history.is_rolled_out(session, switch):
        raise Refusal(
            RefusalCode.CONFLICT,
            "The gateway is serving that switch, in full.",
            "Roll it back with `duetmachines rollout move`, which ends the switch.",
        )
    if switch.from_configuration_uid:
        if history.agent.live_configuration_uid != switch.to_configuration_uid:
            raise Refusal(
                RefusalCode.CONFLICT,
                f"{history.agent.name} has been changed since the switch, and reverting would undo that too.",
                f"Put {switch.from_model} back in the agent file, and apply it.",
            )
        earlier = await session.get_one(Configuration, switch.from_configuration_uid)
        agents.make_live(session, caller, history.agent, earlier, now)
    else:
        caller.require(Role.ADMIN, "correct the record of switches")
    switch.ended_at = max(now, switch.switched_at)
    return await _record(session, caller, switch, "reverted", now)


async def add_switch(
    session: Session,
    caller: Caller,
    reference: str,
    from_model: str,
    to_model: str,
    at: datetime | None,
    now: datetime,
) -> Switch:
    caller.require(Role.ADMIN, "correct the record of switches")
    history = await _changing(session, caller, reference)
    models, at = (
        (checked_name(from_model, "a model"), checked_name(to_model, "a model")),
        _checked(at or now, now),
    )
    if len((await read_names(session)).models(models)) == 1:
        raise invalid("Those are names of one model, and a switch is from one to another.", "Name two.")
    latest = next((each for each in reversed(history.standing) if each.switched_at <= at), None)
    if latest and latest.to_model == models[1] and not (latest.ended_at and latest.ended_at <= at):
        raise Refusal(
            RefusalCode.CONFLICT,
            f"By then {history.agent.name} had already switched to {models[1]}, in {latest.uid}.",
            "If its date is wrong, use `duetmachines switches redate`.",
        )
    switch = new_switch(history.agent, SwitchOrigin.BY_HAND, None, models, at, now)
    return await _record(session, caller, switch, "added", now)


async def redate_switch(session: Session, caller: Caller, uid: str, at: datetime, now: datetime) -> Switch:
    caller.require(Role.ADMIN, "correct the record of switches")
    _, switch = await _changing_one(session, caller, uid)
    if switch.origin in (SwitchOrigin.SWITCH_LIVE, SwitchOrigin.ROLLOUT):
        raise Refusal(
            RefusalCode.CONFLICT,
            "Duet made that switch, so its date is known.",
            "Dismiss it and add another.",
        )
    switch.date(_checked(at, switch.ended_at or now), switch.took_over_at)
    switch.is_redated = True
    return await _record(session, caller, switch, "redated", now)


async def set_dismissed(
    session: Session, caller: Caller, uid: str, is_dismissed: bool, now: datetime
) -> Switch:
    caller.require(Role.ADMIN, "correct the record of switches")
    _, switch = await _changing_one(session, caller, uid)
    if is_dismissed is (switch.dismissed_at is not None):
        return switch
    switch.dismissed_at = now if is_dismissed else None
    return await _record(session, caller, switch, "dismissed" if is_dismissed else "restored", now)


def _checked(at: datetime, latest: datetime) -> datetime:
    at = zoned(at)
    if not EARLIEST <= at <= latest:
        raise invalid(
            f"A switch cannot be dated {at.isoformat()}.",
            f"Give a time from {EARLIEST:%Y} to {latest:%Y-%m-%d %H:%M} UTC.",
        )
    return at.astimezone(UTC)


async def _changing(session: Session, caller: Caller, reference: str) -> History:
    agent = await agents.get_agent(session, caller, reference, to_change=True)
    await lock_switches(session, agent.uid)
    return await history_of(session, agent)


async def _changing_one(session: Session, caller: Caller, uid: str) -> tuple[History, Switch]:
    history = await _changing(
        session, caller, (await owned(session, caller, Switch, uid, "switch")).agent_uid
    )
    return history, await owned(session, caller, Switch, uid, "switch")


async def _record(session: Session, caller: Caller, switch: Switch, action: str, now: datetime) -> Switch:
    session.add(switch)
    await session.flush()
    await detect_again(session, switch.agent_uid)
    await reopen_guards(session, switch.agent_uid)
    details = {"from": switch.from_model, "to": switch.to_model, "at": switch.switched_at.isoformat()}
    audit.record(session, caller, f"switch.{action}", switch.uid, {"agent": switch.agent_uid, **details}, now)
    return switch
