"""The ledger and the meter balance, whatever runs at once around the end of a month."""

import asyncio
from collections import Counter
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given
from hypothesis import settings as hypothesis_settings
from hypothesis import strategies as st
from sqlalchemy import func, select

from duet_machines.core.billing.closing import close_months
from duet_machines.core.billing.meter import meter
from duet_machines.core.billing.months import billing_month
from duet_machines.core.billing.tables import MeteredAnswer, MeterLine
from duet_machines.core.chat.usage import Usage
from duet_machines.core.kit.database import new_uid
from duet_machines.core.kit.refusals import Refusal
from duet_machines.core.kit.runtime import Runtime
from duet_machines.core.plans import ledger
from duet_machines.core.plans.plans import STARTER
from duet_machines.core.plans.rates import BilledRates, BillingOrigin
from duet_machines.core.plans.tables import Allowance
from duet_machines.core.rollouts.records import RequestRecord
from duet_machines.core.rollouts.tables import RequestOutcome
from duet_machines.core.rollouts.tariffs import Tariff
from duet_machines.core.workspaces.workspaces import found_workspace

MIDNIGHT = datetime(2026, 12, 1, tzinfo=UTC)
NOVEMBER, DECEMBER = date(2026, 11, 1), date(2026, 12, 1)
PRICE = BilledRates(Decimal("2.5"), Decimal("1.25"), Decimal(10), BillingOrigin.CATALOG, MIDNIGHT)

moments = st.integers(-3, 2).map(lambda steps: MIDNIGHT + steps * timedelta.resolution)
on_real_stores = hypothesis_settings(
    max_examples=20, deadline=None, suppress_health_check=[HealthCheck.function_scoped_fixture]
)


@pytest.fixture
def run(settings):
    """Each example has a workspace of its own."""
    with asyncio.Runner() as runner:
        runtime = Runtime(settings, lambda: MIDNIGHT + timedelta(hours=2))

        async def call(operation, *arguments, **named):
            async with runtime.database.transaction() as session:
                return await operation(session, *arguments, **named)

        async def example(scenario):
            new = await call(found_workspace, "Team", "owner@example.com", MIDNIGHT)
            await scenario(runtime, call, new.owner)

        yield lambda scenario: runner.run(example(scenario))
        runner.run(runtime.aclose())


@on_real_stores
@given(
    st.lists(
        st.tuples(moments, st.integers(1, 70), st.integers(0, 70), st.booleans()), min_size=2, max_size=12
    )
)
def test_the_ledger_balances(run, jobs):
    async def scenario(runtime, call, owner):
        used, held, refused = Counter(), Counter(), []

        async def job(now, most, wanted, ends):
            uid, spent = new_uid("job"), min(wanted, most)
            try:
                await call(
                    ledger.reserve,
                    owner.workspace_uid,
                    Allowance.SIMULATED,
                    most,
                    job_uid=uid,
                    job="It",
                    now=now,
                )
            except Refusal as refusal:
                refused.append(refusal.shortfall)
                return
            await asyncio.gather(
                *(call(ledger.charge, uid, used=part) for part in (spent // 2, spent - spent // 2))
            )
            if ends:
                await asyncio.gather(*(call(ledger.give_back, uid, MIDNIGHT) for _ in range(2)))
            used[now.month] += spent
            held[now.month] += 0 if ends else most - spent

        await asyncio.gather(*(job(*each) for each in jobs))
        for month in (NOVEMBER, DECEMBER):
            found = (await call(ledger.balances, owner.workspace_uid, month, MIDNIGHT))[Allowance.SIMULATED]
            assert (found.used, found.reserved) == (used[month.month], held[month.month])
            assert found.used + found.reserved + found.left == STARTER[Allowance.SIMULATED]
        assert all(each.left < each.needed for each in refused)

    run(scenario)


answers = st.tuples(
    moments, st.sampled_from(["agt_a", "agt_b"]), st.sampled_from(["30", "40"]), st.integers(1, 10**9)
)
deliveries = st.lists(st.lists(st.integers(0, 11), min_size=1, max_size=8) | st.just("close"), max_size=8)


@on_real_stores
@given(st.lists(answers, min_size=12, max_size=12), deliveries, deliveries)
def test_every_answer_is_on_one_bill_once(run, given_answers, first, second):
    async def scenario(runtime, call, owner):
        records = []
        for at, agent_uid, percentage, tokens in given_answers:
            tariff = Tariff(
                owner.workspace_uid, "Desk", "small", "large", f"pln_{percentage}", Decimal(percentage), PRICE
            )
            record = RequestRecord(
                new_uid("req"), agent_uid, at, RequestOutcome.ANSWERED, usage=Usage(tokens, 0)
            )
            record.tariff, record.answered_at = tariff, at
            records.append(record)

        def step(each):
            if each == "close":
                return close_months(runtime)
            return meter(runtime, [records[number] for number in each], runtime.clock())

        async def months():
            return [await call(billing_month, owner, None, month, MIDNIGHT) for month in (NOVEMBER, DECEMBER)]

        await asyncio.gather(*map(step, first))
        earlier, _ = await months()
        await asyncio.gather(*map(step, [*second, range(12)]))
        november, december = await months()
        if earlier.statement:
            assert november.statement.content == earlier.statement.content

        billed, expected = Counter(), Counter()
        for month in (november, december):
            for line in month.bill.lines if month.bill else ():
                billed[line.late_from or month.bill.month, line.agent_uid, line.percentage] += (
                    line.uncached_input_tokens
                )
        for at, agent_uid, percentage, tokens in given_answers:
            expected[f"{at:%Y-%m}", agent_uid, Decimal(percentage)] += tokens
        assert billed == expected

        async with runtime.database.transaction() as session:
            sums = (func.count(), func.sum(MeteredAnswer.uncached_input_tokens))
            own = (
                select(MeterLine, *sums)
                .join(MeteredAnswer)
                .where(MeterLine.workspace_uid == owner.workspace_uid)
            )
            rows = (await session.execute(own.group_by(MeterLine.id))).all()
        assert [(line.answers, line.uncached_input_tokens) for line, *_ in rows] == [row[1:] for row in rows]

    run(scenario)
