"""Which agents run a model whose shutdown has been announced, and what they could move to."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from decimal import Decimal

from sqlalchemy import select

from ..agents.agents import definition_of, find_live_definition, get_agent
from ..agents.tables import Agent, Configuration
from ..catalog.models import IN_CATALOG
from ..catalog.prices import price_at, price_histories
from ..catalog.providers import list_format_of
from ..catalog.tables import ListedModel, ListFormat, Model, Provider
from ..checks.opportunity import latest_checks
from ..checks.verdict import Verdict
from ..conversations.tables import TokenTally
from ..kit.database import Session
from ..kit.paging import Page, Window, page_of_list
from ..rollouts.tables import Arm
from ..rollouts.upstreams import upstreams_by_agent
from ..workspaces.callers import Caller

RECENT_TRAFFIC = timedelta(days=7)
MOST_CANDIDATES = 3
SNAPSHOT_DATE = re.compile(r"-\d{4}-\d\d-\d\d\Z")


@dataclass(frozen=True)
class Shutdown:
    agent: Agent
    model: str
    """As the agent names it."""
    listed: ListedModel
    day: date

    @property
    def key(self) -> str:
        """An agent asks for a model by its alias and is answered by a dated snapshot. That is one shutdown."""
        return f"{self.agent.uid}:{SNAPSHOT_DATE.sub('', self.listed.name)}:{self.day}"

    def describe(self, now: datetime) -> str:
        verb = "was due to shut down" if self.day < now.date() else "shuts down"
        return f"{self.agent.name} runs on {self.model}, which {verb} on {self.day}."


async def announced_shutdowns(session: Session) -> dict[str, ListedModel]:
    """By each name that an agent may know the model under."""
    announced = select(ListedModel).where(ListedModel.shutdown_date.is_not(None))
    rows = (await session.scalars(announced.order_by(ListedModel.shutdown_date.desc()))).all()
    if not rows:
        return {}
    # Traffic does not say whose model it called, so where lists disagree the earliest date stands.
    anywhere = {row.name: row for row in rows}
    by_provider = {(row.provider_uid, row.name): row for row in rows}
    found: dict[str, ListedModel | None] = dict(anywhere)
    for model, provider in await session.execute(select(Model, Provider).join(Provider).where(IN_CATALOG)):
        # A provider with a list speaks for itself. One without is taken for a proxy.
        has_list = list_format_of(provider) is not ListFormat.NONE
        found[model.name] = (
            by_provider.get((provider.uid, model.served_as)) if has_list else anywhere.get(model.served_as)
        )
    return {name: row for name, row in found.items() if row}


async def shutdowns_of(session: Session, agents: Sequence[Agent], now: datetime) -> list[Shutdown]:
    """Soonest first."""
    if not (announced := await announced_shutdowns(session)):
        return []
    running = await _models_run(session, agents, now)
    found: dict[str, Shutdown] = {}
    for agent in agents:
        for name in running[agent.uid]:
            if (listed := announced.get(name)) and listed.shutdown_date:
                shutdown = Shutdown(agent, name, listed, listed.shutdown_date)
                found.setdefault(shutdown.key, shutdown)
    return sorted(found.values(), key=lambda each: (each.day, each.agent.seq))


async def shutdowns(
    session: Session, caller: Caller, reference: str | None, window: Window, now: datetime
) -> Page[Shutdown]:
    if reference is None:
        agents = (
            await session.scalars(select(Agent).where(Agent.workspace_uid == caller.workspace_uid))
        ).all()
    else:
        agents = [await get_agent(session, caller, reference)]
    return page_of_list(await shutdowns_of(session, agents, now), window)


async def _models_run(session: Session, agents: Sequence[Agent], now: datetime) -> dict[str, list[str]]:
    """The live configuration's, then the gateway's current one, then those of recent traffic."""
    uids = [agent.uid for agent in agents]
    names: dict[str, list[str]] = defaultdict(list)
    live = select(Configuration).join(Agent, Agent.live_configuration_uid == Configuration.uid)
    for configuration in await session.scalars(live.where(Agent.uid.in_(uids))):
        definition = definition_of(configuration)
        if model := definition.endpoint.model if definition.endpoint else definition.model:
            names[configuration.agent_uid].append(model)
    for uid, arms in (await upstreams_by_agent(session, uids)).items():
        if current := arms.get(Arm.INCUMBENT):
            names[uid].append(current.model)
    recent = select(TokenTally.agent_uid, TokenTally.model).where(
        TokenTally.agent_uid.in_(uids), TokenTally.hour >= now - RECENT_TRAFFIC, TokenTally.calls > 0
    )
    for uid, model in await session.execute(recent.distinct().order_by(TokenTally.model)):
        names[uid].append(model)
    return names


async def candidates_for(session: Session, shutdown: Shutdown, now: datetime) -> list[Model]:
    """Those that passed a check come first, then the same provider's, then the cheapest."""
    announced = await announced_shutdowns(session)
    verdicts = {uid: check.verdict for uid, check in (await latest_checks(session, shutdown.agent)).items()}
    live = await find_live_definition(session, shutdown.agent)
    taken = {*announced, live and live.model}
    lasting = [
        model
        for model in await session.scalars(select(Model).where(IN_CATALOG))
        if model.name not in taken and verdicts.get(model.uid) is not Verdict.REGRESSED
    ]
    histories = await price_histories(session, [model.uid for model in lasting])

    def rank(model: Model) -> tuple[bool, bool, Decimal, str]:
        listed = price_at(histories[model.uid], now)
        rates = listed.price.tiers[0] if listed else None
        return (
            verdicts.get(model.uid) is not Verdict.PASS,
            model.provider_uid != shutdown.listed.provider_uid,
            rates.input + rates.output if rates else Decimal("Infinity"),
            model.name,
        )

    return sorted(lasting, key=rank)[:MOST_CANDIDATES]
