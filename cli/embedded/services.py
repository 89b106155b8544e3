"""Our own processes: their settings, the socket that they listen on, and starting one."""

import errno
import os
import socket
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from ...core.kit.settings import Settings
from ..duetmachines import Failure
from .processes import STOP_SECONDS, Child


def given_environment(allow_hosts: Sequence[str]) -> dict[str, str]:
    given = {name: value for name, value in os.environ.items() if value or not name.startswith("DUET_")}
    return given | {"DUET_ALLOW_HOSTS": ",".join([given.get("DUET_ALLOW_HOSTS", ""), *allow_hosts])}


def read_settings(environment: Mapping[str, str]) -> Settings:
    variables = {name: f"DUET_{name.upper()}" for name in Settings.model_fields}
    try:
        return Settings.model_validate({n: environment[v] for n, v in variables.items() if v in environment})
    except ValidationError as error:
        causes = "; ".join(f"{variables[str(each['loc'][0])]}: {each['msg']}" for each in error.errors())
        raise Failure("NOT_STARTED", f"A setting is wrong. {causes}.", "Correct it or unset it.") from None


def listen(host: str, port: int) -> socket.socket:
    """Held by this process, so that requests wait instead of failing while a child is started again."""
    try:
        return socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET, backlog=4096
        )
    except OSError as error:
        causes = {
            errno.EADDRINUSE: "is taken by another program",
            errno.EACCES: "may not be used by this user",
        }
        if error.errno in causes:
            raise Failure(
                "NOT_STARTED", f"Port {port} {causes[error.errno]}.", "Choose another with --port."
            ) from None
        raise Failure(
            "NOT_STARTED", f"{host} is not an address of this machine.", "Choose another with --host."
        ) from None


def start_service(
    name: str, run: Sequence[str], log: Path | None, settings: Settings, **options: Any
) -> Child:
    return Child(
        name, service_command(run), log, stop_seconds=settings.drain_seconds + STOP_SECONDS, **options
    )


def service_command(run: Sequence[str]) -> list[str]:
    module, *arguments = run
    # -P keeps files in the user's working directory from standing in for our imports.
    return [sys.executable, "-P", "-m", f"duet_machines.{module}", *arguments]
