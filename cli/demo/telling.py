"""Telling the story, or what is left of it, before the usual services start."""

import asyncio
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from sqlalchemy import select

from ...core.agents.tables import Agent
from ...core.kit.clock import utc_now
from ...core.kit.runtime import Runtime
from ...core.kit.settings import Settings
from ...core.workflows.first_start import OPERATOR_EMAIL
from ...core.workspaces.workspaces import find_operator
from ..duetmachines import Client
from ..embedded.folder import DataFolder
from ..output import remark
from .connecting import connect
from .desk import DESK
from .journal import Journal, read_journal
from .opening import open_shop
from .shop import Shop
from .story import steps_of
from .team import Team

if TYPE_CHECKING:
    from .dated import DatedServer

WORKSPACE = "Canal Cycles"
# This long after an interrupted step began, its jobs may be taken up again. The next step is later still.
LEASES_END = timedelta(minutes=3)
NOT_ITS_OWN = (
    "There are agents of your own here, so the demo only checks. For the rest, give a new --data-dir."
)


@dataclass
class Teller:
    port: int
    """The stand-ins'."""
    journal: Journal | None = None
    checks: list[dict[str, Any]] = field(default_factory=list)

    def tell(self, folder: DataFolder, settings: Settings, held_key: str | None) -> str | None:
        """A prelude for `serve`."""
        self.journal = journal = read_journal(folder.path) or asyncio.run(_new_journal(settings))
        if journal is None:
            remark(NOT_ITS_OWN)
            return held_key
        held_key = held_key or journal.operator_key
        if journal.port != self.port:
            journal.port, journal.is_connected = self.port, False
        if journal.is_told and journal.is_connected:
            return held_key
        journal.save(folder)
        # The whole product comes with it, which a start that has nothing to tell need not wait for.
        from .dated import dated_server

        with dated_server(settings, folder.log("demo")) as server:
            if not journal.is_told:
                server.go_to(_where_to_begin(journal))
            journal.operator_key = server.operator_key(held_key)
            journal.save(folder)
            operator = Team(Client(server.url, journal.operator_key), server.settle)
            shop = Shop(_team(operator, journal, folder), operator, journal, folder)
            if not journal.is_connected:
                connect(shop)
            if not journal.is_told:
                self._go_on(shop, server)
        return journal.operator_key

    def _go_on(self, shop: Shop, server: "DatedServer") -> None:
        journal = shop.journal
        # Whatever an interrupted start had begun is finished first, so that no step begins it again.
        server.catch_up()
        self.checks = open_shop(shop)
        remark(
            "Playing the shop's last weeks through Duet, under a clock that is set back. It takes a minute or two."
        )
        for step in list(steps_of(journal.today))[journal.steps_done :]:
            server.go_to(max(step.at, server.now()))
            if step.told:
                remark(f"  {step.at:%b %d}  {step.told}.")
            step.act(shop)
            journal.steps_done += 1
            shop.remember()
        server.go_to(utc_now())
        server.settle()
        journal.is_told = True
        shop.remember()


def _where_to_begin(journal: Journal) -> datetime:
    moments = [*(step.at for step in steps_of(journal.today)), journal.today]
    if journal.operator_key is None:
        return moments[0] - timedelta(hours=1)
    return min(moments[journal.steps_done] + LEASES_END, utc_now())


async def _new_journal(settings: Settings) -> Journal | None:
    """None for a database in real use: the story would replace its judge, and do its jobs under a wrong date."""
    runtime = Runtime(settings)
    try:
        async with runtime.database.transaction() as session:
            if await session.scalar(select(Agent.uid).where(Agent.name != DESK.agent).limit(1)):
                return None
            return Journal(utc_now(), in_own_workspace=await find_operator(session) is not None)
    finally:
        await runtime.aclose()


def _team(operator: Team, journal: Journal, folder: DataFolder) -> Team:
    if not journal.in_own_workspace:
        return operator
    if journal.own_workspace_key is None:
        made = "... on NewWorkspace { ownerKey { secret } }"
        new = operator.do("createWorkspace", made, name=WORKSPACE, ownerEmail=OPERATOR_EMAIL)
        journal.own_workspace_key = new["ownerKey"]["secret"]
        journal.save(folder)
    team = Team(Client(operator.client.url, str(journal.own_workspace_key)), operator.settle)
    if team.read("plan", "uid")["uid"] is None:
        workspace, unlimited = (
            team.read("viewer", "workspace { uid }")["workspace"]["uid"],
            {"conversations": None},
        )
        operator.do("setPlan", workspace=workspace, simulated=unlimited, judged=unlimited)
    return team
