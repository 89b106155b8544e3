"""Playing a run's replays to the end, in a way that survives being killed at any moment.

One loop does all the writing. Each pass stores the replays that finished since the last, charges the ledger
for them and marks the next ones as running, in one transaction under the run's lock. So a replay is counted
exactly when it is stored, and a worker that has been replaced can store nothing.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Awaitable, Callable, Collection, Coroutine, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

from sqlalchemy import select, update

from ..agents.jobs import lock_job
from ..chat.client import ChatClient
from ..kit.changes import announce
from ..kit.database import Session
from ..kit.fan_out import fan_out
from ..kit.outbox import Superseded
from ..kit.runtime import Runtime
from ..plans import ledger
from .definitions import TestDefinition
from .engine import Helpers, Played, replay
from .subjects import Subject
from .tables import Replay, ReplayStatus, Run, RunStatus, Test
from .tests import definition_of
from .transcripts import to_stored

R = TypeVar("R", bound=Run)
_Finished = tuple[str, Played]


@dataclass(frozen=True)
class Cast:
    subjects: Mapping[str, Subject]
    """By the uid of their side."""
    helpers: Helpers
    play: Callable[[ChatClient, TestDefinition, Subject, Helpers], Awaitable[Played]] = replay


@dataclass(frozen=True)
class RunKind(Generic[R]):
    table: type[R]
    cast: Callable[[Session, Runtime, R], Awaitable[Cast]]
    charged: Collection[ReplayStatus]
    """The endings that use the allowance."""
    conclude: Callable[[Session, R, datetime], Awaitable[None]] | None
    """Called when no replay is left, to plan more or end the run. Without it, that is left to `play_run`'s caller."""
    store: Callable[[Session, R, Mapping[str, Played], datetime], Awaitable[None]] | None = None
    """Given replays by uid, in the transaction that stores them, to keep what `Cast.play` added."""


async def play_run(runtime: Runtime, kind: RunKind[R], run_uid: str) -> int | None:
    """The epoch in which it was played, or None if it had already ended."""
    async with runtime.database.transaction() as session:
        run = await lock_job(session, kind.table, run_uid)
        if run is None:
            return None
        cast = await kind.cast(session, runtime, run)
        await _take_over(session, run)
        used = select(Replay.test_uid).where(Replay.run_uid == run.uid)
        tests = {
            test.uid: definition_of(test)
            for test in await session.scalars(select(Test).where(Test.uid.in_(used)))
        }
    await fan_out(_Runner(runtime, kind, run, cast, tests).record_and_claim)
    return run.epoch


async def _take_over(session: Session, run: Run) -> None:
    """Replays that another worker left running are played again, and the lost attempts count."""
    run.epoch += 1
    run.status = RunStatus.RUNNING
    interrupted = await session.scalars(
        update(Replay)
        .where(Replay.run_uid == run.uid, Replay.status == ReplayStatus.RUNNING)
        .values(status=ReplayStatus.PENDING)
        .returning(Replay.uid)
    )
    await ledger.charge(session, run.uid, interrupted=len(interrupted.all()))
    await announce(session, run.uid)


@dataclass(frozen=True)
class _Planned:
    uid: str
    test: TestDefinition
    subject: Subject

    @property
    def provider(self) -> str:
        return self.subject.endpoint.url


class _Runner(Generic[R]):
    def __init__(
        self, runtime: Runtime, kind: RunKind[R], run: R, cast: Cast, tests: dict[str, TestDefinition]
    ) -> None:
        self._runtime = runtime
        self._kind = kind
        self._uid, self._epoch = run.uid, run.epoch
        self._cast = cast
        self._tests = tests
        self._client = ChatClient(runtime)
        self._waiting: defaultdict[str, deque[_Planned]] = defaultdict(deque)
        self._playing: dict[str, _Planned] = {}

    async def record_and_claim(
        self, finished: list[_Finished]
    ) -> list[Coroutine[Any, Any, _Finished]] | None:
        """The replays to start, or None when there will be no more."""
        now = self._runtime.clock()
        async with self._runtime.database.transaction() as session:
            run = await lock_job(session, self._kind.table, self._uid)
            if run is None:
                return None
            if run.epoch != self._epoch:
                raise Superseded
            await self._record(session, run, dict(finished), now)
            while not (self._playing or any(self._waiting.values()) or await self._load_pending(session)):
                if self._kind.conclude is None:
                    return None
                await self._kind.conclude(session, run, now)
                if run.has_ended:
                    return None
            starting = await self._claim(session)
        self._playing |= {planned.uid: planned for planned in starting}
        return [self._play(planned) for planned in starting]

    async def _play(self, planned: _Planned) -> _Finished:
        return planned.uid, await self._cast.play(
            self._client, planned.test, planned.subject, self._cast.helpers
        )

    async def _record(self, session: Session, run: R, finished: dict[str, Played], now: datetime) -> None:
        if not finished:
            return
        for uid in finished:
            del self._playing[uid]
        rows = [
            {
                "uid": uid,
                "status": played.status,
                "reason": played.reason,
                "point": played.point,
                "cost": played.cost,
                "first_reply_ms": played.first_reply_ms,
                "transcript": to_stored(played.transcript),
                "ended_at": now,
            }
            for uid, played in finished.items()
        ]
        await session.execute(update(Replay), rows)
        if self._kind.store:
            await self._kind.store(session, run, finished, now)
        used = sum(played.status in self._kind.charged for played in finished.values())
        await ledger.charge(session, self._uid, used=used)
        await announce(session, self._uid)

    async def _load_pending(self, session: Session) -> bool:
        pending = await session.execute(
            select(Replay.uid, Replay.test_uid, Replay.side_uid)
            .where(Replay.run_uid == self._uid, Replay.status == ReplayStatus.PENDING)
            .order_by(Replay.seq)
        )
        for uid, test_uid, side_uid in pending:
            planned = _Planned(uid, self._tests[test_uid], self._cast.subjects[side_uid])
            self._waiting[planned.provider].append(planned)
        return any(self._waiting.values())

    async def _claim(self, session: Session) -> list[_Planned]:
        """No more than a provider can serve at once, so that an interruption costs as few reruns as it can."""
        busy = Counter(planned.provider for planned in self._playing.values())
        starting = []
        for provider, line in self._waiting.items():
            while line and busy[provider] < line[0].subject.endpoint.concurrency:
                starting.append(line.popleft())
                busy[provider] += 1
        if starting:
            uids = [planned.uid for planned in starting]
            await session.execute(
                update(Replay).where(Replay.uid.in_(uids)).values(status=ReplayStatus.RUNNING)
            )
        return starting
