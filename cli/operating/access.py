"""Finding a Duet's stores and secret key: in the environment, and failing that in a data folder."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ...core.kit.settings import Settings
from ..duetmachines import DEFAULT_PORT, Failure, default_data_folder
from ..embedded.folder import DataFolder, hold_folder, is_held, shared_settings
from ..embedded.services import given_environment, read_settings
from ..embedded.stores import WORKING_DIRECTORY
from ..embedded.supplies import supply

NEEDED = ("DUET_DATABASE_URL", "DUET_REDIS_URL", "DUET_SECRET_KEY")
# For a command that writes no link.
ANY_ADDRESS = {"DUET_PUBLIC_URL": f"http://127.0.0.1:{DEFAULT_PORT}"}


@dataclass(frozen=True)
class Stores:
    settings: Settings
    folder: DataFolder | None = None
    """Set if this command holds it, so that no `up` is running there."""


def folder_at(path: Path | None) -> Path:
    return (path or default_data_folder()).expanduser().absolute()


def environment_beside(folder: Path, allow_hosts: Sequence[str] = (), *also_needed: str) -> dict[str, str]:
    """For a process beside a running server. It may move into the folder, where the embedded stores' sockets are."""
    shared = shared_settings(folder)
    if is_all_given():
        # The folder may be another Duet's, whose address and keys must not be mixed in.
        shared = {"DUET_ALLOW_HOSTS": shared.get("DUET_ALLOW_HOSTS", "")}
    environment = shared | given_environment([shared.get("DUET_ALLOW_HOSTS", ""), *allow_hosts])
    if missing := [name for name in (*NEEDED, *also_needed) if name not in environment]:
        raise Failure(
            "NOT_STARTED",
            f"It needs {', '.join(missing)}, and {folder} does not supply that.",
            "Set the variables as they are for the rest of Duet, or give --data-dir the folder of an `up`.",
        )
    if any(str(WORKING_DIRECTORY) in environment[name] for name in NEEDED):
        os.chdir(folder)
    return environment


@contextmanager
def stores_at(folder: Path, *, may_be_new: bool = False) -> Iterator[Stores]:
    """A folder's own stores are started if its `up` is not running."""
    if is_all_given() or is_held(folder):
        yield Stores(read_settings(ANY_ADDRESS | environment_beside(folder)))
        return
    if not (may_be_new or (folder / "up.lock").exists()):
        raise Failure(
            "NOT_FOUND",
            f"{folder} is not a data folder.",
            f"Give --data-dir the folder of an `up`, or set all of {', '.join(NEEDED)}.",
        )
    given = given_environment(())
    with hold_folder(folder) as held, supply(held, given) as supplied:
        yield Stores(read_settings(ANY_ADDRESS | given | supplied.variables), held)


def is_all_given() -> bool:
    return all(map(os.environ.get, NEEDED))
