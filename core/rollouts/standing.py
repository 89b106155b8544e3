"""The recommendation rule: whether a check has earned a candidate the right to serve customers."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import ColumnElement, false, func, select
from sqlalchemy.orm import aliased

from ..agents.tables import Agent, AgentKind
from ..catalog.tables import Model, Provider
from ..checks.reasons import describe_limits
from ..checks.tables import Check, live_passed_a_test
from ..checks.verdict import Verdict
from ..kit.database import Session
from ..kit.text import count
from ..replays.tables import Replay, Side, Test
from .tables import Arm, Upstream

STANDS_FOR = timedelta(days=90)


class StandingStatus(StrEnum):
    QUALIFIES = "qualifies"
    NOT_PROVEN = "not_proven"
    REJECTED = "rejected"


@dataclass(frozen=True)
class Standing:
    status: StandingStatus
    reason: str
    fix: str | None = None
    check_uid: str | None = None


async def standing_of(
    session: Session, agent: Agent, upstreams: Mapping[Arm, Upstream], now: datetime
) -> Standing:
    candidate = upstreams[Arm.CANDIDATE]
    named, model = f"--agent {shlex.quote(agent.name)}", candidate.model
    check_it = f"Check it with `duetmachines check {named} --candidate`."

    def unproven(reason: str, fix: str = check_it, check: Check | None = None) -> Standing:
        return Standing(StandingStatus.NOT_PROVEN, reason, fix, check.uid if check else None)

    if agent.kind is AgentKind.ENDPOINT:
        return unproven("An endpoint agent cannot be checked.", "An owner can advance it with --override.")
    if agent.live_configuration_uid is None:
        return unproven(
            f"{agent.name} has no configuration to check {model} on.",
            f"Run `duetmachines adopt {named}` and `duetmachines tests build {named}`. {check_it}",
        )
    tests = set(
        await session.scalars(
            select(Test.uid).where(Test.agent_uid == agent.uid, Test.retired_at.is_(None), ~Test.set_aside)
        )
    )
    if not tests:
        check_it = f"Build tests with `duetmachines tests build {named}`. {check_it}"
    if (check := await _latest_check(session, agent, upstreams, on_live=True)) is None:
        if other := await _latest_check(session, agent, upstreams, on_live=False):
            return unproven(
                f"{model} was checked against another configuration or model than is live.", check_it, other
            )
        where = "" if candidate.model_uid else f" at {candidate.base_url}"
        return unproven(f"{model}{where} has not been checked.", check_it)

    assert check.ended_at is not None
    when = f"{check.ended_at:%Y-%m-%d}"
    if check.ended_at < now - STANDS_FOR:
        return unproven(f"Its check of {when} is more than {STANDS_FOR.days} days old.", check_it, check)
    checked = set(
        await session.scalars(select(Replay.test_uid).where(Replay.run_uid == check.uid).distinct())
    )
    if added := len(tests - checked - set(check.left_out_test_uids)):
        reason = f"Its check of {when} gave {check.verdict}, before {count(added, 'new or edited test')}."
        return unproven(reason, check_it, check)
    if check.verdict is Verdict.PASS:
        if not await session.scalar(
            select(live_passed_a_test()).select_from(Check).where(Check.uid == check.uid)
        ):
            fix = f"Add tests of what works today with `duetmachines tests build {named}`. {check_it}"
            return unproven(
                f"It passed on {when}, but live failed every test, so none could have regressed.", fix, check
            )
        reason = f"It passed a check on {when}."
        if evidence := check.evidence:
            reason = f"It passed a decisive check on {when}. {describe_limits(evidence)}"
        return Standing(StandingStatus.QUALIFIES, reason, None, check.uid)
    why = f"See why with `duetmachines checks show {check.uid}`."
    if check.verdict is Verdict.REGRESSED:
        return Standing(
            StandingStatus.REJECTED,
            f"It regressed in its check of {when}.",
            f"{why} Try another candidate.",
            check.uid,
        )
    rebuild = f"Tests that miss their point are mended by `duetmachines tests rebuild {named}`."
    settle = f"Settle it with `duetmachines checks continue {check.uid}`."
    return unproven(f"Its check of {when} was inconclusive.", f"{why} {rebuild} {settle}", check)


async def _latest_check(
    session: Session, agent: Agent, upstreams: Mapping[Arm, Upstream], *, on_live: bool
) -> Check | None:
    live, tried, candidate = aliased(Side), aliased(Side), upstreams[Arm.CANDIDATE]
    is_of_it = (
        tried.model_uid == candidate.model_uid
        if candidate.model_uid
        else ran_on(tried, candidate.model, candidate.address, candidate.base_url)
    )
    current = upstreams.get(Arm.INCUMBENT)
    checks = (
        select(Check)
        .join(live, (live.run_uid == Check.uid) & (live.position == 0))
        .join(tried, (tried.run_uid == Check.uid) & (tried.position == 1))
        .where(Check.agent_uid == agent.uid, Check.verdict.is_not(None), is_of_it)
    )
    if on_live:
        checks = checks.where(
            *(side.configuration_uid == agent.live_configuration_uid for side in (live, tried)),
            live.own_model.is_(None)
            | (_is_own(live, current.model, current.address) if current else false()),
        )
    return await session.scalar(checks.order_by(Check.ended_at.desc()).limit(1))


def ran_on(side: type[Side], name: str, address: str, base_url: str) -> ColumnElement[bool]:
    """The same name at another URL is another model: it may be quantised differently, or be something else."""
    in_catalog = (
        select(Model.uid).join(Provider).where(Model.served_as == name, Provider.base_url == base_url)
    )
    return side.model_uid.in_(in_catalog) | _is_own(side, name, address)


def _is_own(side: type[Side], name: str, address: str) -> ColumnElement[bool]:
    its_name, its_address = (func.json_extract_path_text(side.own_model, key) for key in ("name", "address"))
    return (its_name == name) & (its_address == address)
