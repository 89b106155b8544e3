"""The rules that are in force: an agent's published graders, and its signals."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import select

from ..kit.database import Session
from ..kit.refusals import Refusal, RefusalCode, suggestion
from ..kit.text import tidy
from .rules import GraderDefinition, Rule, SignalDefinition
from .tables import Grader, Signal


def grader_definition(grader: Grader, *, critical: bool = False) -> GraderDefinition:
    return GraderDefinition.model_validate(
        {"category": grader.name, "critical": critical, "when": grader.point, "expect": grader.expectations}
    )


def signal_definition(signal: Signal) -> SignalDefinition:
    return SignalDefinition.model_validate(signal.definition)


@dataclass
class InForce:
    graders: dict[str, GraderDefinition] = field(default_factory=dict)
    """By category."""
    signals: dict[str, SignalDefinition] = field(default_factory=dict)

    @property
    def rules(self) -> list[Rule]:
        """Two that ask the same are asked once."""
        every: list[Rule] = [*self.graders.values(), *self.signals.values()]
        return list({rule.digest: rule for rule in every}.values())

    def grader(self, category: str) -> GraderDefinition:
        if tidy(category) not in self.graders:
            raise no_such("published grader", category, list(self.graders), "graders")
        return self.graders[tidy(category)]

    def signal(self, name: str) -> SignalDefinition:
        if tidy(name) not in self.signals:
            raise no_such("signal", name, list(self.signals), "signals")
        return self.signals[tidy(name)]


async def in_force_by_agent(session: Session, agent_uids: Sequence[str]) -> dict[str, InForce]:
    found = {uid: InForce() for uid in agent_uids}
    published = (Grader.retired_at.is_(None), Grader.published_at.is_not(None))
    for grader in await session.scalars(
        select(Grader).where(Grader.agent_uid.in_(agent_uids), *published).order_by(Grader.seq)
    ):
        found[grader.agent_uid].graders[grader.name] = grader_definition(grader)
    for signal in await session.scalars(
        select(Signal)
        .where(Signal.agent_uid.in_(agent_uids), Signal.retired_at.is_(None))
        .order_by(Signal.seq)
    ):
        found[signal.agent_uid].signals[signal.name] = signal_definition(signal)
    return found


async def in_force(session: Session, agent_uid: str) -> InForce:
    return (await in_force_by_agent(session, [agent_uid]))[agent_uid]


def no_such(noun: str, name: str, known: list[str], command: str) -> Refusal:
    return Refusal(
        RefusalCode.NOT_FOUND,
        f"The agent has no {noun} {name[:200]!r}.{suggestion(name, known)}",
        f"See `duetmachines {command} list`.",
    )
