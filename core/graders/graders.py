"""Publishing graders."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from ..agents.declared import Edits, current, reconcile
from ..agents.definitions import ConfigurationDefinition
from ..agents.tables import Agent
from ..kit.database import Session
from ..kit.definitions import Definition, Mistake, Name
from ..replays.definitions import Expectations, call_patterns, unknown_calls
from ..workspaces.callers import Caller
from .tables import Grader


class GraderDefinition(Definition):
    category: Name
    critical: bool = False
    expect: Expectations

    def mistakes(self, configuration: ConfigurationDefinition) -> Iterator[Mistake]:
        return unknown_calls(call_patterns(self.expect), configuration)


async def publish_graders(
    session: Session, caller: Caller, agent: Agent, graders: Sequence[GraderDefinition], now: datetime
) -> Edits:
    wanted = {
        grader.category: {
            "critical": grader.critical,
            "expectations": [each.stored() for each in grader.expect],
        }
        for grader in graders
    }
    edits = await reconcile(
        session, agent, Grader, "grd", await current(session, caller, agent, Grader), wanted, now
    )
    for grader in await current(session, caller, agent, Grader):
        grader.published_at = grader.published_at or now
    return edits
