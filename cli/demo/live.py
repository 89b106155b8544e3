"""The customers who keep coming for as long as the demo runs."""

import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from random import Random
from typing import Any

from ..duetmachines import Failure
from .desk import DESK
from .models import MODELS
from .scripts import Script
from .team import Team
from .tours import TOURS
from .traffic import Application, new_visit

# Longer than the writer takes, so that a conversation is not judged before its last turn is stored, and again after.
ENDS_AFTER_SECONDS = 1
QUIET_SECONDS = {DESK.agent: 10, TOURS.agent: 60}
RUSH_VISITS = 2
# A gate that has not passed on this many will not be helped by more.
RUSH_UNTIL_SAMPLE = 200
STOP_SECONDS = 5
STATUS = "currentModel candidateModel gates { status candidate { sample } }"


@contextmanager
def live_traffic(team: Team, gateway_keys: Mapping[str, str]) -> Iterator[None]:
    stopping = threading.Event()
    threads = [
        threading.Thread(
            target=_keep_coming, args=(team, script, gateway_keys[script.agent], stopping), daemon=True
        )
        for script in (DESK, TOURS)
    ]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stopping.set()
        for thread in threads:
            thread.join(STOP_SECONDS)


def _keep_coming(team: Team, script: Script, key: str, stopping: threading.Event) -> None:
    """They come one after another while a gate needs them, and seldom otherwise."""
    while not stopping.is_set():
        pause = QUIET_SECONDS[script.agent]
        # In the console, someone may delete the agent, revoke its key or give it tools that have no script.
        with suppress(Failure, LookupError, TypeError):
            status = team.read("rolloutStatus", STATUS, agent=script.agent)
            judge = team.read("modelRoles", "judge")["judge"]
            # Or put a real model behind the gateway or in the judge's place, which would cost them money.
            if {status["currentModel"], status["candidateModel"], judge} <= {*MODELS, None}:
                is_rush = any(map(_needs_traffic, status["gates"]))
                application = Application(team, script, key)
                visits = [new_visit(script, Random()) for _ in range(RUSH_VISITS if is_rush else 1)]
                endings = [record for visit in visits for record in application.converse(visit)]
                stopping.wait(ENDS_AFTER_SECONDS)
                application.report(endings)
                pause = 0 if is_rush else pause
        stopping.wait(pause)


def _needs_traffic(gate: dict[str, Any]) -> bool:
    return gate["status"] != "PASS" and int(gate["candidate"]["sample"]) < RUSH_UNTIL_SAMPLE
