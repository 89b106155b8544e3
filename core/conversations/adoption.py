"""Adopting a step's config snapshots as one templated configuration, so that the agent can be checked."""

import asyncio
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from msgspec.structs import replace
from sqlalchemy import Text, cast, func, select

from ..agents import agents
from ..agents.definitions import ConfigurationDefinition
from ..agents.tables import Agent, AgentKind, Configuration
from ..agents.templates import match_values, placeholders, render
from ..catalog.reported import catalog_models
from ..kit.database import Session
from ..kit.definitions import Mistakes, parse
from ..kit.refusals import Refusal, RefusalCode, invalid, suggestion
from ..kit.text import clip, storable
from ..workspaces.callers import Caller
from .browsing import snapshot_of, snapshot_parts, turns_by_conversation
from .dialects import read_tools
from .inference import infer_template
from .rows import facts_of
from .spend import spend_of
from .state import REDACTED_PREFIX, StoredSnapshot
from .tables import Conversation

SAMPLE = 200
SAMPLE_FOR_CALLS = 50
WHAT = "The snapshot"


@dataclass(frozen=True)
class AdoptionRequest:
    step: str | None = None
    model: str | None = None
    tools: Any = None
    """Definitions to add to the snapshot's, or to replace those of the same name."""
    values: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Placeholder:
    name: str
    value: str
    context: str
    is_redacted: bool
    """Its value is a look-alike, and the user may put the real text back."""


@dataclass(frozen=True)
class Adoption:
    agent: Agent
    step: str
    conversations: int
    definition: ConfigurationDefinition
    placeholders: list[Placeholder]
    model_in_catalog: bool


async def propose_adoption(
    session: Session, caller: Caller, reference: str, request: AdoptionRequest, now: datetime
) -> Adoption:
    agent = await agents.get_agent(session, caller, reference)
    if agent.kind is AgentKind.ENDPOINT:
        raise Refusal(
            RefusalCode.ENDPOINT_AGENT,
            f"{agent.name} is an endpoint agent, whose configurations are URLs.",
            "Send its traffic to a new agent, made with `duetmachines agents create`, and adopt there.",
        )
    step, sample = await _sample(session, agent, request.step, now)
    latest = next(iter(sample.values()))
    digests = [digest for each in sample.values() for digest in (each.prompt, each.tools) if digest]
    parts = await snapshot_parts(session, digests, agent.uid)

    model = request.model or next((each.model for each in sample.values() if each.model), None)
    if model is None:
        raise _lacking(f"The traffic of {agent.name} names no model.", "Say which it ran on with --model.")
    in_catalog = (await catalog_models(session, [model])).get(model)
    tools = {
        tool["name"]: tool for tool in snapshot_of(latest, None, parts.get(latest.tools or "")).tools or ()
    }
    tools |= {tool["name"]: tool for tool in read_tools(request.tools) or ()}
    await _require_definitions(
        session, caller, step, [u for u, each in sample.items() if each.tools == latest.tools], tools
    )

    prompts = [parts[each.prompt] for each in sample.values() if each.prompt] if latest.prompt else []
    live = await agents.find_live_definition(session, agent)
    prompt, values = await asyncio.to_thread(_template, prompts, latest, live)
    for name in request.values:
        if name not in values:
            raise invalid(
                f"The prompt has no placeholder {name[:80]!r}.{suggestion(name, values)}",
                "See them with --preview.",
            )
    written = {
        "model": in_catalog.name if in_catalog else model,
        "prompt": prompt,
        "values": values | dict(request.values),
        "parameters": latest.parameters,
        "tools": list(tools.values()),
    }
    definition = parse(ConfigurationDefinition, written, WHAT)
    # An application may have no system prompt, and then neither has its configuration.
    if mistakes := [mistake for mistake in definition.mistakes() if mistake.location != ("prompt",)]:
        raise Mistakes(WHAT, mistakes)
    listed = [
        Placeholder(
            name,
            value,
            _context(prompt or "", name),
            name.startswith(REDACTED_PREFIX)
            and name not in request.values
            and value == latest.values.get(name),
        )
        for name, value in definition.values.items()
    ]
    return Adoption(agent, step, len(sample), definition, listed, in_catalog is not None)


