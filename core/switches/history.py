"""An agent's switches in order: how long each has lasted, its baseline, and the check that verifies it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import select
from sqlalchemy.orm import aliased

from ..agents.tables import Agent
from ..checks.proposals import side_name
from ..checks.tables import Check, live_passed_a_test
from ..checks.verdict import Verdict
from ..conversations.values import MAIN_STEP
from ..kit.database import Session, lock
from ..replays.tables import Side
from ..rollouts.rollouts import changes_after
from .names import Names, read_names
from .periods import Period, read_period
from .sums import Shape
from .tables import Summing, Switch

BASELINE = timedelta(days=30)
CHECK_LASTS = timedelta(days=90)


class SwitchStatus(StrEnum):
    LIVE = "live"
    PROVISIONAL = "provisional"
    SUPERSEDED = "superseded"
    REVERTED = "reverted"
    DISMISSED = "dismissed"


@dataclass(frozen=True)
class History:
    agent: Agent
    switches: Sequence[Switch]
    """Oldest first."""
    step: str
    names: Names

    @property
    def standing(self) -> list[Switch]:
        """Those that count. A few stray conversations on another model must not end a real switch."""
        return [each for each in self.switches if not (each.dismissed_at or each.is_provisional)]

    def end_of(self, switch: Switch) -> datetime | None:
        later = (each.switched_at for each in self.standing if _order(each) > _order(switch))
        return min(filter(None, (switch.ended_at, next(later, None))), default=None)

    def status_of(self, switch: Switch) -> SwitchStatus:
        if switch.dismissed_at:
            return SwitchStatus.DISMISSED
        if switch.is_provisional:
            return SwitchStatus.PROVISIONAL
        if (end := self.end_of(switch)) is None:
            return SwitchStatus.LIVE
        return SwitchStatus.REVERTED if end == switch.ended_at else SwitchStatus.SUPERSEDED

    def is_of_baseline(self, switch: Switch) -> Callable[[Shape], bool]:
        """Not the candidate's arm, nor what ran on another switch's model. An earlier saving is not claimed twice."""
        names = self.names
        known = names.models(
            name for each in (switch, *self.standing) for name in (each.from_model, each.to_model)
        )
        others = known - {names.model(switch.from_model)}
        return lambda shape: not (shape.on_trial or names.models(shape.models_of(self.step)) & others)

    async def baseline_of(self, session: Session, switch: Switch, cuts: Iterable[datetime]) -> Period:
        at = switch.switched_at
        return (await read_period(session, self.agent.uid, at - BASELINE, at, cuts)).only(
            self.is_of_baseline(switch)
        )

    async def is_rolled_out(self, session: Session, switch: Switch) -> bool:
        """The gateway is still in the window of full that made it. After a promotion it is not."""
        latest = await changes_after(session, self.agent.uid, None)
        return any(change.uid == switch.key for change in latest)

    async def verifying_check(self, session: Session, switch: Switch) -> Check | None:
        """The latest check to have settled anything about that model alone, if it passed."""
        if switch.check_uid:
            return await session.get(Check, switch.check_uid)
        live, tried = aliased(Side), aliased(Side)
        rows = await session.execute(
            select(Check, tried)
            .select_from(Check)
            .join(live, (live.run_uid == Check.uid) & (live.position == 0))
            .join(tried, (tried.run_uid == Check.uid) & (tried.position == 1))
            .where(
                Check.agent_uid == self.agent.uid,
                Check.ended_at.between(switch.switched_at - CHECK_LASTS, switch.switched_at),
                (Check.verdict == Verdict.REGRESSED)
                | ((Check.verdict == Verdict.PASS) & live_passed_a_test()),
                live.configuration_uid == tried.configuration_uid,
            )
            .order_by(Check.ended_at.desc())
        )
        for check, side in rows.all():
            if self.names.model(await side_name(session, side)) == self.names.model(switch.to_model):
                return check if check.verdict is Verdict.PASS else None
        return None


def _order(switch: Switch) -> tuple[datetime, int]:
    return switch.switched_at, switch.seq


async def lock_switches(session: Session, agent_uid: str) -> None:
    await lock(session, f"switches:{agent_uid}")


async def history_of(session: Session, agent: Agent) -> History:
    own = select(Switch).where(Switch.agent_uid == agent.uid).execution_options(populate_existing=True)
    switches = sorted(await session.scalars(own), key=_order)
    summing = await session.get(Summing, agent.uid)
    step = agent.step or (summing and summing.step) or MAIN_STEP
    return History(agent, switches, step, await read_names(session))
