"""Agents and their configurations."""

import hashlib
import json
from collections.abc import Sequence
from datetime import datetime

from sqlalchemy import func, or_, select

from ..chat.endpoints import DEFAULT_CONCURRENCY, DEFAULT_TIMEOUT_SECONDS, Endpoint, base_url, completions_url
from ..kit.addresses import check_workspace_url, parse_url
from ..kit.database import Session, lock, new_uid
from ..kit.paging import Page, Window, page, pages_by_parent
from ..kit.refusals import Refusal, RefusalCode, invalid, not_found, suggestion
from ..kit.runtime import Runtime
from ..kit.sealing import Sealer, checked_key
from ..kit.text import checked_name, tidy
from ..workspaces import audit
from ..workspaces.callers import Caller, owned
from .definitions import ConfigurationDefinition, Contract
from .tables import DEFAULT_IDLE_MINUTES, Agent, AgentKind, Configuration

MAX_IDLE_MINUTES = 30 * 24 * 60


def definition_of(configuration: Configuration) -> ConfigurationDefinition:
    return ConfigurationDefinition.model_validate(configuration.definition)


async def lock_agent(session: Session, caller: Caller, name: str) -> None:
    """Edits to one agent take turns. The lock is by name so that it also covers the agent's creation."""
    await lock(session, f"agent:{caller.workspace_uid}:{name}")


async def find_agent(session: Session, caller: Caller, reference: str) -> Agent | None:
    """By uid or by name."""
    by_uid = Agent.uid == reference
    return await session.scalar(
        select(Agent)
        .where(Agent.workspace_uid == caller.workspace_uid, or_(by_uid, Agent.name == tidy(reference)))
        .order_by(by_uid.desc())
        .limit(1)
    )


async def get_agent(session: Session, caller: Caller, reference: str, *, to_change: bool = False) -> Agent:
    agent = await find_agent(session, caller, reference)
    if agent is None:
        names = await session.scalars(select(Agent.name).where(Agent.workspace_uid == caller.workspace_uid))
        raise Refusal(
            RefusalCode.NOT_FOUND,
            f"There is no agent {reference[:200]!r} in this workspace.{suggestion(reference, names)}",
            "See `duetmachines agents list`, or create it with `apply FILE` or `agents create NAME`.",
        )
    if to_change:
        await lock_agent(session, caller, agent.name)
        await session.refresh(agent)
    return agent


async def agents(session: Session, caller: Caller, window: Window) -> Page[Agent]:
    return await page(session, Agent, Agent.workspace_uid == caller.workspace_uid, window=window)


async def create_agent(session: Session, caller: Caller, name: str, kind: AgentKind, now: datetime) -> Agent:
    """It has no configuration yet."""
    name = checked_name(name, "an agent")
    await lock_agent(session, caller, name)
    if await find_agent(session, caller, name):
        raise Refusal(RefusalCode.CONFLICT, f"There is already an agent {name!r}.", "Choose another name.")
    agent = Agent(
        uid=new_uid("agt"),
        created_at=now,
        workspace_uid=caller.workspace_uid,
        name=name,
        kind=kind,
        live_configuration_uid=None,
        step=None,
        idle_minutes=DEFAULT_IDLE_MINUTES,
        declared_read_only=None,
    )
    session.add(agent)
    await session.flush()
    audit.record(session, caller, "agent.created", agent.uid, {"name": name}, now)
    return agent


async def update_agent(
    session: Session,
    caller: Caller,
    reference: str,
    step: str | None,
    idle_minutes: int | None,
    now: datetime,
) -> Agent:
    """None leaves a setting as it is, and an empty step goes back to the costliest."""
    agent = await get_agent(session, caller, reference, to_change=True)
    if idle_minutes is not None and not 1 <= idle_minutes <= MAX_IDLE_MINUTES:
        raise invalid(
            f"A conversation cannot idle for {idle_minutes} minutes.", f"Give 1 to {MAX_IDLE_MINUTES:,}."
        )
    agent.idle_minutes = idle_minutes or agent.idle_minutes
    if step is not None and (step or None) != agent.step:
        if agent.kind is AgentKind.EXTERNAL and agent.step:
            # What was adopted belongs to the other step, and its checks say nothing about this one.
            agent.live_configuration_uid = None
        agent.step = checked_name(step, "a step") if step else None
    details = {"name": agent.name, "step": agent.step, "idle_minutes": agent.idle_minutes}
    audit.record(session, caller, "agent.updated", agent.uid, details, now)
    return agent


async def live_configuration(session: Session, agent: Agent) -> Configuration:
    if agent.live_configuration_uid is None:
        raise Refusal(
            RefusalCode.NO_CONFIGURATION,
            f"{agent.name} is known only from its traffic, and has no configuration to replay yet.",
            "Make one from its traffic with `duetmachines adopt`.",
        )
    return await session.get_one(Configuration, agent.live_configuration_uid)


