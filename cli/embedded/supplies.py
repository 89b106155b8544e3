"""What a data folder supplies where the environment is silent: the stores and the secret key."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

from .folder import PREVIOUS_KEY, SECRET_KEY, DataFolder
from .processes import Child
from .stores import run_postgres, run_valkey


@dataclass
class Supplied:
    variables: dict[str, str] = field(repr=False)
    from_folder: dict[str, str] = field(repr=False)
    """The same, for a process that is started in the folder and may outlive this one."""
    stores: list[Child] = field(default_factory=list)


@contextmanager
def supply(folder: DataFolder, given: Mapping[str, str]) -> Iterator[Supplied]:
    keys = {} if "DUET_SECRET_KEY" in given else keys_in(folder)
    supplied = Supplied(dict(keys), dict(keys))
    with ExitStack() as stack:
        for variable, run_store in (("DUET_DATABASE_URL", run_postgres), ("DUET_REDIS_URL", run_valkey)):
            if variable not in given:
                store = stack.enter_context(run_store(folder))
                supplied.variables[variable], supplied.from_folder[variable] = (
                    store.url,
                    store.url_from_folder,
                )
                supplied.stores.append(store.child)
        yield supplied


def keys_in(folder: DataFolder) -> dict[str, str]:
    keys = {"DUET_SECRET_KEY": folder.secret(SECRET_KEY)}
    if (folder.path / PREVIOUS_KEY).exists():
        keys["DUET_FALLBACK_SECRET_KEY"] = folder.secret(PREVIOUS_KEY)
    return keys
