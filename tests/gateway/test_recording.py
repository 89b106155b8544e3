"""The recorder and the writer by themselves, at bounds that real traffic would take minutes to reach."""

import asyncio
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from sqlalchemy import select

from duet_machines.core.agents.agents import create_agent
from duet_machines.core.agents.tables import AgentKind
from duet_machines.core.catalog.prices import flat_price
from duet_machines.core.chat.usage import Usage
from duet_machines.core.kit.sealing import Sealer
from duet_machines.core.rollouts import backlog
from duet_machines.core.rollouts.records import SHED, Packer, RecordText, RequestRecord, new_request_uid
from duet_machines.core.rollouts.tables import Arm, Request, RequestOutcome
from duet_machines.core.rollouts.upstreams import NewUpstream, UpstreamSettings, set_upstream
from duet_machines.core.workspaces.workspaces import found_workspace
from duet_machines.gateway import recorder
from duet_machines.gateway.metrics import Metrics
from duet_machines.gateway.redis_line import RedisState
from duet_machines.jobs.writer import UNSTORABLE, Writer

NOW = datetime.now(UTC)
TEXT = RecordText(b'{"messages":[{"role":"user","content":"Hi"}]}', b'{"role":"assistant","content":"Hello"}')


@pytest.fixture
async def new_record(runtime):
    await runtime.redis.flushdb()
    async with runtime.database.transaction() as session:
        owner = (await found_workspace(session, "Team", "owner@example.com", NOW)).owner
        agent = await create_agent(session, owner, "Desk", AgentKind.EXTERNAL, NOW)
        wanted = NewUpstream(
            "https://models.example", "m", UpstreamSettings(flat_price(Decimal(1), None, Decimal(1)))
        )
        upstream = await set_upstream(session, owner, runtime, agent.uid, Arm.INCUMBENT, wanted, NOW)

    def new(**fields):
        uid = new_request_uid()
        usual = {
            "conversation_id": uid,
            "arm": Arm.INCUMBENT,
            "upstream_uid": upstream.uid,
            "usage": Usage(9, 1),
        }
        return RequestRecord(uid, agent.uid, NOW, RequestOutcome.ANSWERED, **usual | fields)

    new.agent_uid = agent.uid
    return new


async def written(runtime, agent_uid, writers=1):
    """The agent's rows, once new writers have emptied the backlog."""
    writing = [asyncio.create_task(Writer(runtime, f"writer {number}").run()) for number in range(writers)]
    async with asyncio.timeout(60):
        await asyncio.sleep(0.2)
        while await runtime.redis.xlen(backlog.STREAM):  # noqa: ASYNC110 (it is in Redis)
            await asyncio.sleep(0.05)
    for task in writing:
        task.cancel()
    await asyncio.wait(writing)
    async with runtime.database.transaction() as session:
        return (
            await session.scalars(select(Request).filter_by(agent_uid=agent_uid).order_by(Request.uid))
        ).all()


async def add_entry(runtime, records, texts, sealer=None):
    packer = Packer(sealer or runtime.sealer)
    await runtime.redis.xadd(backlog.STREAM, {"figures": packer.pack(records), "text": packer.pack(texts)})


async def test_a_full_buffer_sheds_text_first_and_reports_what_it_dropped(runtime, new_record, monkeypatch):
    monkeypatch.setattr(recorder, "MOST_RECORDS", 5)
    monkeypatch.setattr(recorder, "MOST_TEXT_BYTES", 2 * len(TEXT))
    redis = RedisState()
    buffer = recorder.Recorder(runtime, redis, Metrics())
    running = asyncio.create_task(buffer.run())
    redis.mark(False)
    for _ in range(8):
        await buffer.record(new_record(), TEXT)
    assert not await runtime.redis.exists(backlog.STREAM)
    redis.mark(True)
    await buffer.flush(30)
    running.cancel()
    await asyncio.wait([running])
    rows = [
        (row.outcome, row.count, row.cost, row.not_logged)
        for row in await written(runtime, new_record.agent_uid)
    ]
    kept = ("answered", 1, Decimal("0.00001"))
    assert rows == [(*kept, None)] * 2 + [(*kept, SHED)] * 3 + [("lost", 3, None, None)]


async def test_one_bad_record_never_loses_its_batch(runtime, new_record):
    records = [new_record() for _ in range(9)]
    records[2].status = 2**40
    await add_entry(runtime, records, [TEXT] * 6 + [RecordText(b"{}", b"")] + [TEXT] * 2)
    rows = await written(runtime, new_record.agent_uid)
    assert [row.uid for row in rows] == sorted(record.uid for record in records if record is not records[2])
    assert {row.uid: row.not_logged for row in rows if row.not_logged} == {records[6].uid: UNSTORABLE}
    assert await runtime.redis.xlen(backlog.ASIDE) == 1


async def test_what_was_set_aside_is_stored_by_a_writer_that_can(runtime, new_record):
    right, runtime.sealer = runtime.sealer, Sealer("another" * 8)
    await add_entry(runtime, [new_record()], [TEXT], right)
    assert await written(runtime, new_record.agent_uid) == []
    runtime.sealer = right
    assert len(await written(runtime, new_record.agent_uid)) == 1
    assert await runtime.redis.xlen(backlog.ASIDE) == 0


async def test_writers_that_get_the_same_records_store_them_once(runtime, new_record):
    records = [new_record() for _ in range(1_200)]
    for record in records * 2:
        await add_entry(runtime, [record], [TEXT])
    assert len(await written(runtime, new_record.agent_uid, writers=3)) == len(records)
    assert await runtime.redis.xlen(backlog.ASIDE) == 0
