"""Every agent's route, held in memory so that a request never waits for PostgreSQL."""

import asyncio
from contextlib import aclosing, suppress
from dataclasses import dataclass
from functools import partial
from time import monotonic

import structlog

from ..core.chat.usage import Usage
from ..core.kit.runtime import Runtime
from ..core.rollouts.records import RequestRecord
from ..core.rollouts.rollouts import ROUTING_TOPIC
from ..core.rollouts.routing import Route, current_routes
from ..core.rollouts.tables import Arm
from ..core.rollouts.tariffs import Terms
from ..core.workflows.secret_key import is_wrong_key
from .upstreams import Upstream

POLL_SECONDS = 0.5
READ_SECONDS = 10
# Wrong keys can cause no more reads than this allows.
PAUSE_SECONDS = 0.05
CATCH_UP_SECONDS = 1

log = structlog.get_logger()


@dataclass(frozen=True, slots=True)
class Served:
    route: Route
    incumbent: Upstream | None
    candidate: Upstream | None


class Routes:
    def __init__(self, runtime: Runtime) -> None:
        self.by_key_digest: dict[str, Served] = {}
        self.read_at: float | None = None
        self._runtime = runtime
        self._by_agent: dict[str, Served] = {}
        self._wanted = asyncio.Event()
        self._next_read = asyncio.Event()
        self._failing: str | None = None
        """What was last logged, while reads fail."""

    async def catch_up(self) -> None:
        """Before a refusal, since its cause may have been mended a moment ago."""
        if not self._failing:
            self._wanted.set()
            with suppress(TimeoutError):
                async with asyncio.timeout(CATCH_UP_SECONDS):
                    await self._next_read.wait()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._listen())
            while True:
                await self._wanted.wait()
                self._wanted.clear()
                read, self._next_read = self._next_read, asyncio.Event()
                await self._read()
                read.set()
                await asyncio.sleep(PAUSE_SECONDS)

    async def _listen(self) -> None:
        async with aclosing(
            self._runtime.changes.watch(ROUTING_TOPIC, at_least_every=POLL_SECONDS)
        ) as wakings:
            async for _ in wakings:
                self._wanted.set()

    async def _read(self) -> None:
        known = {uid: served.route for uid, served in self._by_agent.items()}
        try:
            async with asyncio.timeout(READ_SECONDS), self._runtime.database.snapshot() as session:
                # It then stays out of a load balancer, where it would take requests that it cannot serve.
                if self.read_at is None and await is_wrong_key(session, self._runtime.sealer):
                    self._fail("the database was sealed with another secret key. The gateway serves nothing")
                    return
                routes = await current_routes(session, self._runtime.sealer, known, self._runtime.clock())
        except Exception as error:
            self._fail("routes cannot be read. The gateway goes on with those it has", error=error)
            return
        self._failing, self.read_at = None, monotonic()
        if len(routes) != len(known) or any(route is not known.get(uid) for uid, route in routes.items()):
            self._by_agent = {
                uid: self._by_agent[uid] if route is known.get(uid) else self._served(route)
                for uid, route in routes.items()
            }
            self.by_key_digest = {
                digest: served for served in self._by_agent.values() for digest in served.route.key_digests
            }

    def _fail(self, event: str, **details: object) -> None:
        if event != self._failing:
            log.error(event, **details)
        self._failing = event

    def _served(self, route: Route) -> Served:
        upstreams = {
            arm: Upstream(
                target, self._runtime.outbound, partial(self._meter, target.terms) if target.terms else None
            )
            for arm, target in route.targets.items()
        }
        return Served(route, upstreams.get(Arm.INCUMBENT), upstreams.get(Arm.CANDIDATE))

    def _meter(self, terms: Terms, record: RequestRecord, usage: Usage) -> None:
        """On the terms of this moment. If the model may no longer serve, on those that the call began under."""
        served = self._by_agent.get(record.agent_uid)
        target = served.route.targets.get(Arm.CANDIDATE) if served else None
        if target and target.terms and target.terms.models == terms.models:
            terms = target.terms
        record.answered_at = self._runtime.clock()
        record.tariff = terms.tariff(usage.input, record.answered_at)
