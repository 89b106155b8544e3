"""Whether one of the operator's models may serve an agent, and on which terms."""

import shlex
from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import ColumnElement, case, exists, func, literal, select
from sqlalchemy.dialects.postgresql import aggregate_order_by

from ..agents.agents import get_agent
from ..agents.tables import Agent
from ..catalog import models
from ..catalog.prices import price_at, price_history
from ..catalog.tables import Model, PriceTier, Provider
from ..chat.pricing import Price, Rates
from ..kit.database import Session
from ..kit.refusals import Refusal, RefusalCode
from ..kit.sealing import Sealer
from ..plans.plans import invoice_prices_of, plan_in_force
from ..plans.rates import BillingOrigin
from ..plans.tables import Plan
from ..workspaces.callers import Caller
from .tables import Arm, Upstream
from .tariffs import BillingPrice, Terms

IS_SERVED = (Upstream.model_uid.is_not(None), Upstream.retired_at.is_(None))


async def served_model(session: Session, model_uid: str) -> Model:
    model = await session.get_one(Model, model_uid)
    if model.removed_at or not model.operator_served:
        raise Refusal(
            RefusalCode.NOT_SERVED,
            f"The operator does not serve {model.name}.",
            "Choose one that `duetmachines models list` shows as served, or give a base URL and a price of your own.",
        )
    return model


async def billing_prices(
    session: Session, plan: Plan | None, current: Upstream | None, now: datetime
) -> list[BillingPrice]:
    """The one in force, and then any that are announced for later. The upstream's own rates never count."""
    if current is None:
        raise Refusal(
            RefusalCode.NOT_BILLABLE,
            "The agent has no current model, whose price the operator's would be billed against.",
            "Set one with `duetmachines gateway connect`.",
        )
    ask = f"Ask for its price with `duetmachines plans request --invoice-price-for {shlex.quote(current.model)}`."
    if invoiced := invoice_prices_of(plan):
        if (own := invoiced.get(current.model)) is None:
            cause = (
                f"The plan's invoice prices are this workspace's only ones, and none is for {current.model}."
            )
            raise Refusal(RefusalCode.NOT_BILLABLE, cause, ask)
        price = Price((Rates(own.input, own.output, own.cached_input),))
        return [BillingPrice(price, BillingOrigin.INVOICE, own.entered_at)]

    model = await session.scalar(
        select(Model)
        .join(Provider)
        .where(models.IN_CATALOG, Model.served_as == current.model, Provider.base_url == current.base_url)
        .order_by(Model.name != Model.served_as, Model.seq)
        .limit(1)
    )
    history = await price_history(session, model.uid) if model else []
    if model is None or price_at(history, now) is None:
        cause = (
            f"{current.model} at {current.base_url} has no list price in the catalog, and no invoice price."
        )
        raise Refusal(RefusalCode.NOT_BILLABLE, cause, ask)
    moments = [now, *(each.effective_at for each in history if each.effective_at > now)]
    listed = dict.fromkeys(filter(None, (price_at(history, moment) for moment in moments)))
    # A published price may have no date of its own.
    return [
        BillingPrice(e.price, BillingOrigin.CATALOG, max(e.effective_at, model.created_at)) for e in listed
    ]


async def billing_price_of(
    session: Session, caller: Caller, reference: str, now: datetime
) -> tuple[Plan | None, BillingPrice | Refusal]:
    """The agent's, or why it has none, whether or not its plan has inference billing."""
    agent, plan = (
        await get_agent(session, caller, reference),
        await plan_in_force(session, caller.workspace_uid),
    )
    current = select(Upstream).filter_by(agent_uid=agent.uid, arm=Arm.INCUMBENT, retired_at=None)
    try:
        return plan, (await billing_prices(session, plan, await session.scalar(current), now))[0]
    except Refusal as refusal:
        return plan, refusal


async def terms_of(
    session: Session, agent: Agent, model: str, current: Upstream | None, now: datetime
) -> Terms:
    plan = await plan_in_force(session, agent.workspace_uid)
    if plan is None or plan.percentage is None:
        raise Refusal(
            RefusalCode.NOT_BILLABLE,
            "The workspace's plan has no inference billing, so none of the operator's models can serve it.",
            "Ask for it with `duetmachines plans request --inference-billing`.",
        )
    prices = await billing_prices(session, plan, current, now)
    assert current is not None
    return Terms(agent.workspace_uid, agent.name, (model, current.model), plan.uid, plan.percentage, prices)


async def require_servable(
    session: Session, sealer: Sealer, agent: Agent, model_uid: str, current: Upstream | None, now: datetime
) -> Terms:
    model = await served_model(session, model_uid)
    await models.endpoint_of(session, model.uid, sealer, now)
    return await terms_of(session, agent, model.name, current, now)


async def why_not_served(
    session: Session, sealer: Sealer, agent: Agent, upstreams: Mapping[Arm, Upstream], now: datetime
) -> Refusal | None:
    """None also for a candidate of the workspace's own."""
    if (candidate := upstreams.get(Arm.CANDIDATE)) and candidate.model_uid:
        try:
            await require_servable(
                session, sealer, agent, candidate.model_uid, upstreams.get(Arm.INCUMBENT), now
            )
        except Refusal as refusal:
            return refusal
    return None


def serving_version() -> ColumnElement[str | None]:
    """For a query over agents. It changes with whatever an agent's terms depend on, and is null if it has none."""
    of_a_model = func.concat(Model.uid, Model.operator_served, Model.sealed_key, Provider.sealed_key)
    catalog = (
        select(func.md5(func.string_agg(of_a_model, aggregate_order_by(literal(" "), Model.seq))))
        .join_from(Model, Provider)
        .where(models.IN_CATALOG)
    )
    parts = (
        catalog,
        select(func.count()).select_from(PriceTier),
        select(func.max(Plan.seq)).where(Plan.workspace_uid == Agent.workspace_uid),
    )
    has_terms = exists().where(Upstream.agent_uid == Agent.uid, *IS_SERVED)
    return case((has_terms, func.concat_ws(" ", Agent.name, *(each.scalar_subquery() for each in parts))))
