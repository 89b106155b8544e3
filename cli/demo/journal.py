"""What the demo remembers between starts, so that it goes on from where it stopped."""

from datetime import datetime
from pathlib import Path

import msgspec

from ..duetmachines import Failure
from ..embedded.folder import DataFolder

NAME = "demo.json"


class Journal(msgspec.Struct):
    today: datetime
    """When the story was begun. All its dates are counted back from this."""
    in_own_workspace: bool
    """A plan cannot be dated before the one that it replaces, so a workspace that is already there has no past."""
    operator_key: str | None = None
    own_workspace_key: str | None = None
    gateway_keys: dict[str, str] = {}
    checks: list[str] = []
    """The uids of the opening checks, which a later start shows and does not repeat."""
    steps_done: int = 0
    is_told: bool = False
    port: int = 0
    """The stand-ins'."""
    is_connected: bool = False
    """Whether the catalog, the gateways and the alert channel all have that port."""
    places: dict[str, tuple[str, str]] = {}
    """The stage and share that each agent's rollout must get back to, after a change of port."""

    def save(self, folder: DataFolder) -> None:
        folder.write_private(NAME, msgspec.json.encode(self).decode())


def read_journal(folder: Path) -> Journal | None:
    path = folder.expanduser() / NAME
    try:
        return msgspec.json.decode(path.read_bytes(), type=Journal)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise Failure(
            "NOT_STARTED", f"{path} cannot be read: {error}.", "Choose another --data-dir."
        ) from None