async def find_live_definition(session: Session, agent: Agent) -> ConfigurationDefinition | None:
    """None for an external agent that has adopted no configuration yet."""
    live = await session.get(Configuration, uid) if (uid := agent.live_configuration_uid) else None
    return definition_of(live) if live else None


async def add_configuration(
    session: Session,
    caller: Caller,
    agent: Agent,
    definition: ConfigurationDefinition,
    now: datetime,
    *,
    as_draft: bool = False,
) -> Configuration:
    """Find or add the configuration. The caller holds the agent's lock."""
    if (definition.kind is AgentKind.ENDPOINT) != (agent.kind is AgentKind.ENDPOINT):
        raise Refusal(
            RefusalCode.CONFLICT,
            f"{agent.name} is of the kind {agent.kind}, and this configuration is of the kind {definition.kind}.",
            "An agent keeps its kind. Give this one another name.",
        )
    digest = _digest(definition)
    siblings = Configuration.agent_uid == agent.uid
    configuration = await session.scalar(
        select(Configuration).where(siblings, Configuration.digest == digest)
    )
    if configuration is None:
        configuration = Configuration(
            uid=new_uid("cfg"),
            created_at=now,
            workspace_uid=agent.workspace_uid,
            agent_uid=agent.uid,
            number=(await session.scalar(select(func.max(Configuration.number)).where(siblings)) or 0) + 1,
            digest=digest,
            definition=definition.stored(),
            sealed_key=None,
            is_draft=True,
        )
        session.add(configuration)
    if not as_draft:
        _list(session, caller, agent, configuration, now)
    await session.flush()
    return configuration


def _list(
    session: Session, caller: Caller, agent: Agent, configuration: Configuration, now: datetime
) -> None:
    if configuration.is_draft:
        configuration.is_draft = False
        details = {"agent": agent.name, "number": configuration.number}
        audit.record(session, caller, "configuration.added", configuration.uid, details, now)


def _digest(definition: ConfigurationDefinition) -> str:
    """The order of parameters and values means nothing. The order inside tools is read by the model."""
    stored = definition.stored()
    tools = stored.pop("tools", [])
    return hashlib.sha256((json.dumps(stored, sort_keys=True) + json.dumps(tools)).encode()).hexdigest()


def make_live(
    session: Session, caller: Caller, agent: Agent, configuration: Configuration, now: datetime
) -> None:
    _list(session, caller, agent, configuration, now)
    if agent.live_configuration_uid != configuration.uid:
        agent.live_configuration_uid = configuration.uid
        details = {"agent": agent.name, "number": configuration.number}
        audit.record(session, caller, "configuration.made_live", configuration.uid, details, now)


async def get_configuration(session: Session, caller: Caller, agent: Agent, uid: str) -> Configuration:
    configuration = await owned(session, caller, Configuration, uid, "configuration")
    if configuration.agent_uid != agent.uid:
        raise not_found(f"configuration of {agent.name} with the uid", uid)
    return configuration


async def configurations_by_agent(
    session: Session, caller: Caller, agent_uids: Sequence[str], window: Window
) -> dict[str, Page[Configuration]]:
    mine = (Configuration.workspace_uid == caller.workspace_uid) & ~Configuration.is_draft
    return await pages_by_parent(
        session, Configuration, Configuration.agent_uid, agent_uids, mine, window=window, newest_first=True
    )


async def connect_endpoint(
    session: Session, runtime: Runtime, agent: Agent, configuration: Configuration, key: str | None
) -> None:
    """Guard an endpoint's URL and keep its key. Without a new key, the live one follows only to the same origin."""
    endpoint = definition_of(configuration).endpoint
    if endpoint is None:
        if key is not None:
            raise invalid("A hosted agent has no key of its own.", "Leave the key out.")
        return
    url = check_workspace_url(endpoint.url, runtime.settings.allow_hosts)
    live = await session.get_one(Configuration, agent.live_configuration_uid or configuration.uid)
    live_endpoint = definition_of(live).endpoint
    if key is not None:
        configuration.sealed_key = runtime.sealer.seal(checked_key(key))
    elif live.sealed_key and live_endpoint and parse_url(live_endpoint.url).origin() == url.origin():
        configuration.sealed_key = configuration.sealed_key or live.sealed_key


def endpoint_of_agent(configuration: Configuration, sealer: Sealer) -> Endpoint:
    endpoint = definition_of(configuration).endpoint
    assert endpoint is not None
    url = parse_url(endpoint.url)
    return Endpoint(
        name="The agent's endpoint",
        url=str(url) if endpoint.contract is Contract.DUET else completions_url(base_url(url)),
        model=endpoint.model,
        key=sealer.unseal(configuration.sealed_key) if configuration.sealed_key else None,
        concurrency=endpoint.concurrency or DEFAULT_CONCURRENCY,
        timeout_seconds=endpoint.timeout_seconds or DEFAULT_TIMEOUT_SECONDS,
    )
