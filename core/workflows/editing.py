"""Editing an agent piece by piece, for callers that have no agent file. The shapes are the file's."""

from collections.abc import Iterable
from datetime import datetime

from ..agents import agents
from ..agents.declared import current, declare_outcomes, outcome_definition
from ..agents.definitions import MAX_OUTCOMES, ConfigurationDefinition, OutcomeDefinition
from ..agents.tables import Agent, AgentKind, Configuration, Outcome
from ..kit.database import Session
from ..kit.definitions import Mistake, Mistakes, parse
from ..kit.refusals import Refusal, RefusalCode
from ..kit.runtime import Runtime
from ..replays.definitions import TestDefinition
from ..replays.tables import Test, TestOrigin
from ..replays.tests import save_tests
from ..workspaces import audit
from ..workspaces.callers import Caller, owned


async def create_agent(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    name: str,
    written: object,
    key: str | None,
    now: datetime,
) -> Agent:
    """Without a configuration, it is an external agent."""
    if written is None:
        return await agents.create_agent(session, caller, name, AgentKind.EXTERNAL, now)
    agent = await agents.create_agent(session, caller, name, _configuration(written).kind, now)
    configuration = await add_configuration(session, caller, runtime, agent.uid, written, key, now)
    agents.make_live(session, caller, agent, configuration, now)
    return agent


async def add_configuration(
    session: Session,
    caller: Caller,
    runtime: Runtime,
    reference: str,
    written: object,
    key: str | None,
    now: datetime,
) -> Configuration:
    agent = await agents.get_agent(session, caller, reference, to_change=True)
    configuration = await agents.add_configuration(session, caller, agent, _configuration(written), now)
    await agents.connect_endpoint(session, runtime, agent, configuration, key)
    return configuration


async def make_configuration_live(session: Session, caller: Caller, uid: str, now: datetime) -> Agent:
    configuration = await owned(session, caller, Configuration, uid, "configuration")
    agent = await agents.get_agent(session, caller, configuration.agent_uid, to_change=True)
    agents.make_live(session, caller, agent, configuration, now)
    return agent


async def save_test(session: Session, caller: Caller, reference: str, written: object, now: datetime) -> Test:
    agent = await agents.get_agent(session, caller, reference, to_change=True)
    live = agents.definition_of(await agents.live_configuration(session, agent))
    definition = parse(TestDefinition, written, "The test")
    _refuse("The test", definition.mistakes(live))
    edits = await save_tests(session, caller, agent, [definition], TestOrigin.API, now)
    test = next(test for test in await current(session, caller, agent, Test) if test.name == definition.name)
    if edits:
        audit.record(session, caller, "test.saved", test.uid, {"agent": agent.name, "name": test.name}, now)
    return test


async def declare_outcome(
    session: Session, caller: Caller, reference: str, written: object, now: datetime
) -> Agent:
    """Add it, or replace the one of its name. A new primary outcome takes that place from the old."""
    agent = await agents.get_agent(session, caller, reference, to_change=True)
    new = parse(OutcomeDefinition, written, "The outcome")
    others = [
        outcome_definition(each).model_copy(update={"primary": each.is_primary and not new.primary})
        for each in await current(session, caller, agent, Outcome)
        if each.name != new.name
    ]
    if len(others) >= MAX_OUTCOMES:
        raise Refusal(
            RefusalCode.LIMIT_EXCEEDED, f"An agent has at most {MAX_OUTCOMES} outcomes.", "Remove some first."
        )
    if await declare_outcomes(session, caller, agent, [*others, new], now):
        audit.record(
            session, caller, "outcome.declared", agent.uid, {"agent": agent.name, "name": new.name}, now
        )
    return agent


def _configuration(written: object) -> ConfigurationDefinition:
    definition = parse(ConfigurationDefinition, written, "The configuration")
    _refuse("The configuration", definition.mistakes())
    return definition


def _refuse(what: str, found: Iterable[Mistake]) -> None:
    if mistakes := list(found):
        raise Mistakes(what, mistakes)
