"""Writing an agent out as its agent file. Applying that file changes nothing."""

import asyncio
from dataclasses import dataclass
from typing import Any

from ..agents.agents import get_agent, get_configuration
from ..agents.declared import current, outcome_definition
from ..agents.tables import AgentKind, Configuration, Outcome
from ..graders.graders import standards_of
from ..graders.published import grader_definition
from ..graders.tables import Signal
from ..kit.database import Session
from ..kit.refusals import Problem, Refusal
from ..replays.tables import Test
from ..workspaces.callers import Caller
from .agent_file import read_agent_file
from .yaml_document import write_yaml


@dataclass(frozen=True)
class Export:
    text: str
    warnings: list[Problem]
    """What would keep it from being applied as it is, such as a test of a tool that the agent has since lost."""


async def export_agent(
    session: Session, caller: Caller, reference: str, variant_uid: str | None = None
) -> Export:
    """With a variant, the file has that in place of the live configuration, and applying it makes that live."""
    agent = await get_agent(session, caller, reference)
    file: dict[str, Any] = {"name": agent.name} | (
        {"external": True} if agent.kind is AgentKind.EXTERNAL else {}
    )
    if variant_uid is not None:
        file |= (await get_configuration(session, caller, agent, variant_uid)).definition
    elif agent.live_configuration_uid:
        file |= (await session.get_one(Configuration, agent.live_configuration_uid)).definition
    if agent.declared_read_only is not None:
        file["read_only_tools"] = agent.declared_read_only
    sections = {
        "outcomes": [
            outcome_definition(each).stored() for each in await current(session, caller, agent, Outcome)
        ],
        "graders": [
            grader_definition(each.published, critical=each.category.critical).stored()
            for each in (await standards_of(session, caller, agent)).values()
            if each.published
        ],
        "signals": [each.definition for each in await current(session, caller, agent, Signal)],
        "tests": [each.definition for each in await current(session, caller, agent, Test)],
    }
    # By name, so that editing one does not move it in the file.
    for section, items in sections.items():
        if items:
            file[section] = sorted(items, key=lambda item: item.get("name") or item["category"])
    return await asyncio.to_thread(_written, file)


def _written(file: dict[str, Any]) -> Export:
    text = write_yaml(file)
    try:
        read_agent_file(text)
    except Refusal as refusal:
        return Export(text, list(refusal.problems) or [Problem("", refusal.message)])
    return Export(text, [])
