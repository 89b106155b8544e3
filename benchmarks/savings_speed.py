"""How fast savings are read over a million conversations, and how fast a worker first adds those up.

A fiftieth of them are sent. The rest are copies made in PostgreSQL, at other times, which the product then follows.
"""

import asyncio
import os
import random
import statistics
import tempfile
import time
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import asyncpg

from duet_machines.cli.commands.savings import SAVINGS
from duet_machines.cli.embedded.folder import hold_folder
from duet_machines.cli.embedded.stores import run_postgres, run_valkey
from support.product import up
from support.traffic import Traffic, answer

CONVERSATIONS = int(os.environ.get("SAVINGS_CONVERSATIONS", 1_000_000))
COPIES = 50
DAYS_A_SIDE = 29
SWITCHED_AT = datetime.now(UTC) - timedelta(days=DAYS_A_SIDE, hours=2)
COLUMNS = """created_at, workspace_uid, agent_uid, last_at, told_ended, revision, graded_revision, judged_revision,
    is_history, text_dropped, turn_count, sources, models, steps, tools, outcomes, facts, turns"""
COPY = f"""
    INSERT INTO conversations (uid, id, started_at, {COLUMNS})
    SELECT uid || '-' || $1::text, id || '-' || $1::text,
        started_at + random() * interval '1 hour' * CASE WHEN started_at < $2 THEN -1 ELSE 1 END, {COLUMNS}
    FROM conversations WHERE seq <= $3
"""

chance = random.Random(1)


def conversation(number: int) -> dict[str, Any]:
    is_after = number % 2
    model = "gpt-4.1-mini" if is_after else "gpt-4o"
    started_at = SWITCHED_AT + timedelta(days=chance.uniform(0, DAYS_A_SIDE)) * (1 if is_after else -1)
    return {
        "id": f"c-{number}",
        "started_at": started_at.isoformat(),
        "ended": True,
        "config": {"model": model},
        "messages": [
            answer("", "gpt-4o-mini", chance.randint(200, 400), 5, step="router"),
            answer(
                "",
                model,
                chance.choice([900, 3000, 40_000]),
                chance.randint(20, 400),
                chance.choice([0, 512]),
            ),
        ],
        "outcomes": {"resolved": chance.random() < 0.6, "escalated": chance.random() < 0.1},
    }


async def copy(url: str, sent: int) -> None:
    connection = await asyncpg.connect(url)
    for number in range(1, COPIES):
        await connection.execute(COPY, str(number), SWITCHED_AT, sent)
    await connection.close()


def declare_outcomes(traffic: Traffic) -> None:
    for outcome, polarity in (("resolved", "good"), ("escalated", "bad")):
        declared = {"name": outcome, "polarity": polarity, "value": 2}
        traffic.team.mutate("declareOutcome", agent=traffic.uid, outcome=declared)


def savings_of(traffic: Traffic) -> dict[str, Any]:
    return traffic.team.ask(SAVINGS, {"agent": traffic.uid})


def wait_until_added_up(traffic: Traffic, conversations: int) -> None:
    while (found := savings_of(traffic))["isCatchingUp"]:
        pass
    lines = [line for month in found["months"] for line in month["lines"]]
    counted = lines[0]["baseline"]["priced"] + sum(line["actual"]["priced"] for line in lines)
    if counted != conversations:
        raise SystemExit(f"Savings have {counted:,} of {conversations:,} conversations.")


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        hold_folder(Path(name) / "stores") as folder,
        run_postgres(folder) as postgres,
        run_valkey(folder) as valkey,
        up(Path(name) / "data", DUET_DATABASE_URL=postgres.url, DUET_REDIS_URL=valkey.url) as duet,
    ):
        traffic, sent = Traffic(duet.operator), CONVERSATIONS // COPIES
        declare_outcomes(traffic)
        for first in range(0, sent, 500):
            traffic.send(*map(conversation, range(first, min(sent, first + 500))))
        started = time.perf_counter()
        asyncio.run(copy(postgres.url, sent))
        wait_until_added_up(traffic, counted := sent * COPIES)
        print(f"Copied and added up in {time.perf_counter() - started:.0f} s.")
        times = []
        for _ in range(20):
            started = time.perf_counter()
            savings_of(traffic)
            times.append(1000 * (time.perf_counter() - started))
        print(
            f"Savings over {counted:,}: median {statistics.median(times):.0f} ms, worst {max(times):.0f} ms."
        )


if __name__ == "__main__":
    main()
