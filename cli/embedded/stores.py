"""PostgreSQL and Valkey, kept in the data folder and reachable only through private sockets."""

import os
import pwd
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..duetmachines import Failure
from .folder import DataFolder
from .processes import Child, stop
from .programs import fetch

# A data folder opens only under the major version of PostgreSQL that wrote it.
PROGRAMS = ("postgresql==18.6", "valkey-server==9.1.0")
USER = "duet"
WORKING_DIRECTORY = Path("/proc/self/cwd")


@dataclass(frozen=True)
class Store:
    url: str = field(repr=False)
    url_from_folder: str = field(repr=False)
    """For a process that was started in the data folder. Unlike `url`, it stays the same when `up` starts again."""
    child: Child


@contextmanager
def run_postgres(folder: DataFolder) -> Iterator[Store]:
    programs = fetch(PROGRAMS)
    password = folder.secret("postgres.password")
    data = folder.path / "postgres"
    account = _account(data)
    if not data.exists():
        _create_cluster(programs, data, password, account)

    with _socket_folder(account) as sockets, _link(folder, "postgres.sockets", sockets) as link:
        # The folder's lock shows that no server has this cluster, whoever has its old process id by now.
        (data / "postmaster.pid").unlink(missing_ok=True)
        settings = [
            "listen_addresses=",
            f"unix_socket_directories={sockets}",
            "port=5432",
            "jit=off",
            "max_connections=200",
            # An error's detail would quote the row.
            "log_error_verbosity=terse",
            "default_toast_compression=lz4",
            "max_wal_size=4GB",
        ]
        child = Child(
            "PostgreSQL",
            [programs / "postgres", "-D", _as_seen_by(account, data), *(f"--{each}" for each in settings)],
            folder.log("postgres"),
            # SIGTERM would wait for every client to leave.
            stop_signal=signal.SIGINT,
            cwd=data,
            pass_fds=[folder.lock],
            **account,
        )
        try:
            child.wait_until(lambda: _accepts_connections(data))
            url = f"postgresql://{USER}:{password}@/postgres?host={{}}&port=5432"
            yield Store(url.format(sockets), url.format(link), child)
        finally:
            stop([child])


@contextmanager
def run_valkey(folder: DataFolder) -> Iterator[Store]:
    program = fetch(PROGRAMS) / "valkey-server"
    with _socket_folder({}) as sockets, _link(folder, "valkey.sockets", sockets) as link:
        path = sockets / "valkey.sock"
        child = Child(
            "Valkey",
            [
                program,
                "--port",
                "0",
                "--unixsocket",
                path,
                "--appendonly",
                "yes",
                "--save",
                "",
                "--locale-collate",
                "C",
            ],
            folder.log("valkey"),
            cwd=folder.subfolder("valkey"),
            pass_fds=[folder.lock],
        )
        try:
            child.wait_until(lambda: _answers_ping(path))
            yield Store(f"unix://{path}", f"unix://{link / path.name}", child)
        finally:
            stop([child])


def _account(data: Path) -> dict[str, Any]:
    """`Popen`'s options for running PostgreSQL, which refuses to be root."""
    if os.geteuid() != 0:
        return {}
    if data.exists() and data.stat().st_uid != 0:
        user, group = data.stat().st_uid, data.stat().st_gid
    else:
        nobody = pwd.getpwnam("nobody")
        user, group = nobody.pw_uid, nobody.pw_gid
        # A backup that root has restored belongs to root.
        for path in [data, *data.rglob("*")] if data.exists() else ():
            os.chown(path, user, group, follow_symlinks=False)
    return {"user": user, "group": group, "extra_groups": []}


def _as_seen_by(account: dict[str, Any], data: Path) -> Path:
    """A path to `data` for a process that was started in it.

    Another user may have no way through the folders above, and those are not ours to open up. This link leads
    straight to the working directory.
    """
    return WORKING_DIRECTORY if account and sys.platform == "linux" else data


def _hand_over(path: Path, account: dict[str, Any]) -> None:
    if account:
        os.chown(path, account["user"], account["group"])


def _create_cluster(programs: Path, data: Path, password: str, account: dict[str, Any]) -> None:
    """Under another name until it is whole, so that an interrupted first start leaves nothing to trip over."""
    draft = data.with_suffix(".new")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(mode=0o700)
    _hand_over(draft, account)
    with _socket_folder(account) as private:
        password_file = private / "password"
        password_file.write_text(password)
        _hand_over(password_file, account)
        options = [
            f"--username={USER}",
            f"--pwfile={password_file}",
            "--auth=password",
            "--encoding=UTF8",
            "--no-locale",
            # Sorting stays bytewise, and searches ignore case beyond ASCII.
            "--locale-provider=builtin",
            "--builtin-locale=C.UTF-8",
        ]
        command = [str(programs / "initdb"), "-D", str(_as_seen_by(account, draft)), *options]
        try:
            subprocess.run(command, cwd=draft, capture_output=True, text=True, check=True, **account)
        except (OSError, subprocess.CalledProcessError) as error:
            cause = getattr(error, "stderr", None) or str(error)
            raise Failure(
                "NOT_STARTED",
                f"PostgreSQL could not be set up in {data}: {cause.strip()}",
                f"Check that the disk has room, and that any user may run the programs in {programs}.",
            ) from None
    draft.rename(data)


@contextmanager
def _socket_folder(account: dict[str, Any]) -> Iterator[Path]:
    # Not in the data folder or TMPDIR: a socket's whole path must fit in about 100 bytes.
    with tempfile.TemporaryDirectory(prefix="duet-", dir="/tmp") as name:
        _hand_over(Path(name), account)
        yield Path(name)


@contextmanager
def _link(folder: DataFolder, name: str, sockets: Path) -> Iterator[Path]:
    link = folder.path / name
    link.unlink(missing_ok=True)
    link.symlink_to(sockets)
    try:
        yield WORKING_DIRECTORY / name if sys.platform == "linux" else link
    finally:
        link.unlink(missing_ok=True)


def _accepts_connections(data: Path) -> bool:
    """PostgreSQL reports its state on the last line of its pid file, which is also where `pg_ctl` looks."""
    try:
        return (data / "postmaster.pid").read_text().rstrip().endswith("ready")
    except FileNotFoundError:
        return False


def _answers_ping(path: Path) -> bool:
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(1)
            connection.connect(str(path))
            connection.sendall(b"PING\r\n")
            return connection.recv(16).startswith(b"+PONG")
    except OSError:
        return False
