"""The candidate's calls that are still open. Gateways leave their ages in Redis, since they have no record yet."""

from collections.abc import Mapping
from typing import Any

import msgspec
from redis.asyncio import Redis

REPORT_SECONDS = 0.5
STANDS_SECONDS = 2


class Report(msgspec.Struct, array_like=True):
    at: float
    """By Redis's clock, which all machines share."""
    window: int
    ages_ms: list[float]


def _key(agent_uid: str) -> str:
    return f"duet:gateway:open:{agent_uid}"


async def report_open_calls(redis: Redis, worker: str, ages: Mapping[str, tuple[int, list[float]]]) -> None:
    """For each agent, a window and the ages of its calls."""
    seconds, microseconds = await redis.time()
    writing: Any = redis.pipeline(transaction=False)
    for agent_uid, (window, ages_ms) in ages.items():
        report = msgspec.msgpack.encode(Report(seconds + microseconds / 1e6, window, ages_ms))
        writing.hset(_key(agent_uid), worker, report).expire(_key(agent_uid), STANDS_SECONDS)
    await writing.execute()


async def open_call_ages(redis: Redis, agent_uid: str, window: int) -> list[float]:
    asking: Any = redis.pipeline(transaction=False)
    stored, (seconds, microseconds) = await asking.hvals(_key(agent_uid)).time().execute()
    reports = (msgspec.msgpack.decode(each, type=Report) for each in stored)
    since = seconds + microseconds / 1e6 - STANDS_SECONDS
    return [age for each in reports if each.window == window and each.at > since for age in each.ages_ms]
