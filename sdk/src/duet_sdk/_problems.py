"""Problems are logged, since none of them is worth an exception in the caller's agent."""

from __future__ import annotations

import logging
import time
from collections.abc import Iterator
from contextlib import contextmanager

QUIET_SECONDS = 60

log = logging.getLogger("duet_sdk")


class Problems:
    def __init__(self) -> None:
        self._quiet_until: dict[str, float] = {}

    def report(self, message: str, *details: object) -> None:
        """An outage repeats one problem for every update, so each kind is a warning only once a minute."""
        now = time.monotonic()
        is_news = now >= self._quiet_until.get(message, now)
        if is_news:
            self._quiet_until[message] = now + QUIET_SECONDS
        log.log(logging.WARNING if is_news else logging.DEBUG, message, *details)

    @contextmanager
    def contained(self, message: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            # An exception's own words can quote a key or a customer.
            self.report(message, type(error).__name__)
