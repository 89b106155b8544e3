"""Pointing the catalog, the gateways and the alert channel at the stand-ins, at first and whenever they move."""

from typing import Any

from ...core.catalog.tables import ModelRole
from ...core.rollouts.tables import Arm, Stage
from ..commands.catalog import add_model
from ..duetmachines import Failure
from ..output import remark
from .desk import DESK
from .models import HOSTED, JUDGE, MODELS
from .rollouts import advance
from .scripts import Script
from .shop import Shop
from .stand_ins import alerts_url, base_url
from .team import Team
from .tours import TOURS

SCRIPTS = (DESK, TOURS)
CHANNEL = "Stand-in receiver"
CONCURRENCY = 32
REQUESTS_A_MINUTE = 20_000
ROLLOUT = "rollout { stage share incumbent { model } candidate { model operatorServed } }"
MOVED = "Back to where it was before the stand-ins moved to another port."


def add_stand_ins(operator: Team, port: int, names: list[str]) -> None:
    for name in names:
        settings = {"concurrency": CONCURRENCY}
        add_model(
            operator.client, name=name, baseUrl=base_url(port), price=MODELS[name].price, settings=settings
        )


def stock_catalog(operator: Team, port: int) -> None:
    add_stand_ins(operator, port, list(MODELS))
    operator.do("setModelRole", role=ModelRole.JUDGE, model=JUDGE)
    operator.do("setModelServed", name=HOSTED, isServed=True)


def upstream(shop: Shop, model: str) -> dict[str, object]:
    return {"baseUrl": base_url(shop.journal.port), "model": model, "price": MODELS[model].price}


def connect_gateway(shop: Shop, script: Script, model: str) -> None:
    shop.journal.gateway_keys[script.agent] = shop.team.do(
        "connectGateway",
        "... on NewGatewayKey { secret }",
        agent=script.agent,
        upstream=upstream(shop, model),
        requestsPerMinute=REQUESTS_A_MINUTE,
    )["secret"]


def connect(shop: Shop) -> None:
    """Another URL returns a rollout to passthrough, so each has to earn its place again."""
    team, journal = shop.team, shop.journal
    agents = team.agents()
    scripts = [
        script for script in SCRIPTS if script.agent in agents and script.agent in journal.gateway_keys
    ]
    rollouts = {
        script.agent: team.read("agent", ROLLOUT, agent=script.agent)["rollout"] for script in scripts
    }
    journal.places = {
        agent: (each["stage"], each["share"]) for agent, each in rollouts.items()
    } | journal.places
    shop.remember()

    stock_catalog(shop.operator, journal.port)
    if any(channel["name"] == CHANNEL for channel in team.read("alertChannels", "name")):
        team.do("updateAlertChannel", channel=CHANNEL, url=alerts_url(journal.port))
    else:
        team.do(
            "addAlertChannel", channel={"type": "webhook", "name": CHANNEL, "url": alerts_url(journal.port)}
        )
    for script in scripts:
        remark(f"The stand-ins' usual port is taken. Taking {script.agent} through its rollout again.")
        try:
            _reconnect(shop, script, rollouts[script.agent])
        except Failure as failure:
            # Someone may have changed it in the console, and that is no reason for the demo not to start.
            remark(failure.message)
    journal.places, journal.is_connected = {}, True
    shop.remember()


def _reconnect(shop: Shop, script: Script, rollout: dict[str, Any]) -> None:
    upstreams = {arm: rollout[arm.value] for arm in Arm if rollout[arm.value]}
    if not all(each["model"] in MODELS for each in upstreams.values()):
        return
    for arm, each in upstreams.items():
        if each.get("operatorServed"):
            shop.team.do("setServedCandidate", agent=script.agent, model=each["model"])
        else:
            shop.team.do("setUpstream", agent=script.agent, arm=arm, upstream=upstream(shop, each["model"]))
    shop.wait_for_the_gateway()
    stage, share = shop.journal.places[script.agent]
    advance(shop, script, Stage[stage], share, MOVED)
