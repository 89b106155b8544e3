"""A value that is worked out once for all who watch it in a process."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import Any, TypeVar

from .changes import Changes

FASTEST_SECONDS = 0.25
SLOWEST_SECONDS = 1

T = TypeVar("T")


@dataclass
class _Feed:
    watchers: set[asyncio.Event] = field(default_factory=set)
    latest: tuple[Any] | Exception | None = None
    task: asyncio.Task[None] | None = None


class Feeds:
    def __init__(self, changes: Changes) -> None:
        self._changes = changes
        self._feeds: dict[str, _Feed] = {}

    async def watch(
        self, topic: str, read: Callable[[], Awaitable[T]], *, at_least_every: float
    ) -> AsyncGenerator[T]:
        """The value, then whenever it differs, and again after so long. A slow watcher skips to the latest."""
        feed, changed = self._feeds.setdefault(topic, _Feed()), asyncio.Event()
        feed.watchers.add(changed)
        feed.task = feed.task or asyncio.create_task(self._run(topic, feed, read))
        try:
            while True:
                changed.clear()
                if isinstance(feed.latest, Exception):
                    raise feed.latest
                if feed.latest:
                    yield feed.latest[0]
                timer = asyncio.get_running_loop().call_later(at_least_every, changed.set)
                await changed.wait()
                timer.cancel()
        finally:
            feed.watchers.discard(changed)
            if not feed.watchers:
                feed.task.cancel()
                self._forget(topic, feed)

    async def _run(self, topic: str, feed: _Feed, read: Callable[[], Awaitable[Any]]) -> None:
        def publish(latest: tuple[Any] | Exception) -> None:
            feed.latest = latest
            for changed in feed.watchers:
                changed.set()

        try:
            async with aclosing(self._changes.watch(topic, at_least_every=SLOWEST_SECONDS)) as wakings:
                async for _ in wakings:
                    if (latest := (await read(),)) != feed.latest:
                        publish(latest)
                    await asyncio.sleep(FASTEST_SECONDS)
        except Exception as error:
            self._forget(topic, feed)
            publish(error)

    def _forget(self, topic: str, feed: _Feed) -> None:
        if self._feeds.get(topic) is feed:
            del self._feeds[topic]
