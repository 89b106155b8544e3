"""Which of Duet's processes are running, on whatever machine. Each leaves word in Redis every few seconds."""

import asyncio
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Any

from redis import RedisError
from redis.asyncio import Redis

from .runtime import Runtime

BEAT_SECONDS = 3
GONE_SECONDS = 10


class Duty(StrEnum):
    """A process's role, with workers told apart by queue."""

    API = "api"
    GATEWAY = "gateway"
    INTERACTIVE_WORKER = "interactive_worker"
    BULK_WORKER = "bulk_worker"
    WRITER = "writer"
    SCHEDULER = "scheduler"

    @property
    def key(self) -> str:
        return f"duet:running:{self}"


@dataclass(frozen=True)
class Running:
    duty: Duty
    name: str
    fingerprint: str
    """Of the secret key that it seals with."""


def process_name() -> str:
    return f"{socket.gethostname()}:{os.getpid()}"


@asynccontextmanager
async def on_duty(runtime: Runtime, *duties: Duty) -> AsyncIterator[None]:
    word = f"{process_name()} {runtime.sealer.fingerprint}"
    beating = asyncio.create_task(_beat(runtime.redis, duties, word))
    try:
        yield
    finally:
        beating.cancel()
        with suppress(RedisError):
            for duty in duties:
                await runtime.redis.zrem(duty.key, word)


async def running(redis: Redis) -> list[Running]:
    now, _ = await redis.time()
    found = []
    for duty in Duty:
        words: Any = await redis.zrangebyscore(duty.key, now - GONE_SECONDS, "+inf")
        found += [Running(duty, *word.decode().split()[:2]) for word in words]
    return found


async def _beat(redis: Redis, duties: tuple[Duty, ...], word: str) -> None:
    while True:
        with suppress(RedisError):
            # Redis's clock, so that machines need not agree.
            now, _ = await redis.time()
            for duty in duties:
                await redis.zadd(duty.key, {word: now})
                await redis.zremrangebyscore(duty.key, "-inf", now - GONE_SECONDS)
        await asyncio.sleep(BEAT_SECONDS)
