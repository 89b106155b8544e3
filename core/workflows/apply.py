"""Applying an agent file: all of it or none, and nothing at all the second time."""

import asyncio
from dataclasses import asdict, dataclass, field
from datetime import datetime

from ..agents import agents
from ..agents.declared import Edits, declare_outcomes
from ..agents.tables import Agent, AgentKind, Configuration
from ..catalog.models import get_model
from ..findings.read_only import declare_read_only
from ..graders.graders import publish_graders
from ..graders.signals import declare_signals
from ..kit.addresses import check_workspace_url
from ..kit.database import Session
from ..kit.definitions import Mistake, Mistakes, line_of
from ..kit.refusals import Problem, Refusal, invalid
from ..kit.runtime import Runtime
from ..replays.tables import TestOrigin
from ..replays.tests import save_tests
from ..workspaces import audit
from ..workspaces.callers import Caller
from .agent_file import WHAT, ReadFile, read_agent_file


@dataclass
class Applied:
    agent: Agent
    configuration: Configuration | None
    """None for an external agent that has adopted none yet."""
    created: bool
    live_changed: bool = False
    tests: Edits = field(default_factory=Edits)
    graders: Edits = field(default_factory=Edits)
    signals: Edits = field(default_factory=Edits)
    outcomes: Edits = field(default_factory=Edits)
    warnings: list[Problem] = field(default_factory=list)


async def apply_agent_file(
    runtime: Runtime,
    caller: Caller,
    text: str,
    now: datetime,
    *,
    as_variant: bool = False,
    endpoint_key: str | None = None,
) -> Applied:
    """`as_variant` adds the file's configuration beside the live one and changes nothing else."""
    file = await asyncio.to_thread(read_agent_file, text)
    content = file.content
    if content.endpoint:
        try:
            check_workspace_url(content.endpoint.url, runtime.settings.allow_hosts)
        except Refusal as refusal:
            raise Mistakes(WHAT, [Mistake(("endpoint", "url"), str(refusal))], file.lines) from None

    async with runtime.database.transaction() as session:
        await agents.lock_agent(session, caller, content.name)
        agent = await agents.find_agent(session, caller, content.name)
        created = agent is None
        if as_variant and (agent is None or content.configuration is None):
            raise invalid(
                f"A variant needs an agent {content.name!r} and a configuration to add to it.",
                "Apply a file without --variant first.",
            )
        kind = AgentKind.EXTERNAL if content.external else content.kind
        agent = agent or await agents.create_agent(session, caller, content.name, kind, now)
        applied = Applied(
            agent, await _configuration(session, runtime, caller, file, agent, endpoint_key, now), created
        )
        applied.warnings = await _warnings(session, file)
        if not as_variant:
            await _make_current(session, caller, file, applied, now)
        return applied


async def _configuration(
    session: Session,
    runtime: Runtime,
    caller: Caller,
    file: ReadFile,
    agent: Agent,
    key: str | None,
    now: datetime,
) -> Configuration | None:
    """The file's, or the adopted one that a file without any is held to."""
    if file.content.external and agent.kind is not AgentKind.EXTERNAL:
        raise Mistakes(
            WHAT, [Mistake(("external",), f"{agent.name} is {agent.kind}, and keeps its kind")], file.lines
        )
    if definition := file.content.configuration:
        configuration = await agents.add_configuration(session, caller, agent, definition, now)
        await agents.connect_endpoint(session, runtime, agent, configuration, key)
        return configuration
    if agent.live_configuration_uid is None:
        return None
    adopted = await agents.live_configuration(session, agent)
    if mistakes := list(file.content.mistakes_against(agents.definition_of(adopted))):
        raise Mistakes(WHAT, mistakes, file.lines)
    return adopted


async def _make_current(
    session: Session, caller: Caller, file: ReadFile, applied: Applied, now: datetime
) -> None:
    agent, content = applied.agent, file.content
    if applied.configuration:
        applied.live_changed = (
            not applied.created and agent.live_configuration_uid != applied.configuration.uid
        )
        agents.make_live(session, caller, agent, applied.configuration, now)
    if content.tests is not None:
        applied.tests = await save_tests(session, caller, agent, content.tests, TestOrigin.FILE, now)
    if content.graders is not None:
        applied.graders = await publish_graders(session, caller, agent, content.graders, now)
    if content.signals is not None:
        applied.signals = await declare_signals(session, caller, agent, content.signals, now)
    if content.read_only_tools is not None:
        declare_read_only(session, caller, agent, content.read_only_tools, now)
    if content.outcomes is not None:
        applied.outcomes = await declare_outcomes(session, caller, agent, content.outcomes, now)

    sections = {
        "tests": applied.tests,
        "graders": applied.graders,
        "signals": applied.signals,
        "outcomes": applied.outcomes,
    }
    changes = {
        section: {how: names for how, names in asdict(edits).items() if names and how != "unchanged"}
        for section, edits in sections.items()
        if edits
    }
    if changes:
        audit.record(session, caller, "agent.applied", agent.uid, {"name": agent.name, **changes}, now)


async def _warnings(session: Session, file: ReadFile) -> list[Problem]:
    content, warnings = file.content, []
    try:
        if content.model:
            await get_model(session, content.model)
    except Refusal as refusal:
        # It does not stop the file, since only the operator can add a model, and may be about to.
        warnings.append(Problem("model", str(refusal), line_of(("model",), file.lines)))
    forbids_calls = any(each.never_calls for test in content.tests or () for each in test.expect)
    if content.endpoint and not content.tools and forbids_calls:
        message = "are not listed, so a misspelt name in `never_calls` would go unnoticed and always pass"
        warnings.append(Problem("tools", message, line_of(("endpoint",), file.lines)))
    return warnings
