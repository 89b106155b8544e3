"""Child processes that are started again when they die, and that never outlive their parent."""

import ctypes
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any, NoReturn

from ..duetmachines import Failure

START_SECONDS = 120
STOP_SECONDS = 20
# A child that dies this often, each time soon after starting, will not be cured by another try.
QUICK_DEATHS = 5
QUICK_SECONDS = 30
MOST_LOG_BYTES = 32 * 1024 * 1024
PR_SET_PDEATHSIG = 1


class Child:
    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        log: Path | None,
        *,
        stop_signal: signal.Signals = signal.SIGTERM,
        stop_seconds: float = STOP_SECONDS,
        **options: Any,
    ) -> None:
        """Without a `log` it writes to our standard error. `options` are `subprocess.Popen`'s."""
        self.name, self._stop_seconds = name, stop_seconds
        self._command, self._log, self._stop_signal, self._options = command, log, stop_signal, options
        self._quick_deaths = 0
        self._start()

    @property
    def pid(self) -> int:
        return self._process.pid

    def _start(self) -> None:
        with self._log.open("ab") if self._log else nullcontext(sys.stderr.buffer) as log:
            self._log_start = log.tell() if self._log else 0
            # A session of its own keeps Ctrl-C from it, so that the parent can stop its children in order.
            self._process = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                preexec_fn=_signal_when_orphaned(self._stop_signal),
                **self._options,
            )
        self._started_at = time.monotonic()

    def wait_until(self, ready: Callable[[], bool]) -> None:
        while not ready():
            if self._process.poll() is not None or time.monotonic() > self._started_at + START_SECONDS:
                raise self._failure("did not start")
            time.sleep(0.05)

    def revive(self) -> None:
        """Start it again if it has died, after a pause that grows while it keeps dying."""
        if self._process.poll() is None:
            return
        quick = time.monotonic() - self._started_at < QUICK_SECONDS
        self._quick_deaths = self._quick_deaths + 1 if quick else 1
        if self._quick_deaths > QUICK_DEATHS:
            raise self._failure("keeps stopping")
        print(f"{self.name} stopped (status {self._process.returncode}). Starting it again.", file=sys.stderr)
        time.sleep(self._quick_deaths - 1)
        self._start()

    def rotate_log(self) -> None:
        """Copied and emptied in place, since the child holds it open."""
        with suppress(OSError):
            if self._log and self._log.stat().st_size > MOST_LOG_BYTES:
                shutil.copyfile(self._log, self._log.with_suffix(".log.1"))
                os.truncate(self._log, 0)
                self._log_start = 0

    def ask_to_stop(self) -> None:
        self._process.send_signal(self._stop_signal)

    def wait_until_stopped(self) -> None:
        try:
            self._process.wait(self._stop_seconds)
        except subprocess.TimeoutExpired:
            with suppress(ProcessLookupError):
                os.killpg(self.pid, signal.SIGKILL)
            self._process.wait()

    def _failure(self, what: str) -> Failure:
        if self._log is None:
            return Failure("NOT_STARTED", f"{self.name} {what}.", "What it logged is above.")
        last_lines = self._log.read_bytes()[self._log_start :].decode(errors="replace").splitlines()[-5:]
        said = "".join(f"\n  {line[:400]}" for line in last_lines)
        return Failure("NOT_STARTED", f"{self.name} {what}.{said}", f"Its log is {self._log}.")


def supervise(children: Sequence[Child]) -> NoReturn:
    while True:
        for child in children:
            child.revive()
            child.rotate_log()
        time.sleep(0.2)


def stop(children: Sequence[Child]) -> None:
    for child in children:
        child.ask_to_stop()
    for child in children:
        child.wait_until_stopped()


def _signal_when_orphaned(number: signal.Signals) -> Callable[[], None] | None:
    """Even `kill -9` of the parent then stops the child. Only Linux offers this."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(PR_SET_PDEATHSIG, int(number))
