import asyncio
from datetime import UTC, date, datetime, timedelta, timezone

import pytest

from duet_machines.core.kit.database import new_uid
from duet_machines.core.kit.refusals import Refusal, Shortfall
from duet_machines.core.plans import ledger
from duet_machines.core.plans.plans import set_plan
from duet_machines.core.plans.tables import Allowance
from duet_machines.core.workspaces.workspaces import found_workspace

SIMULATED = Allowance.SIMULATED
NOVEMBER = datetime(2026, 11, 30, 23, 59, tzinfo=UTC)
DECEMBER = datetime(2026, 12, 1, 0, 1, tzinfo=UTC)


class Books:
    def __init__(self, runtime, owner):
        self.transaction, self.owner = runtime.database.transaction, owner

    async def reserve(self, amount, now=NOVEMBER):
        job = new_uid("job")
        async with self.transaction() as session:
            await ledger.reserve(
                session, self.owner.workspace_uid, SIMULATED, amount, job_uid=job, job="It", now=now
            )
        return job

    async def do(self, operation, *arguments, **named):
        async with self.transaction() as session:
            return await operation(session, *arguments, **named)

    async def month(self, number):
        found = await self.do(ledger.balances, self.owner.workspace_uid, date(2026, number, 1), DECEMBER)
        return found[SIMULATED].used, found[SIMULATED].reserved, found[SIMULATED].left


@pytest.fixture
async def books(runtime):
    async with runtime.database.transaction() as session:
        new = await found_workspace(session, "Team", "owner@example.com", NOVEMBER, for_operator=True)
    return Books(runtime, new.owner)


async def test_a_job_holds_its_reservation_until_it_gives_back_the_rest(books):
    job = await books.reserve(60)
    await books.do(ledger.charge, job, used=25)
    assert await books.month(11) == (25, 35, 40)
    await books.do(ledger.give_back, job, NOVEMBER)
    assert await books.month(11) == (25, 0, 75)


async def test_a_refusal_says_what_is_needed_and_left_and_who_changes_it(books):
    await books.reserve(60)
    with pytest.raises(Refusal, match=r"needs 41 simulated conversations .* 40 left.*operator") as raised:
        await books.reserve(41)
    assert raised.value.shortfall == Shortfall(41, 40)
    await books.reserve(40)


async def test_concurrent_jobs_cannot_overdraw(books):
    results = await asyncio.gather(*(books.reserve(30) for _ in range(15)), return_exceptions=True)
    assert sum(isinstance(result, str) for result in results) == 3
    assert await books.month(11) == (0, 90, 10)


async def test_a_job_that_runs_past_midnight_is_charged_to_the_month_it_reserved_in(books):
    job = await books.reserve(100)
    await books.reserve(100, DECEMBER)
    await books.do(ledger.charge, job, used=70)
    await books.do(ledger.give_back, job, DECEMBER)
    assert (await books.month(11), await books.month(12)) == ((70, 0, 30), (0, 100, 0))


async def test_months_are_utc(books):
    await books.reserve(10, datetime(2026, 12, 1, 8, tzinfo=timezone(timedelta(hours=9))))
    assert (await books.month(11), await books.month(12)) == ((0, 10, 90), (0, 0, 100))


async def test_a_rerun_counts_again_even_past_the_limit(books):
    job = await books.reserve(100)
    await books.do(ledger.charge, job, used=100, interrupted=4)
    assert await books.month(11) == (104, 0, 0)


async def test_a_new_plan_covers_its_own_month_and_not_the_one_before(books):
    await books.do(set_plan, books.owner, None, {SIMULATED: 500}, DECEMBER)
    assert (await books.month(11), await books.month(12)) == ((0, 0, 100), (0, 0, 500))


async def test_a_change_that_waited_for_the_lock_keeps_the_change_before_it(books):
    await books.do(set_plan, books.owner, None, {SIMULATED: 500}, DECEMBER)
    plan = await books.do(set_plan, books.owner, None, {Allowance.JUDGED: 7}, DECEMBER - timedelta(seconds=1))
    assert plan.limits == {SIMULATED: 500, Allowance.JUDGED: 7}
