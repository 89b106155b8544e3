"""Where a rollout stands: its gates, its candidate's standing, what to beware of, and what keeps it from advancing."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime, timedelta
from decimal import Decimal

from redis import RedisError
from sqlalchemy import func, select

from ..agents.agents import find_live_definition
from ..agents.tables import Agent
from ..catalog.reported import catalog_models
from ..kit.database import Session
from ..kit.refusals import Refusal, RefusalCode
from ..kit.runtime import Runtime
from ..kit.text import count
from ..plans import ledger
from ..plans.tables import Allowance
from ..stats import clusters, intervals
from ..stats.intervals import Estimate
from .backlog import depth_of
from .counting import tally_key
from .criteria import criteria_of
from .gates import Gate, GateStatus, Window, gates_of
from .open_calls import open_call_ages
from .serving import why_not_served
from .standing import Standing, StandingStatus, standing_of
from .tables import Arm, Rollout, Stage, Upstream, WindowConversation, WindowTally
from .tallies import ConversationSums, RequestSums, conversation_sums_of, request_sums_of
from .upstreams import upstreams_of

STALE_AFTER = timedelta(seconds=10)
# Some conversation has always just ended, so the critical gate waits only for one that has been left this long.
RULED_WITHIN = timedelta(seconds=30)
CHANCE_OF_A_FALSE_WARNING = 0.001

SHADOW_NOTE = (
    "Shadow says nothing about quality. The candidate answers single requests of the current model's conversations, "
    "unstreamed and unheard, so compliance, critical, business and time to first token are first read in split."
)


@dataclass(frozen=True)
class Obstacle:
    code: RefusalCode
    subject: str
    message: str
    remedy: str


@dataclass(frozen=True)
class Status:
    stage: Stage
    share: Decimal
    window: int
    window_started_at: datetime
    models: dict[Arm, str]
    gates: list[Gate]
    standing: Standing | None
    why_not_gradable: str | None
    why_not_served: Refusal | None
    stale: str | None
    warnings: list[str]
    observed_share: float | None
    error_rate: Estimate | None
    p95_ms: Estimate | None
    """These two are the candidate's, for its hard limits."""
    max_error_rate: Decimal | None
    max_p95_ms: int | None

    @property
    def note(self) -> str | None:
        return SHADOW_NOTE if self.stage is Stage.SHADOW else None

    @property
    def obstacles(self) -> list[Obstacle]:
        """To its next stage, or to a higher share."""
        return [] if self.stage is Stage.FULL else list(self._obstacles())

    def _obstacles(self) -> Iterator[Obstacle]:
        for arm, command in ((Arm.INCUMBENT, "gateway connect"), (Arm.CANDIDATE, "rollout candidate")):
            if arm not in self.models:
                yield Obstacle(
                    RefusalCode.CONFLICT, arm, "None is set.", f"Set one with `duetmachines {command}`."
                )
        if refusal := self.why_not_served:
            yield Obstacle(refusal.code, "billing", refusal.message, refusal.remedy)
        if self.stage is Stage.PASSTHROUGH:
            return
        if self.why_not_gradable and self.stage is Stage.SHADOW:
            message = f"{self.why_not_gradable} The candidate's conversations could not be graded."
            yield Obstacle(
                RefusalCode.NOT_GRADABLE, "graders", message, "Publish one: see `duetmachines graders`."
            )
        if self.standing and self.standing.status is not StandingStatus.QUALIFIES:
            message = f"{self.standing.status.replace('_', ' ').capitalize()}. {self.standing.reason}"
            yield Obstacle(RefusalCode.NOT_QUALIFIED, "standing", message, self.standing.fix or "")
        if self.stale:
            yield Obstacle(
                RefusalCode.STALE_DATA, "data", self.stale, "Wait for it to catch up, or tell the operator."
            )
        for gate in sorted(self.gates, key=lambda gate: gate.status is not GateStatus.FAIL):
            if gate.status is not GateStatus.PASS:
                state = "fails" if gate.status is GateStatus.FAIL else "is waiting"
                yield Obstacle(
                    RefusalCode.GATES_NOT_PASSED,
                    gate.name,
                    f"This gate {state}. {gate.reason}",
                    gate.fix or "",
                )


async def get_rollout(session: Session, agent: Agent) -> Rollout:
    if rollout := await session.get(Rollout, agent.uid):
        return rollout
    raise Refusal(
        RefusalCode.CONFLICT,
        f"{agent.name} has no gateway.",
        "Connect one with `duetmachines gateway connect`.",
    )


