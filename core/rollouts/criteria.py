"""What a rollout holds its conversations to: the agent's graders, and one of its outcomes."""

import hashlib
from dataclasses import dataclass

from sqlalchemy import select

from ..agents.tables import Agent, Outcome
from ..graders.published import in_force
from ..graders.tables import Category
from ..kit.database import Session
from .tables import Rollout


@dataclass(frozen=True)
class Criteria:
    graders: dict[str, str]
    """The digest of each category's published grader."""
    critical: list[str]
    outcome: Outcome | None
    idle_minutes: int
    fails_come_first: bool
    """Some grader is part code and part rubric, so its failures in code are in before the judge gives any pass."""

    @property
    def ungraded_critical(self) -> list[str]:
        return [name for name in self.critical if name not in self.graders]

    @property
    def critical_digests(self) -> set[str]:
        return {self.graders[name] for name in self.critical if name in self.graders}

    @property
    def basis(self) -> str:
        named = (
            sorted(set(self.graders.values())),
            sorted(self.critical_digests),
            self.outcome and self.outcome.name,
        )
        return hashlib.sha256(repr((*named, self.idle_minutes)).encode()).hexdigest()[:16]

    @property
    def why_not_gradable(self) -> str | None:
        if self.ungraded_critical:
            return f"The critical category {', '.join(self.ungraded_critical)} has no published grader."
        return None if self.graders else "No grader is published."


async def criteria_of(session: Session, agent: Agent, rollout: Rollout) -> Criteria:
    """A rollout that names no outcome takes the agent's primary one."""
    critical = select(Category.name).where(
        Category.agent_uid == agent.uid, Category.retired_at.is_(None), Category.critical
    )
    which = Outcome.is_primary.is_(True) if rollout.outcome is None else Outcome.name == rollout.outcome
    graders = (await in_force(session, agent.uid)).graders
    return Criteria(
        {name: grader.digest for name, grader in graders.items()},
        list(await session.scalars(critical.order_by(Category.name))),
        await session.scalar(
            select(Outcome).where(Outcome.agent_uid == agent.uid, Outcome.retired_at.is_(None), which)
        ),
        agent.idle_minutes,
        any(0 < len(grader.questions) < len(grader.expect) for grader in graders.values()),
    )
