"""The queue, and the one thread that empties it. With a single request in flight, updates arrive in order."""

from __future__ import annotations

import atexit
import itertools
import os
import random
import sys
import threading
import time
import weakref
from collections import Counter, OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass
from typing import NamedTuple

from ._problems import Problems
from ._route import Answer, Route

# Every value takes two bytes or more, so a batch of this size cannot reach the route's limit on values.
BATCH_BYTES = 2 * 1024 * 1024
BATCH_UPDATES = 500
MAX_UPDATE_BYTES = 32 * 1024 * 1024 - len("[]")
# What Python needs to hold one update, beside its text.
OVERHEAD_BYTES = 1024
FIRST_PAUSE, LONGEST_PAUSE = 0.25, 15


@dataclass(frozen=True)
class Stats:
    """What has become of this process's updates. Each is counted in exactly one field."""

    waiting: int = 0
    stored: int = 0
    superseded: int = 0
    """Overwritten in the queue by a later update, so nothing was lost."""
    rejected: int = 0
    """Duet found fault with them."""
    dropped: int = 0
    """Given up without word that Duet has them."""


class Update(NamedTuple):
    number: int
    conversation_id: object
    text: str

    @property
    def size(self) -> int:
        return len(self.text) + OVERHEAD_BYTES


class Limits(NamedTuple):
    batch_delay: float
    max_queue_bytes: float
    retry_for: float
    flush_timeout: float


