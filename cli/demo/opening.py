"""What every demo begins with: the sample agent, checked on its candidates."""

import json
from collections.abc import Sequence
from typing import Any

from ..cards import check_card
from ..commands.agents import apply_text
from ..duetmachines import Failure
from ..output import tell
from ..results import read_check
from .desk import DESK
from .models import CAREFUL, CARELESS, LIVE
from .shop import Shop
from .team import Team, agent_file

CANDIDATES = [CAREFUL, CARELESS]


def apply_sample(team: Team, model: str = LIVE, name: str = DESK.agent) -> None:
    text = agent_file("agent.yaml").replace(f"name: {DESK.agent}", f"name: {name}", 1)
    apply_text(
        team.client, text.replace(f"model: {LIVE}", f"model: {json.dumps(model, ensure_ascii=False)}", 1)
    )


def check_sample(team: Team, agent: str, candidates: Sequence[str]) -> list[dict[str, Any]]:
    checks = []
    for model in candidates:
        checks.append(team.check(agent, model))
        tell(check_card(checks[-1]))
    return checks


def open_shop(shop: Shop) -> list[dict[str, Any]]:
    team, journal = shop.team, shop.journal
    if journal.checks:
        return recall_checks(team, journal.checks)
    apply_sample(team)
    # An interrupted start may have run some of them.
    listed = team.read("agent", "checks { nodes { uid status } }", agent=DESK.agent)["checks"]["nodes"]
    checks = recall_checks(team, [each["uid"] for each in listed[::-1] if each["status"] == "FINISHED"])
    checks += check_sample(team, DESK.agent, CANDIDATES[len(checks) :])
    journal.checks = [check["uid"] for check in checks]
    shop.remember()
    return checks


def recall_checks(team: Team, uids: Sequence[str]) -> list[dict[str, Any]]:
    checks = []
    for uid in uids:
        try:
            checks.append(read_check(team.client, uid))
        except Failure as failure:
            # Someone may have deleted the agent in the console.
            if failure.code != "NOT_FOUND":
                raise
        else:
            tell(check_card(checks[-1]))
    return checks
