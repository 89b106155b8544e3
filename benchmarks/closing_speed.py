"""How fast a month of five million metered answers closes. They are stored by the writer's own metering code."""

import asyncio
import os
import random
import tempfile
import time
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from pathlib import Path

from sqlalchemy import func, select

from duet_machines.cli.embedded.folder import hold_folder
from duet_machines.cli.embedded.stores import run_postgres, run_valkey
from duet_machines.core.billing import files
from duet_machines.core.billing.closing import close_months
from duet_machines.core.billing.meter import meter
from duet_machines.core.billing.months import closes_at, statement_of
from duet_machines.core.billing.pdf import render
from duet_machines.core.billing.tables import MeteredAnswer
from duet_machines.core.chat.usage import Usage
from duet_machines.core.kit.runtime import Runtime
from duet_machines.core.kit.settings import Settings
from duet_machines.core.migrations.migrate import migrate
from duet_machines.core.plans.plans import BillingChanges, set_plan
from duet_machines.core.plans.rates import BilledRates, BillingOrigin
from duet_machines.core.rollouts.records import RequestRecord
from duet_machines.core.rollouts.tables import RequestOutcome
from duet_machines.core.rollouts.tariffs import Tariff
from duet_machines.core.workspaces.workspaces import found_workspace
from duet_machines.jobs.writer import RECORDS_A_BATCH

ANSWERS = int(os.environ.get("CLOSING_ANSWERS", 5_000_000))
AGENTS, PLANS = 50, 4
MONTH, START, LENGTH = date(2026, 10, 1), datetime(2026, 10, 1, tzinfo=UTC), timedelta(days=31)
PRICE = BilledRates(Decimal("2.50"), Decimal("1.25"), Decimal(10), BillingOrigin.CATALOG, START)

chance = random.Random(1)


def record(number: int, agent: int, tariff: Tariff) -> RequestRecord:
    at, usage = (
        START + LENGTH * (number / ANSWERS),
        Usage(chance.randint(600, 9000), chance.randint(5, 500), 512),
    )
    named = (f"req_{number:026x}", f"agt_{agent}", at, RequestOutcome.ANSWERED)
    return RequestRecord(*named, usage=usage, tariff=tariff, answered_at=at)


async def measure(runtime: Runtime) -> None:
    await migrate(runtime.database)
    async with runtime.database.transaction() as session:
        owner = (await found_workspace(session, "Team", "owner@example.com", START, for_operator=True)).owner
        terms = BillingChanges(Decimal(40), Decimal(100))
        plans = [
            await set_plan(session, owner, None, {}, START + LENGTH * n / PLANS, terms) for n in range(PLANS)
        ]

    started = time.perf_counter()
    for first in range(0, ANSWERS, RECORDS_A_BATCH):
        agent, plan = first // RECORDS_A_BATCH % AGENTS, plans[first * PLANS // ANSWERS]
        tariff = Tariff(owner.workspace_uid, f"Agent {agent}", "small", "large", plan.uid, Decimal(40), PRICE)
        numbers = range(first, min(ANSWERS, first + RECORDS_A_BATCH))
        await meter(runtime, [record(number, agent, tariff) for number in numbers], START)
    print(f"Made and metered {ANSWERS / (time.perf_counter() - started):,.0f} answers a second.")

    started = time.perf_counter()
    await close_months(runtime)
    closed = time.perf_counter()
    async with runtime.database.transaction() as session:
        statement = await statement_of(session, owner.workspace_uid, MONTH)
        assert statement
        render(statement.content, None)
        drawn = time.perf_counter()
        stored = (await session.execute(select(func.count(), func.sum(MeteredAnswer.output_tokens)))).one()
    lines = files.decode(statement.content).bill.lines
    assert (sum(each.answers for each in lines), sum(each.output_tokens for each in lines)) == stored
    assert stored[0] == ANSWERS
    assert not files.verify(statement.content, statement.sha256).problems
    print(f"Closed {ANSWERS:,} answers in {len(lines)} lines in {closed - started:.2f} s.")
    print(f"Drew the PDF in {drawn - closed:.2f} s.")
    await runtime.aclose()


def main() -> None:
    with (
        tempfile.TemporaryDirectory() as name,
        hold_folder(Path(name)) as folder,
        run_postgres(folder) as postgres,
        run_valkey(folder) as valkey,
    ):
        given = {"database_url": postgres.url, "redis_url": valkey.url, "public_url": "https://duet.example"}
        settings = Settings.model_validate(given | {"secret_key": "s" * 32})
        asyncio.run(measure(Runtime(settings, lambda: closes_at(MONTH))))


if __name__ == "__main__":
    main()