class Sender:
    def __init__(self, route: Route | None, limits: Limits, problems: Problems) -> None:
        self._route, self.limits, self._problems = route, limits, problems
        self._accepting = route is not None
        self._start_empty()
        _senders.add(self)
        if route:
            # Python 3.12 starts no thread once it is exiting, which may be when the first update comes.
            with problems.contained("Duet's thread could not start yet (%s)."):
                self._ensure_thread()

    def _start_empty(self) -> None:
        # Its lock is reentrant, as it must be: a signal handler or a collected stream can send at any moment.
        self._changed = threading.Condition()
        self._queue: OrderedDict[Hashable, Update] = OrderedDict()
        self._in_flight: dict[int, Update] = {}
        self._counts: Counter[str] = Counter()
        self._bytes = self._last_number = self._wanted_number = self._flushes = self._lost_at_last_flush = 0
        self._abandoned = False
        self._thread: threading.Thread | None = None

    def after_fork(self) -> None:
        """The parent still sends what was queued, and its thread may have held the lock."""
        self._start_empty()
        if self._route:
            self._route.forget_connections()

    @property
    def stats(self) -> Stats:
        with self._changed:
            return Stats(waiting=len(self._queue) + len(self._in_flight), **self._counts)

    def put(self, conversation_id: object, text: str, shape: Hashable = None) -> None:
        """An update replaces a queued one of the same shape. One without a shape replaces nothing."""
        with self._changed:
            self._last_number += 1
            if self._last_number == 1:
                _cover_multiprocessing()
            key = self._last_number if shape is None else shape
            old = self._queue.get(key)
            # It keeps the old number, so that a flush which waits for the old update waits for this one.
            update = Update(old.number if old else self._last_number, conversation_id, text)
            growth = update.size - (old.size if old else 0)
            if not self._accepting:
                problem = "Dropped an update, because the Duet client is closed or misconfigured."
            elif len(text) > MAX_UPDATE_BYTES:
                problem = "Dropped an update, because it is larger than Duet's limit of 32 MiB."
            elif self._bytes + growth > self.limits.max_queue_bytes:
                problem = "Dropped an update, because the queue for Duet is full. See `max_queue_bytes`."
            else:
                self._ensure_thread()
                was_empty, was_due = not self._queue, self._is_due()
                self._queue[key] = update
                self._queue.move_to_end(key)
                self._bytes += growth
                self._counts["superseded"] += bool(old)
                if was_empty or (self._is_due() and not was_due):
                    self._changed.notify_all()
                return
        self.drop(problem)

    def drop(self, problem: str, *details: object) -> None:
        with self._changed:
            self._counts["dropped"] += 1
            dropped = self._counts["dropped"]
        self._problems.report(problem + " Dropped so far: %d.", *details, dropped)

    def flush(self, timeout: float) -> bool:
        with self._changed:
            wanted = self._wanted_number = self._last_number
            self._flushes += 1
            self._changed.notify_all()
            seconds = min(timeout, threading.TIMEOUT_MAX)
            in_time = self._changed.wait_for(lambda: self._is_settled(wanted), seconds)
            lost = self._counts["dropped"] + self._counts["rejected"]
            lost_before, self._lost_at_last_flush = self._lost_at_last_flush, lost
            return in_time and lost == lost_before

    def retire(self) -> None:
        """Take no more, and let the thread end when it has sent the rest."""
        with self._changed:
            self._accepting = False
            self._changed.notify_all()

    def close(self, timeout: float) -> bool:
        self.retire()
        stored = self.flush(timeout)
        with self._changed:
            left = self.stats.waiting
            self._counts["dropped"] += left
            self._queue.clear()
            self._in_flight.clear()
            self._abandoned = True
            self._changed.notify_all()
        if left:
            self._problems.report("Closed before Duet had confirmed every update. Dropped: %d.", left)
        return stored

    def _is_settled(self, number: int) -> bool:
        # Copied first, since a collected stream could add to the queue in the middle of the loop.
        waiting = [*self._in_flight.values(), *self._queue.values()]
        return all(update.number > number for update in waiting)

    def _is_due(self) -> bool:
        is_full = len(self._queue) >= BATCH_UPDATES or self._bytes >= min(
            BATCH_BYTES, self.limits.max_queue_bytes / 2
        )
        return is_full or not self._accepting

    def _ensure_thread(self) -> None:
        if self._thread is None:
            thread = threading.Thread(target=self._run, args=[self._route], name="duet-sdk", daemon=True)
            thread.start()
            self._thread = thread

    def _run(self, route: Route) -> None:
        while batch := self._next_batch():
            with self._problems.contained("Sending to Duet failed unexpectedly (%s)."):
                self._deliver(route, batch)
            # Only an unexpected failure leaves any of them unsettled.
            self._settle(batch, "dropped")
        route.close()

    def _next_batch(self) -> list[Update]:
        with self._changed:
            self._changed.wait_for(lambda: self._queue or not self._accepting)
            self._changed.wait_for(
                lambda: self._is_due() or not self._is_settled(self._wanted_number), self.limits.batch_delay
            )
            size = 0
            while self._queue and len(self._in_flight) < BATCH_UPDATES:
                key = next(iter(self._queue))
                size += len(self._queue[key].text)
                if self._in_flight and size > BATCH_BYTES:
                    break
                update = self._queue.pop(key)
                self._in_flight[update.number] = update
            return list(self._in_flight.values())

    def _deliver(self, route: Route, batch: list[Update]) -> None:
        answer = self._post(route, batch)
        if answer.blames_body and len(batch) > 1:
            # One update nested too deeply, or a proxy's smaller limit, must not cost the others.
            self._deliver(route, batch[: len(batch) // 2])
            self._deliver(route, batch[len(batch) // 2 :])
        elif answer.problem and not self._abandoned:
            self._problems.report(
                "Dropped a batch of %d that Duet did not take: %s", len(batch), answer.problem
            )
            self._settle(batch, "rejected" if answer.blames_body else "dropped")
            self._pause(0, answer.retry_after, self._flushes)
        else:
            for index, cause in answer.rejected:
                whose = "a conversation" if index is None else f"{str(batch[index].conversation_id)[:60]!r}"
                self._problems.report("Duet rejected an update of %s: %s", whose, cause)
            # Only the counts are kept, so it does not matter which updates stand for the rejected ones.
            self._settle(batch[: len(answer.rejected)], "rejected")
            self._settle(batch, "stored")

    def _post(self, route: Route, batch: list[Update]) -> Answer:
        deadline = time.monotonic() + self.limits.retry_for
        for attempt in itertools.count():
            if self._abandoned:
                break
            flushes = self._flushes
            answer = route.post([update.text for update in batch])
            left = deadline - time.monotonic()
            if not answer.may_pass or answer.retry_after >= left:
                return answer
            self._problems.report("Duet is not taking updates, and will be tried again: %s", answer.problem)
            pause = min(FIRST_PAUSE * 2 ** min(attempt, 10), LONGEST_PAUSE) * random.uniform(0.5, 1)
            self._pause(min(pause, left), answer.retry_after, flushes)
        return Answer("the client was closed")

    def _pause(self, seconds: float, retry_after: float, flushes: int) -> None:
        """A flush cuts our own pause short, since it may be the last chance. It never shortens Duet's."""
        with self._changed:
            self._changed.wait_for(lambda: self._abandoned, retry_after)
            self._changed.wait_for(lambda: self._abandoned or self._flushes != flushes, seconds - retry_after)

    def _settle(self, batch: list[Update], fate: str) -> None:
        with self._changed:
            for update in batch:
                if self._in_flight.pop(update.number, None):
                    self._bytes -= update.size
                    self._counts[fate] += 1
            self._changed.notify_all()


_senders: weakref.WeakSet[Sender] = weakref.WeakSet()


def _close_all() -> None:
    """They drain side by side, so that several clients delay the exit no longer than one."""
    began, senders = time.monotonic(), list(_senders)
    for sender in senders:
        sender.retire()
        sender.flush(0)
    for sender in senders:
        sender.close(began + sender.limits.flush_timeout - time.monotonic())


def _cover_multiprocessing() -> None:
    """Its children leave by `os._exit`, which skips `atexit`, and forget any finalizer set before they start."""
    if (util := sys.modules.get("multiprocessing.util")) and sys.modules["multiprocessing"].parent_process():
        util.Finalize(None, _close_all, exitpriority=0)


def _after_fork() -> None:
    for sender in _senders:
        sender.after_fork()


atexit.register(_close_all)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
