"""What the team does with the tour planner: it moves it to a model that the operator serves, and is billed."""

import json
from datetime import datetime, timedelta

from ...core.rollouts.tables import Stage
from ..commands.agents import apply_text
from .connecting import connect_gateway
from .models import HOSTED, PREMIUM
from .rollouts import advance
from .shop import Shop, Step
from .team import agent_file
from .tours import TOURS, list_of_tours

AGENT = TOURS.agent
DAYS_BEFORE_THE_BILLED_MONTH = 18
TERMS = {"percentage": "40", "monthlyMinimum": "25"}
LIMITS = {"minSample": 15, "maxErrorRate": "0.05", "maxP95Ms": 8000}


def tours_steps(billed_month: datetime) -> list[Step]:
    plot = [
        (-DAYS_BEFORE_THE_BILLED_MONTH, "goes before customers, behind the gateway", _launch),
        (-14, "gets a plan with inference billing", _agree_terms),
        (-14, f"has {HOSTED} checked and put in shadow", lambda shop: advance(shop, TOURS, Stage.SHADOW)),
        (-10, "is split at 50%", lambda shop: advance(shop, TOURS, Stage.SPLIT)),
        (1, f"switches to {HOSTED}", lambda shop: advance(shop, TOURS, Stage.FULL)),
    ]
    return [
        Step(billed_month + timedelta(days=days, hours=6, minutes=10 * number), f"{AGENT} {told}", act)
        for number, (days, told, act) in enumerate(plot)
    ]


def _launch(shop: Shop) -> None:
    values = json.dumps({"tours": list_of_tours()})
    apply_text(shop.team.client, f"{agent_file('tours.yaml')}values: {values}\n")
    connect_gateway(shop, TOURS, PREMIUM)
    shop.team.do("setRollout", agent=AGENT, settings=LIMITS)


def _agree_terms(shop: Shop) -> None:
    team = shop.team
    if team.read("plan", "percentage")["percentage"] is None:
        workspace = team.read("viewer", "workspace { uid }")["workspace"]["uid"]
        shop.operator.do("setPlan", workspace=workspace, billing=TERMS)
    team.do("setServedCandidate", agent=AGENT, model=HOSTED)
