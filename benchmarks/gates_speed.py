"""How fast gates are read over a large window, reach their watchers, and take a candidate out of every gateway."""

import argparse
import asyncio
import json
import os
import statistics
import tempfile
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path
from random import Random

import aiohttp
import uvloop
from websockets.asyncio.client import ClientConnection, connect
from websockets.typing import Subprotocol

from duet_machines.cli.embedded.folder import hold_folder
from duet_machines.cli.embedded.stores import run_postgres
from duet_machines.cli.gates import STATUS
from duet_machines.core.chat.usage import Usage
from duet_machines.core.conversations.detection import FindMemory
from duet_machines.core.kit.runtime import Runtime
from duet_machines.core.kit.settings import Settings
from duet_machines.core.rollouts.records import RecordText, RequestRecord, new_request_uid
from duet_machines.core.rollouts.request_log import store_records
from duet_machines.core.rollouts.rollouts import changing_rollout, put_in_stage
from duet_machines.core.rollouts.tables import Arm, ChangeKind, RequestOutcome, Stage
from duet_machines.core.rollouts.upstreams import upstreams_by_agent
from duet_machines.core.workspaces.callers import Caller
from duet_machines.core.workspaces.tables import Role
from support.gateway import PATH, alone
from support.product import Enum, Up, eventually, up
from support.provider import host_providers
from support.trial import Trial

REQUESTS_A_CONVERSATION = 5
REQUESTS_A_BATCH = 2000
WATCHERS = 200
GATEWAY_WORKERS = 3
ROUNDS = 15


def report(what: str, seconds: list[float], target: float) -> None:
    middle, worst = statistics.median(seconds) * 1000, max(seconds) * 1000
    print(
        f"{what}: median {middle:,.0f} ms, worst {worst:,.0f} ms of {len(seconds)} (target {target * 1000:,.0f})",
        flush=True,
    )


