"""The two ways to start the demo: on the stand-ins with the whole story, or on real models with one check."""

import shlex
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ...core.catalog.tables import ModelRole
from ..commands.catalog import add_model
from ..duetmachines import Client, Failure
from ..embedded.server import Server, serve
from ..output import remark
from . import stand_ins
from .connecting import add_stand_ins
from .desk import DESK
from .journal import read_journal
from .live import live_traffic
from .models import CARELESS, JUDGE, LIVE
from .opening import CANDIDATES, apply_sample, check_sample, recall_checks
from .summary import describe_story, read_story
from .team import Team
from .telling import WORKSPACE, Teller

STAND_IN_NOTICE = (
    "The stand-in models, the judge among them, are scripts with made-up prices, and the shop and its customers "
    "are made up. The server, the replays, the verdicts and all the counting are real.\n"
    "For real models, give --base-url, --model and --candidate."
)
STILL_COMING = "Made-up customers keep coming, and scripts answer them, for as long as the demo runs."


@dataclass(frozen=True)
class Started:
    server: Server
    team: Team
    agent: str
    last_candidate: str
    checks: list[dict[str, Any]]
    story: dict[str, Any] | None = None
    notes: list[str] = field(default_factory=list)


def on_real_models(
    stack: ExitStack, folder: Path, port: int, base_url: str, api_key: str | None, model: str, candidate: str
) -> Started:
    server = stack.enter_context(serve(folder, port))
    team = Team(server.client)
    for name in (model, candidate):
        # A candidate that cannot call tools is just what the check should get to find.
        add_model(team.client, name=name, baseUrl=base_url, settings={"apiKey": api_key}, skipToolProbe=True)
    # The story's agent has more tests to pay for, and the story's judge is not running.
    agent = f"{DESK.agent} on real models" if read_journal(folder) else DESK.agent
    if team.read("modelRoles", "judge")["judge"] == JUDGE:
        team.do("setModelRole", role=ModelRole.JUDGE, model=None)
    apply_sample(team, model, agent)
    return Started(server, team, agent, candidate, check_sample(team, agent, [candidate]))


def on_stand_ins(stack: ExitStack, folder: Path, port: int) -> Started:
    remark(STAND_IN_NOTICE)
    earlier = read_journal(folder)
    teller = Teller(stack.enter_context(stand_ins.serve(earlier.port if earlier else 0)))
    server = stack.enter_context(serve(folder, port, [f"{stand_ins.HOST}:{teller.port}"], teller.tell))
    operator, journal = Team(server.client), teller.journal
    if journal is None:
        add_stand_ins(operator, teller.port, [LIVE, *CANDIDATES])
        apply_sample(operator)
        return Started(server, operator, DESK.agent, CARELESS, check_sample(operator, DESK.agent, CANDIDATES))

    team = Team(Client(server.client.url, journal.own_workspace_key or server.client.api_key))
    if operator.read("modelRoles", "judge")["judge"] is None:
        # A start on real models took the role from it. It is refused if someone has removed the model.
        with suppress(Failure):
            operator.do("setModelRole", role=ModelRole.JUDGE, model=JUDGE)
    checks = teller.checks or recall_checks(team, journal.checks)
    story = read_story(team)
    notes = [*describe_story(story), STILL_COMING]
    if journal.own_workspace_key:
        notes.append(
            f"This folder was used before, so the story has a workspace of its own, {WORKSPACE}. For commands there: "
            f"export DUET_API_KEY={shlex.quote(journal.own_workspace_key)}"
        )
    stack.enter_context(live_traffic(team, journal.gateway_keys))
    return Started(server, team, DESK.agent, CARELESS, checks, story, notes)
