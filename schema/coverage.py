"""What tests cover of an agent's traffic."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any, Self

import strawberry

from ..core.agents.declared import current
from ..core.agents.tables import Agent, Configuration
from ..core.checks.reports import Report
from ..core.findings import coverage
from ..core.kit.database import Session
from ..core.replays.tables import Test
from ..core.workspaces.callers import owned
from .context import Info


@strawberry.type(description="A tool or an intent. It is untested if `tests` is 0.")
class Covered:
    name: str
    conversations: int
    tests: int
    unchecked_arguments: list[str] = strawberry.field(
        description="Of a tested tool: those that no test expects a value for."
    )


@strawberry.type(description="Tests against the agent's latest 10,000 conversations.")
class Coverage:
    tests: int
    imitating: int = strawberry.field(
        description="Tests of conversations that nothing shows to have gone well."
    )
    conversations: int
    covered: int = strawberry.field(description="Those whose intent and state-changing tools are all tested.")
    unclassified: int = strawberry.field(
        description="Those with no tool and no intent. They are not counted as covered."
    )
    share: float | None = strawberry.field(description="`covered` over `conversations`.")
    tools: list[Covered]
    intents: list[Covered]

    @classmethod
    def of(cls, found: coverage.Coverage) -> Self:
        listed: dict[str, Any] = {
            name: [Covered(**asdict(each)) for each in getattr(found, name)] for name in ("tools", "intents")
        }
        share = found.covered / found.conversations if found.conversations else None
        return cls(**vars(found) | listed, share=share)


async def coverage_of_agent(info: Info, agent_uid: str) -> Coverage:
    caller = info.context.caller
    async with info.context.runtime.database.transaction() as session:
        agent = await owned(session, caller, Agent, agent_uid, "agent")
        tests = [test for test in await current(session, caller, agent, Test) if not test.set_aside]
        return await _coverage(session, agent, agent.live_configuration_uid, tests)


async def coverage_of_check(info: Info, agent_uid: str, report: Report) -> Coverage:
    async with info.context.runtime.database.transaction() as session:
        agent = await owned(session, info.context.caller, Agent, agent_uid, "agent")
        tests = await coverage.telling_tests(session, report)
        return await _coverage(session, agent, report.sides[0].side.configuration_uid, tests)


async def _coverage(
    session: Session, agent: Agent, configuration_uid: str | None, tests: Sequence[Test]
) -> Coverage:
    configuration = await session.get(Configuration, configuration_uid) if configuration_uid else None
    return Coverage.of(await coverage.coverage_of(session, agent, configuration, tests))