async def fill_window(trial: Trial, settings: Settings, conversations: int, turns: int) -> None:
    """Through the writer's own code, dated so that every conversation has since fallen idle."""
    runtime, random, memory = Runtime(settings), Random(1), FindMemory()
    began = datetime.now(UTC) - timedelta(hours=2)
    owner = Caller(trial.team.uid, "", "", Role.OWNER, is_operator=False)
    async with runtime.database.transaction() as session:
        rollout = await changing_rollout(session, owner, trial.uid, "move", began)
        put_in_stage(session, owner, rollout, Stage.SPLIT, Decimal(50), ChangeKind.ADVANCED, "", began)
        upstreams = (await upstreams_by_agent(session, [trial.uid]))[trial.uid]

    def request(conversation: int, turn: int) -> tuple[RequestRecord, RecordText]:
        arm, at = list(Arm)[conversation % 2], began + timedelta(seconds=1 + turn)
        record = RequestRecord(new_request_uid(), trial.uid, at, RequestOutcome.ANSWERED, f"c{conversation}")
        record.stage, record.window, record.arm, record.upstream_uid = (
            Stage.SPLIT,
            rollout.window,
            arm,
            upstreams[arm].uid,
        )
        record.usage, record.latency_ms = (
            Usage(random.randrange(500, 3000), 100),
            random.lognormvariate(7, 0.8),
        )
        record.first_token_ms = record.latency_ms * random.random()
        if random.random() < 0.01:
            record.outcome = RequestOutcome.FAILED
        return record, RecordText(
            b'{"messages":[{"role":"user","content":"Question %d"}]}' % turn,
            b'{"role":"assistant","content":"Yes."}',
        )

    for first in range(0, conversations, REQUESTS_A_BATCH // turns):
        numbers = range(first, min(conversations, first + REQUESTS_A_BATCH // turns))
        batch = [request(number, turn) for number in numbers for turn in range(turns)]
        await store_records(runtime, trial.uid, batch, memory, datetime.now(UTC))
    await runtime.aclose()


def wait_until_counted(trial: Trial, conversations: int, turns: int) -> None:
    def sample(name: str) -> int:
        gate = trial.gate(name)
        return gate["current"]["sample"] + gate["candidate"]["sample"]

    eventually(lambda: sample("compliance") == conversations, seconds=1800, pause=2)
    if sample("errors") != conversations * turns:
        raise SystemExit(f"The gates have {sample('errors'):,} of {conversations * turns:,} requests.")


def timed(work: Callable[[], object]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


async def samples_seen(link: ClientConnection, key: str, agent_uid: str) -> AsyncIterator[int]:
    await link.send(json.dumps({"type": "connection_init", "payload": {"authorization": f"Bearer {key}"}}))
    await link.recv()
    query = f'subscription {{ rolloutStatus(agent: "{agent_uid}") {{ {STATUS} }} }}'
    await link.send(json.dumps({"type": "subscribe", "id": "1", "payload": {"query": query}}))
    async for message in link:
        errors = json.loads(message)["payload"]["data"]["rolloutStatus"]["gates"][-1]
        yield errors["current"]["sample"] + errors["candidate"]["sample"]


async def reach_watchers(trial: Trial) -> None:
    async def until(seen: AsyncIterator[int], sample: int) -> None:
        while await anext(seen) < sample:
            pass

    keys = [trial.team.with_key("MEMBER")[0].key for _ in range(WATCHERS)]
    async with AsyncExitStack() as stack:
        url, protocols = f"ws{trial.server[4:]}/graphql", [Subprotocol("graphql-transport-ws")]
        links = [
            await stack.enter_async_context(connect(url, subprotocols=protocols, proxy=None)) for _ in keys
        ]
        watchers = [samples_seen(link, key, trial.uid) for link, key in zip(links, keys, strict=True)]
        sample, delays = max(await asyncio.gather(*map(anext, watchers))), []
        for number in range(1, ROUNDS + 1):
            await asyncio.sleep(number % 4 / 3)
            await asyncio.to_thread(trial.ask, conversation=f"watched-{number}")
            served = time.perf_counter()
            await asyncio.gather(*(until(each, sample + number) for each in watchers))
            delays.append(time.perf_counter() - served)
    report(f"From an answer to the last of {WATCHERS} watchers", delays, 2)


async def last_on_the_candidate(trial: Trial) -> float:
    """From asking for the rollback to the start of the last request that the candidate still answered."""
    last, asked = 0.0, float("inf")

    async def customer(http: aiohttp.ClientSession, number: int) -> None:
        nonlocal last
        headers = {
            "authorization": f"Bearer {trial.key}",
            "duet-conversation-id": f"busy-{number}-{time.time()}",
        }
        while (started := time.perf_counter()) < asked + 2:
            async with http.post(
                trial.server + PATH, json={"messages": [{"role": "user", "content": "Hi"}]}, headers=headers
            ) as answer:
                last = max(last, started) if answer.headers["duet-arm"] == "candidate" else last
            await asyncio.sleep(0.02)

    # A new connection for each request, so that every worker gets some.
    async with (
        aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as http,
        asyncio.TaskGroup() as group,
    ):
        for number in range(8):
            group.create_task(customer(http, number))
        await asyncio.sleep(1)
        asked = time.perf_counter()
        await asyncio.to_thread(
            trial.team.mutate, "moveRollout", agent=trial.uid, stage=Enum("PASSTHROUGH"), reason="Measuring"
        )
    if not last:
        raise SystemExit("The candidate never answered.")
    return max(0, last - asked)


def reach_gateways(duet: Up, trial: Trial, settings: Settings) -> None:
    delays = []
    variables = {
        "DUET_DATABASE_URL": settings.database_url.get_secret_value(),
        "DUET_SECRET_KEY": settings.secret_key.get_secret_value(),
    }
    with alone(duet, trial, workers=GATEWAY_WORKERS, **variables):
        for _ in range(ROUNDS):
            trial.move("full")
            delays.append(uvloop.run(last_on_the_candidate(trial)))
    report(f"From a rollback to the last of {GATEWAY_WORKERS} gateway processes", delays, 1)


@contextmanager
def in_a_trial() -> Iterator[tuple[Up, Trial, Settings]]:
    secret = os.urandom(16).hex()
    with (
        tempfile.TemporaryDirectory() as folder,
        hold_folder(Path(folder, "stores")) as stores,
        run_postgres(stores) as postgres,
        host_providers() as host,
        up(
            Path(folder, "duet"),
            f"--allow-host={host.address}",
            DUET_DATABASE_URL=postgres.url,
            DUET_SECRET_KEY=secret,
        ) as duet,
        Trial(duet.new_workspace(), host.new_provider(), postgres.url) as trial,
    ):
        given = {
            "database_url": postgres.url,
            "redis_url": "redis://unused",
            "secret_key": secret,
            "public_url": duet.url,
        }
        yield duet, trial, Settings.model_validate(given)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--requests", type=int, default=1_000_000)
    requests = parser.parse_args().requests
    window = requests // REQUESTS_A_CONVERSATION, REQUESTS_A_CONVERSATION
    with in_a_trial() as (duet, trial, settings):
        seconds = timed(lambda: uvloop.run(fill_window(trial, settings, *window)))
        print(f"Stored {requests:,} requests in {seconds:,.0f} s.", flush=True)
        wait_until_counted(trial, *window)
        report(f"All gates over {requests:,} requests", [timed(trial.status) for _ in range(ROUNDS)], 0.5)
        uvloop.run(reach_watchers(trial))
        reach_gateways(duet, trial, settings)


if __name__ == "__main__":
    main()
