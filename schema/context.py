"""What a resolver has to work with: the caller, the time, transactions and batched loading."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

import strawberry
from strawberry.dataloader import DataLoader
from strawberry.extensions import SchemaExtension

from ..core.alerts.protocols import ChannelType
from ..core.conversations.protocols import Importers
from ..core.kit.database import Session
from ..core.kit.refusals import Refusal, RefusalCode
from ..core.kit.runtime import Runtime
from ..core.training.protocols import Trainer
from ..core.workspaces.callers import Caller

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class Browser:
    address: str
    keep: Callable[[str | None], None]
    """Puts a session's secret in its cookie, or clears that."""


@dataclass
class Transport:
    """What the API hands in under the key `duet`. Over a WebSocket it outlives many operations."""

    runtime: Runtime
    identify: Callable[[], Awaitable[Caller]]
    importers: Importers = field(default_factory=Importers)
    channel_types: Sequence[ChannelType] = ()
    trainers: Sequence[Trainer] = ()
    browser: Browser | None = None


class Context:
    def __init__(self, transport: Transport) -> None:
        self.runtime = transport.runtime
        self.connectors = transport.importers.connectors
        self.channel_types, self.trainers = transport.channel_types, transport.trainers
        self._identify, self._browser = transport.identify, transport.browser
        self._identity: Caller | Exception
        self._loaders: dict[Hashable, DataLoader[str, Any]] = {}

    async def refresh(self) -> None:
        """Forget what was loaded and authenticate again, as a subscription must before each event."""
        self._loaders.clear()
        try:
            self._identity = await self._identify()
        except Exception as error:
            # A fault waits for a resolver too. Raised from here, it would reach the caller unmasked.
            self._identity = error

    @property
    def caller(self) -> Caller:
        """Refuses on use, not on arrival, so that GraphiQL can read the schema before it has a key."""
        if isinstance(self._identity, Exception):
            raise self._identity
        return self._identity

    @property
    def browser(self) -> Browser:
        if self._browser is None:
            raise Refusal(
                RefusalCode.FORBIDDEN,
                "Sessions are changed only by a POST from this server's own pages.",
                "Use the console. If a proxy is in front of it, the operator must set DUET_PUBLIC_URL.",
            )
        return self._browser

    @property
    def now(self) -> datetime:
        return self.runtime.clock()

    def transaction(self) -> AbstractAsyncContextManager[Session]:
        _ = self.caller
        self._loaders.clear()
        return self.runtime.database.transaction()

    async def call(
        self,
        operation: Callable[Concatenate[Session, Caller, P], Awaitable[T]],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Run one core operation in a transaction of its own."""
        async with self.transaction() as session:
            return await operation(session, self.caller, *args, **kwargs)

    async def load(
        self,
        batch: Callable[Concatenate[Session, Caller, Sequence[str], ...], Awaitable[Mapping[str, T]]],
        uid: str,
        *arguments: Hashable,
    ) -> T:
        """Get one uid's value from `batch`, which is called once for all the uids asked for together."""

        async def load_all(uids: list[str]) -> list[T | Refusal]:
            async with self.runtime.database.transaction() as session:
                found = await batch(session, self.caller, uids, *arguments)
            return [found[uid] if uid in found else _vanished() for uid in uids]

        key = (batch, arguments)
        if key not in self._loaders:
            self._loaders[key] = DataLoader(load_all)
        value: T = await self._loaders[key].load(uid)
        return value

    async def load_many(
        self,
        batch: Callable[Concatenate[Session, Caller, Sequence[str], ...], Awaitable[Mapping[str, T]]],
        uids: Sequence[str],
        *arguments: Hashable,
    ) -> dict[str, T]:
        values = await asyncio.gather(*(self.load(batch, uid, *arguments) for uid in uids))
        return dict(zip(uids, values, strict=True))


@dataclass(frozen=True)
class Unscoped(Generic[T]):
    """A batch for uids that were read from the caller's own rows. Two of one function are equal, and share a loader."""

    batch: Callable[[Session, Sequence[str]], Awaitable[Mapping[str, T]]]

    def __call__(self, session: Session, _: Caller, uids: Sequence[str]) -> Awaitable[Mapping[str, T]]:
        return self.batch(session, uids)


def _vanished() -> Refusal:
    """Each batch is a transaction of its own, so what one listed may be deleted before the next reads it."""
    return Refusal(RefusalCode.CONFLICT, "Something was deleted while it was being read.", "Ask again.")


Info = strawberry.Info[Context, None]


class ContextPerOperation(SchemaExtension):
    async def on_operation(self) -> AsyncIterator[None]:
        context = Context(self.execution_context.context["duet"])
        await context.refresh()
        self.execution_context.context = context
        yield
