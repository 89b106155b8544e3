"""What a set of tests covers of an agent's traffic, and what it leaves untested."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from sqlalchemy import func, select

from ..agents.agents import definition_of as configuration_of
from ..agents.definitions import ConfigurationDefinition
from ..agents.tables import Agent, Configuration
from ..checks.reports import Report
from ..checks.verdict import TestOutcome
from ..conversations.tables import Conversation
from ..kit.database import Session
from ..replays.definitions import TestDefinition
from ..replays.tables import Basis, Test
from ..replays.tests import definition_of
from .selection import RECENT_CONVERSATIONS
from .tables import Judgment
from .vocabulary import key_of


@dataclass(frozen=True)
class Covered:
    name: str
    conversations: int
    tests: int
    unchecked_arguments: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Coverage:
    tests: int
    imitating: int
    conversations: int
    covered: int
    unclassified: int
    """With no tool and no intent, nothing says what they are about. They are not counted as covered."""
    tools: list[Covered]
    intents: list[Covered]


async def coverage_of(
    session: Session, agent: Agent, configuration: Configuration | None, tests: Sequence[Test]
) -> Coverage:
    """A tool is tested by a test that cannot pass without calling it.

    A conversation is covered if its intent is tested, and so is every tool by which it changed something. If it only
    read, its reading tools must be.
    """
    definitions = [definition_of(test) for test in tests]
    tool_tests = Counter(tool for test in definitions for tool in test.required_tools)
    intent_tests = Counter(key_of(test.intent) for test in definitions if test.intent)
    own_tools = [tool.name for tool in configuration_of(configuration).tools] if configuration else []
    unchecked = unchecked_arguments(definitions, configuration_of(configuration)) if configuration else {}
    recent = (
        select(Conversation.tools, Judgment.intent)
        .outerjoin(Judgment, Judgment.conversation_uid == Conversation.uid)
        .where(Conversation.agent_uid == agent.uid, Conversation.turn_count > 1, ~Conversation.text_dropped)
        .order_by(Conversation.started_at.desc(), Conversation.seq.desc())
        .limit(RECENT_CONVERSATIONS)
        .subquery()
    )
    tools, intents = Counter(dict.fromkeys(own_tools, 0)), Counter[str]()
    conversations = covered = unclassified = 0
    for called, intent, number in await session.execute(
        select(recent.c.tools, recent.c.intent, func.count()).group_by(*recent.c)
    ):
        # Other steps have tools of their own, and no candidate would be given those.
        used = set(called) & set(own_tools or called)
        telling = used - agent.read_only_tools or used
        tools.update(dict.fromkeys(used, number))
        intents.update({intent: number} if intent else {})
        conversations += number
        if not (used or intent):
            unclassified += number
        elif telling <= tool_tests.keys() and (not intent or key_of(intent) in intent_tests):
            covered += number
    return Coverage(
        len(tests),
        sum(test.basis is Basis.IMITATION for test in tests),
        conversations,
        covered,
        unclassified,
        [
            Covered(name, number, tool_tests[name], unchecked.get(name, []))
            for name, number in _commonest_first(tools)
        ],
        [Covered(name, number, intent_tests[key_of(name)]) for name, number in _commonest_first(intents)],
    )


def unchecked_arguments(
    tests: Sequence[TestDefinition], configuration: ConfigurationDefinition
) -> dict[str, list[str]]:
    """For each tool that the tests require, the arguments that it may be given wrongly without failing any."""
    checked: dict[str, set[str]] = {}
    for pattern in (pattern for test in tests for pattern in test.required_calls):
        checked.setdefault(pattern.tool, set()).update(pattern.arguments)
    return {
        tool.name: free
        for tool in configuration.tools
        if tool.name in checked
        and (free := [name for name in tool.properties if name not in checked[tool.name]])
    }


async def telling_tests(session: Session, report: Report) -> Sequence[Test]:
    """Those of a check that could have shown a regression: compared, and passed by live at least once."""
    compared = [test for test in report.tests if test.outcome is not TestOutcome.NOT_COMPARED]
    uids = [test.test_uid for test in compared if test.pair.live.passed]
    return (await session.scalars(select(Test).where(Test.uid.in_(uids)))).all()


def _commonest_first(counts: Counter[str]) -> list[tuple[str, int]]:
    return sorted(counts.items(), key=lambda each: (-each[1], each[0]))
