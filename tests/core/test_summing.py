"""Tallies against a plain count, under any history of changes, and the guard's looks."""

from collections import defaultdict
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from duet_machines.core.agents.agents import create_agent
from duet_machines.core.agents.tables import AgentKind
from duet_machines.core.chat.usage import Usage
from duet_machines.core.conversations.intake import take_in
from duet_machines.core.conversations.tables import Conversation
from duet_machines.core.conversations.values import ModelCall, Record, Snapshot
from duet_machines.core.kit.money import rounded
from duet_machines.core.switches.following import catch_up
from duet_machines.core.switches.looks import FALSE_ALERTS, RATES, Looks, last_look, threshold
from duet_machines.core.switches.periods import read_period
from duet_machines.core.workflows.deletion import delete_conversation

START = datetime(2026, 10, 30, tzinfo=UTC)


@pytest.mark.parametrize("seed", range(3))
async def test_any_period_adds_up_after_any_changes(direct, seed):
    chance, known = Random(seed), {}
    agent = await direct.call(create_agent, "Desk", AgentKind.EXTERNAL, direct.now)

    def moment():
        return START + timedelta(
            minutes=chance.choice([1, 60, 1440]) * chance.randint(0, 5) + 1440 * chance.randint(0, 2)
        )

    for _ in range(6):
        for name in chance.sample(range(60), 25):
            calls = [
                ModelCall(chance.choice("ab"), Usage(chance.randint(1, 50), chance.randint(0, 2)))
                for _ in "12"
            ]
            outcomes = {"won": chance.choice([True, False, "1.5"])}
            known[str(name)] = Record(
                str(name), moment(), calls=calls, snapshots=[Snapshot("a")], outcomes=outcomes
            )
        await take_in(direct.runtime, agent, "test", list(known.values()), direct.now)
        gone = chance.choice(await direct.rows(Conversation))
        await direct.call(delete_conversation, gone.uid, direct.now)
        del known[gone.id]
        assert await catch_up(direct.runtime, [agent.uid])

        for _ in range(10):
            since, cut, until = sorted(moment() for _ in range(3))
            async with direct.runtime.database.transaction() as session:
                period = await read_period(session, agent.uid, since, until, [cut])
            within = [each for each in known.values() if since <= each.started_at < until]
            expected, found = defaultdict(int), defaultdict(int)
            for call in (call for each in within for call in each.calls):
                expected[call.model] += call.usage.input + call.usage.output
            for group in period.groups:
                for column, tokens in zip(group.shape.columns, group.sums.tokens, strict=True):
                    found[column.model] += tokens
            assert (period.conversations, found) == (len(within), expected)
            assert period.before(cut).conversations == sum(each.started_at < cut for each in within)
            assert period.outcome("won").happened == sum(each.outcomes["won"] is not False for each in within)


@given(st.integers(1, 90), st.lists(st.tuples(st.integers(0, 3), st.integers(0, 10**7)), max_size=300))
def test_the_guard_never_takes_more_looks_than_its_error_pays_for(days, steps):
    looks, day, taken = Looks(), 0, 0
    for passed, size in steps:
        if (day := day + passed) <= last_look(days) and (due := looks.next(day, size)):
            looks, taken = due, taken + 1
    assert taken * RATES * threshold(days) <= FALSE_ALERTS + 1e-12


@pytest.mark.parametrize(
    ("dollars", "cents"), [("2.205", "2.21"), ("-2.205", "-2.21"), ("2.2049999", "2.20"), ("-0.004", "0.00")]
)
def test_a_half_cent_rounds_away_from_zero(dollars, cents):
    assert str(rounded(Fraction(Decimal(dollars)))) == cents
