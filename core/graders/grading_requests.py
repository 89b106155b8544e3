"""Gradings as people ask for them: of a category or a signal by its name, or of a signal that is not saved yet."""

from dataclasses import dataclass
from datetime import datetime

from ..agents.agents import get_agent
from ..kit.database import Session
from ..kit.refusals import invalid
from ..kit.runtime import Runtime
from ..workspaces.callers import Caller
from .backfills import GradingProposal, begin_grading, propose_grading
from .graders import get_standard, require_draft
from .published import grader_definition, in_force
from .rules import GraderDefinition, SignalDefinition
from .signals import read_signal
from .tables import Grading, GradingPurpose


@dataclass(frozen=True)
class GradingRequest:
    purpose: GradingPurpose
    category: str | None = None
    signal: str | None = None
    unsaved_signal: object = None
    most: int | None = None


async def propose_requested(
    session: Session, caller: Caller, runtime: Runtime, reference: str, asked: GradingRequest, now: datetime
) -> GradingProposal:
    """An alignment is of the category's draft, or of its published grader if it has no draft."""
    agent = await get_agent(session, caller, reference)
    rule: GraderDefinition | SignalDefinition
    match asked.purpose, asked.category, asked.signal, asked.unsaved_signal:
        case GradingPurpose.ALIGNMENT, str(category), None, None:
            standard = await get_standard(session, caller, agent, category)
            rule = grader_definition(standard.draft or standard.published or require_draft(standard))
        case GradingPurpose.BACKFILL, str(category), None, None:
            rule = (await in_force(session, agent.uid)).grader(category)
        case GradingPurpose.PREVIEW | GradingPurpose.BACKFILL, None, str(name), None:
            rule = (await in_force(session, agent.uid)).signal(name)
        case GradingPurpose.PREVIEW, None, None, written if written is not None:
            rule = await read_signal(session, agent, written)
        case _:
            raise invalid(
                f"The {asked.purpose} was not given what it runs.",
                "An alignment takes a category, a preview a signal, and a backfill one or the other.",
            )
    return await propose_grading(session, runtime, asked.purpose, agent, rule, asked.most, now)


async def start_grading(
    session: Session, caller: Caller, runtime: Runtime, reference: str, asked: GradingRequest, now: datetime
) -> Grading:
    agent = await get_agent(session, caller, reference, to_change=True)
    proposal = await propose_requested(session, caller, runtime, agent.uid, asked, now)
    return await begin_grading(session, caller, proposal, now)