async def status_of(
    session: Session, runtime: Runtime, agent: Agent, rollout: Rollout, now: datetime
) -> Status:
    upstreams = await upstreams_of(session, agent.uid)
    tally = await session.get(WindowTally, tally_key(rollout))
    stale, open_calls = await staleness(runtime, rollout, tally, now)
    window = Window(
        rollout,
        await criteria_of(session, agent, rollout),
        request_sums_of(tally.requests) if tally else RequestSums(),
        conversation_sums_of(tally.conversations) if tally else ConversationSums(),
        open_calls,
        await _why_unruled(session, agent, rollout, now) if rollout.stage is Stage.SPLIT else None,
    )
    candidate, served = upstreams.get(Arm.CANDIDATE), window.requests.arms[Arm.CANDIDATE]
    begun = {arm: sums.conversations - sums.earlier for arm, sums in window.requests.arms.items()}
    is_split = rollout.stage is Stage.SPLIT and any(begun.values())
    warnings = [*_warnings(window, begun if is_split else {}), *await _mismatch(session, agent, upstreams)]
    if not_served := await why_not_served(session, runtime.sealer, agent, upstreams, now):
        warnings.append(f"The candidate may not serve. {not_served}")
    return Status(
        rollout.stage,
        rollout.share,
        rollout.window,
        rollout.window_started_at,
        {arm: upstream.model for arm, upstream in upstreams.items()},
        gates_of(window),
        await standing_of(session, agent, upstreams, now) if candidate else None,
        window.criteria.why_not_gradable,
        not_served,
        stale,
        warnings if candidate else [],
        100 * begun[Arm.CANDIDATE] / sum(begun.values()) if is_split else None,
        clusters.rate_of(served.errors) if served.errors.trials.total else None,
        clusters.p95_of(served.latency) if served.latency.sizes.total else None,
        rollout.max_error_rate,
        rollout.max_p95_ms,
    )


async def read_status(runtime: Runtime, agent_uid: str) -> Status | None:
    """None once the agent is gone. One snapshot, so that one window's gates never show under another's stage."""
    async with runtime.database.snapshot() as session:
        if (agent := await session.get(Agent, agent_uid)) is None:
            return None
        return await status_of(session, runtime, agent, await get_rollout(session, agent), runtime.clock())


async def staleness(
    runtime: Runtime, rollout: Rollout, tally: WindowTally | None, now: datetime
) -> tuple[str | None, list[float]]:
    """Why the tally may be missing recent traffic, and the ages of the calls that it cannot have yet."""
    if rollout.stage is Stage.PASSTHROUGH:
        return None, []
    try:
        lag = (await depth_of(runtime.redis)).lag_seconds
        open_calls = await open_call_ages(runtime.redis, rollout.agent_uid, rollout.window)
    except RedisError:
        return "Redis cannot be reached, so the latest requests are not being counted.", []
    if lag > STALE_AFTER.total_seconds():
        return (
            f"The request log is {lag:,.0f} s behind, so the latest requests are not counted yet.",
            open_calls,
        )
    if rollout.stage is Stage.SPLIT and tally and (behind := now - tally.counted_at) > STALE_AFTER:
        return f"Ended conversations were last all counted {behind.total_seconds():,.0f} s ago.", open_calls
    return None, open_calls


async def _why_unruled(session: Session, agent: Agent, rollout: Rollout, now: datetime) -> str | None:
    unruled = (
        WindowConversation.tally_key == tally_key(rollout),
        WindowConversation.unruled_since.is_not(None),
    )
    if (
        since := await session.scalar(select(func.min(WindowConversation.unruled_since)).where(*unruled))
    ) is None:
        return None
    if (await ledger.balance(session, agent.workspace_uid, Allowance.JUDGED, now)).left == 0:
        return "This month's judged conversations are used. Ask the operator to raise the plan."
    # In a short window, all of them may be that new.
    if now - since > RULED_WITHIN or now - rollout.window_started_at < RULED_WITHIN:
        return "See `duetmachines judging status`. A grader that was published after they were judged needs a backfill."
    return None


def _warnings(window: Window, begun: dict[Arm, int]) -> Iterator[str]:
    rollout, criteria = window.rollout, window.criteria
    if rollout.stage in (Stage.PASSTHROUGH, Stage.SHADOW):
        if criteria.why_not_gradable:
            yield f"{criteria.why_not_gradable} Until one is, the rollout cannot go past shadow."
        if criteria.outcome is None:
            yield "The rollout names no declared outcome. Until it does, it cannot go past its first split."
    if (
        rollout.stage in (Stage.SPLIT, Stage.FULL)
        and rollout.max_error_rate is None
        and rollout.max_p95_ms is None
    ):
        yield "No hard limit is set, so nothing will roll the candidate back by itself."
    every = sum(begun.values())
    if every and intervals.departs_from(
        float(rollout.share) / 100, begun[Arm.CANDIDATE], every, CHANCE_OF_A_FALSE_WARNING
    ):
        yield (
            f"The candidate has {begun[Arm.CANDIDATE]:,} of {count(every, 'new conversation')}, which is not the "
            f"{rollout.share.normalize():f}% that is set. Check that each conversation has an id of its own."
        )
    if window.requests.lost:
        yield f"The records of {count(window.requests.lost, 'request')} were lost in an outage, and are in no gate."


async def _mismatch(session: Session, agent: Agent, upstreams: dict[Arm, Upstream]) -> list[str]:
    current = upstreams.get(Arm.INCUMBENT)
    if not (current and (definition := await find_live_definition(session, agent))):
        return []
    live = definition.model
    if live is None or live == current.model:
        return []
    known = await catalog_models(session, [live, current.model])
    if live not in known or known[live] is known.get(current.model) or known[live].served_as == current.model:
        return []
    return [
        f"Checks set a candidate against the live configuration's {live}, but the gateway serves {current.model}."
    ]
