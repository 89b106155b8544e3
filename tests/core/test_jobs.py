from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import delete

from duet_machines.core.kit import outbox
from duet_machines.core.kit.refusals import invalid
from duet_machines.jobs.listeners import LISTENERS, Listener
from duet_machines.jobs.performing import MAX_ATTEMPTS, perform

LEASE = timedelta(seconds=15)


class Asked(outbox.Event, frozen=True):
    number: int


class Outbox:
    def __init__(self, runtime):
        self.runtime, self.now = runtime, datetime(2026, 11, 1, tzinfo=UTC)
        self.ran, self.given_up, self.error = [], [], None
        runtime.clock = lambda: self.now

    async def run(self, _, event):
        self.ran.append(event.number)
        if self.error:
            raise self.error

    async def give_up(self, _, event, cause):
        self.given_up.append(cause)

    async def emit(self, number, *, then=None):
        async with self.runtime.database.transaction() as session:
            await outbox.emit(
                session, Asked(number), key=str(number), queue=outbox.Queue.BULK, run_at=self.now
            )
            if then:
                raise then

    async def due(self, after=timedelta(0)):
        self.now += after
        async with self.runtime.database.transaction() as session:
            return [job_id for job_id, _ in await outbox.lease_due(session, LEASE, self.now)]


@pytest.fixture
async def jobs(runtime, monkeypatch):
    async with runtime.database.transaction() as session:
        await session.execute(delete(outbox.Job))
    made = Outbox(runtime)
    monkeypatch.setitem(LISTENERS, "Asked", Listener(Asked, made.run, made.give_up))
    return made


async def test_work_exists_only_if_its_transaction_committed_and_only_once(jobs):
    with pytest.raises(KeyError):
        await jobs.emit(1, then=KeyError())
    await jobs.emit(2)
    await jobs.emit(2)
    (job_id,) = await jobs.due()
    for _ in range(2):
        await perform(jobs.runtime, job_id)
    assert (jobs.ran, await jobs.due(after=LEASE)) == ([2], [])


async def test_a_lost_message_is_sent_again_when_its_lease_runs_out(jobs):
    await jobs.emit(1)
    sent = await jobs.due()
    assert (await jobs.due(after=LEASE / 2), await jobs.due(after=LEASE / 2)) == ([], sent)


async def test_a_job_that_keeps_failing_is_given_up_so_that_nobody_waits_for_ever(jobs):
    jobs.error = RuntimeError("a bug")
    await jobs.emit(1)
    while due := await jobs.due(after=timedelta(hours=1)):
        await perform(jobs.runtime, *due)
    assert (len(jobs.ran), len(jobs.given_up)) == (MAX_ATTEMPTS, 1)
    assert "a bug" not in jobs.given_up[0]


async def test_a_refusal_is_not_retried(jobs):
    jobs.error = invalid("It cannot be.", "Change it.")
    await jobs.emit(1)
    await perform(jobs.runtime, *await jobs.due())
    assert (jobs.given_up, await jobs.due(after=LEASE)) == (["It cannot be. Change it."], [])