async def adopt(
    session: Session, caller: Caller, reference: str, request: AdoptionRequest, now: datetime
) -> tuple[Adoption, Configuration]:
    """An external agent's becomes live. A hosted agent's live configuration is its file's, so it gets a variant."""
    agent = await agents.get_agent(session, caller, reference, to_change=True)
    adoption = await propose_adoption(session, caller, agent.uid, request, now)
    configuration = await agents.add_configuration(session, caller, agent, adoption.definition, now)
    if agent.kind is AgentKind.EXTERNAL:
        agent.step = adoption.step
        agents.make_live(session, caller, agent, configuration, now)
    return adoption, configuration


async def _sample(
    session: Session, agent: Agent, asked: str | None, now: datetime
) -> tuple[str, dict[str, StoredSnapshot]]:
    """The step, and its last snapshot in each of the latest conversations, newest first."""
    latest = (
        select(Conversation)
        .where(
            Conversation.agent_uid == agent.uid,
            ~Conversation.text_dropped,
            func.cardinality(Conversation.steps) > 0,
        )
        .order_by(Conversation.started_at.desc(), Conversation.seq.desc())
        .limit(SAMPLE)
    )
    recent = (await session.scalars(latest)).all()
    if not recent:
        raise _lacking(
            f"{agent.name} has no conversations with a config snapshot.",
            "Import or send some. Those past the retention no longer have one.",
        )
    # The 30 days up to its latest traffic, so that an old export has a costliest step too.
    step = asked or (await spend_of(session, agent, min(now, recent[0].last_at))).step
    sample = {}
    for row in await session.scalars(
        latest.where(func.array_position(Conversation.steps, cast(storable(step), Text)) > 0)
    ):
        facts = facts_of(row.facts)
        if own := [snapshot for snapshot in facts.snapshots if snapshot.step == step]:
            called = (call.model for call in reversed(facts.calls) if call.step == step and call.model)
            sample[row.uid] = replace(own[-1], model=own[-1].model or next(called, None))
    # A call that was logged without its content must not hide those that have some.
    sample = {uid: each for uid, each in sample.items() if each.prompt or each.tools} or sample
    if not sample:
        steps = ", ".join(sorted({name for row in recent for name in row.steps}))
        raise _lacking(
            f"The step {step[:200]!r} has no config snapshot. The traffic's steps are {clip(steps)}.",
            "Choose another with --step, or send `config` with its conversations.",
        )
    if not any(each.prompt or each.tools for each in sample.values()) and not any(
        row.turn_count for row in recent
    ):
        raise _lacking(
            "The traffic has tokens, but no prompts or messages.",
            "Turn on content capture where it is traced.",
        )
    return step, sample


async def _require_definitions(
    session: Session, caller: Caller, step: str, uids: list[str], tools: Mapping[str, Any]
) -> None:
    transcripts = await turns_by_conversation(session, caller, uids[:SAMPLE_FOR_CALLS])
    called = {
        call.name
        for turns in transcripts.values()
        for turn in turns
        if turn.step == step
        for call in turn.tool_calls
    }
    if undefined := sorted(called - set(tools)):
        raise Refusal(
            RefusalCode.TOOL_NOT_DEFINED,
            f"The agent calls {clip(', '.join(undefined))}, which its traffic does not define.",
            "Save the `tools` of its requests as a JSON list, and adopt with --tools FILE.",
        )


def _template(
    prompts: list[str], latest: StoredSnapshot, live: ConfigurationDefinition | None
) -> tuple[str | None, dict[str, str]]:
    """If the live template still fits, it is kept with its values, so that adopting again changes nothing."""
    if not prompts:
        return None, {}
    if live and live.prompt and match_values(live.prompt, prompts[0]) is not None:
        return live.prompt, dict(live.values)
    inferred = infer_template(prompts)
    known = latest.values | {name: render(value, latest.values) for name, value in inferred.values.items()}
    # Braces that nobody gave a value were in the prompt as it was sent, and so they stand for themselves.
    return inferred.text, {name: known.get(name, f"{{{{{name}}}}}") for name in placeholders(inferred.text)}


def _context(prompt: str, name: str) -> str:
    found = re.search(rf"\{{\{{[ \t]*{name}[ \t]*\}}\}}", prompt)
    if not found:
        return ""
    return clip(" ".join([*prompt[: found.start()].rpartition("\n")[2].split()[-3:], found[0]]), 80)


def _lacking(message: str, remedy: str) -> Refusal:
    return Refusal(RefusalCode.NO_SNAPSHOT, message, remedy)
