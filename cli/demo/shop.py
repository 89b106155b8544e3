"""A step of the story, and all that it works with."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from ..embedded.folder import DataFolder
from .journal import Journal
from .scripts import Script
from .team import Team
from .traffic import Application, Visit

# A gateway is told of a change at once, and reads it within this.
ROUTING_SECONDS = 0.2


@dataclass(frozen=True)
class Shop:
    team: Team
    operator: Team
    journal: Journal
    folder: DataFolder

    def remember(self) -> None:
        self.journal.save(self.folder)

    def serve(self, script: Script, visits: Sequence[Visit]) -> None:
        if visits:
            key = self.journal.gateway_keys.get(script.agent)
            Application(self.team, script, key).serve(visits)

    def wait_for_the_gateway(self) -> None:
        time.sleep(ROUTING_SECONDS)


@dataclass(frozen=True)
class Step:
    at: datetime
    told: str | None
    act: Callable[[Shop], object]
    """It may be done twice, if the demo is stopped before it has noted the step as done."""
