"""The data folder: its lock, its secrets and the operator's credentials."""

import fcntl
import json
import os
import secrets
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from ..duetmachines import Failure
from .processes import STOP_SECONDS

SHARED_SETTINGS = "gateway.json"
SECRET_KEY = "secret.key"
# It is there only while a rotation is unfinished.
PREVIOUS_KEY = "secret.previous"


@dataclass(frozen=True)
class DataFolder:
    path: Path
    lock: int
    """Children inherit this descriptor, so the folder stays locked until the last of them has gone."""

    def log(self, name: str) -> Path:
        return self.subfolder("logs") / f"{name}.log"

    def subfolder(self, name: str) -> Path:
        (self.path / name).mkdir(mode=0o700, exist_ok=True)
        return self.path / name

    def secret(self, name: str) -> str:
        if not (self.path / name).exists():
            self.write_private(name, secrets.token_hex(32))
        return (self.path / name).read_text().strip()

    def store_credentials(self, url: str, api_key: str) -> None:
        self.write_private("credentials.json", json.dumps({"url": url, "api_key": api_key}))

    def share_settings(self, settings: Mapping[str, str]) -> None:
        self.write_private(SHARED_SETTINGS, json.dumps(settings))

    def write_private(self, name: str, text: str) -> None:
        """Whole or not at all, and never readable by others, not even for a moment."""
        with tempfile.NamedTemporaryFile("w", dir=self.path, prefix=f".{name}.", delete=False) as draft:
            draft.write(text + "\n")
            draft.flush()
            os.fsync(draft.fileno())
        Path(draft.name).replace(self.path / name)


def shared_settings(path: Path) -> dict[str, str]:
    """What `up` left for a role beside it: its address, the allowed hosts, and whatever `up` supplied itself."""
    try:
        return dict(json.loads((path / SHARED_SETTINGS).read_text()))
    except FileNotFoundError:
        return {}


def is_held(path: Path) -> bool:
    try:
        with (path / "up.lock").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False


@contextmanager
def hold_folder(path: Path) -> Iterator[DataFolder]:
    path = path.expanduser().absolute()
    try:
        path.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = (path / "up.lock").open("a+")
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        message = f"{path} cannot be the data folder: {cause}."
        raise Failure("NOT_STARTED", message, "Choose another with --data-dir.") from None
    with lock:
        _take(lock, path)
        lock.truncate(0)
        print(os.getpid(), file=lock, flush=True)
        yield DataFolder(path, lock.fileno())


def _take(lock: IO[str], path: Path) -> None:
    deadline = time.monotonic() + STOP_SECONDS
    while True:
        try:
            return fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            lock.seek(0)
            holder = lock.read().strip()
        # If the holder was killed, its children are on their way out and are worth a short wait.
        if _is_running(holder) or time.monotonic() > deadline:
            raise Failure(
                "NOT_STARTED",
                f"Duet is already running on {path}, as process {holder}.",
                "Use that one or stop it, or start another with its own --data-dir and --port.",
            )
        time.sleep(0.1)


def _is_running(pid: str) -> bool:
    try:
        os.kill(int(pid), 0)
    except (ProcessLookupError, ValueError):
        return False
    except PermissionError:
        pass
    return True
