"""The operator's commands that work on the stores themselves, and so need no server and no API key."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from dataclasses import asdict
from pathlib import Path

import click

from ...core.kit.runtime import Runtime
from ...core.kit.text import count
from ...core.migrations.migrate import revisions
from ...core.workspaces.credentials import sign_in_url
from ..duetmachines import EXIT_FAILED, Failure, interrupt_on_signals
from ..embedded.folder import SECRET_KEY, is_held
from ..embedded.preparing import connected, operator_access, prepare
from ..embedded.services import read_settings
from ..operating import backups
from ..operating.access import environment_beside, folder_at, is_all_given, stores_at
from ..operating.doctor import Status, examine
from ..operating.rotation import rotate
from ..options import data_dir_option, json_option
from ..output import show, table, text

STYLES = {Status.OK: "green", Status.WARNING: "yellow", Status.FAILED: "bold red"}


@click.command()
@data_dir_option
@json_option
def setup(data_dir: Path | None) -> None:
    """Make the operator's workspace on your own stores, and print an API key and a sign-in link.

    Run again, it prints another key, for when the first is lost.
    """
    settings = read_settings(environment_beside(folder_at(data_dir), (), "DUET_PUBLIC_URL"))
    asyncio.run(prepare(settings))
    access = asyncio.run(operator_access(settings, None))
    link = access.sign_in_link and sign_in_url(settings.public_url, access.sign_in_link)
    show(
        {"url": settings.public_url, "api_key": access.api_key, "sign_in_url": link},
        "The operator's key is shown only this once.",
        f"export DUET_URL={settings.public_url} DUET_API_KEY={access.api_key}",
        f"Sign in: {link}" if link else "For a sign-in link, run `duetmachines sign-in` with it.",
    )


@click.command()
@data_dir_option
@json_option
def migrate(data_dir: Path | None) -> None:
    """Bring the database up to this release. `up` and `serve` also do so as they start."""
    with stores_at(folder_at(data_dir)) as stores:
        before, after = asyncio.run(prepare(stores.settings)), revisions()[-1]
    said = f"The database is {'already' if before == after else 'now'} at {after}."
    show({"from": before, "revision": after}, said)


@click.command()
@data_dir_option
@json_option
def doctor(data_dir: Path | None) -> None:
    """Look over the stores, the secret key, the roles and the queues. It exits 1 if anything failed."""
    folder = folder_at(data_dir)
    if not (is_all_given() or is_held(folder)):
        raise Failure(
            "NOT_STARTED",
            f"No `up` is running on {folder}.",
            "Start it, or give DUET_DATABASE_URL, DUET_REDIS_URL and DUET_SECRET_KEY as the roles have them.",
        )
    results = asyncio.run(examine(read_settings(environment_beside(folder, (), "DUET_PUBLIC_URL"))))
    is_healthy = all(each.status is not Status.FAILED for each in results)
    rows = [
        [
            text(each.status, STYLES[each.status]),
            each.name,
            " ".join(filter(None, [each.message, each.remedy])),
        ]
        for each in results
    ]
    show(
        {"healthy": is_healthy, "results": list(map(asdict, results))},
        table(["Status", "What", "Found"], rows),
    )
    click.get_current_context().exit(0 if is_healthy else EXIT_FAILED)


@click.command()
@click.argument("file", type=click.Path(dir_okay=False, resolve_path=True, path_type=Path))
@data_dir_option
@json_option
def backup(file: Path, data_dir: Path | None) -> None:
    """Write the database to a new FILE, while Duet runs or not. Keep the secret key too: it is not in there."""
    if file.exists() or not file.parent.is_dir():
        cause = f"{file} exists" if file.exists() else f"{file.parent} is not a folder"
        raise Failure("INVALID_INPUT", f"{cause}.", "Name a new file in a folder that exists.")
    revision = _with_archive(backups.back_up, file, folder_at(data_dir))
    size = file.stat().st_size
    show(
        {"file": str(file), "bytes": size, "revision": revision},
        f"Wrote {file} ({size / 1e6:,.1f} MB). Restoring it takes today's secret key, which is not in it.",
    )


@click.command()
@click.argument("file", type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path))
@data_dir_option
@json_option
def restore(file: Path, data_dir: Path | None) -> None:
    """Fill an empty database, or a new data folder, from a backup."""
    folder = folder_at(data_dir)
    if not (os.environ.get("DUET_SECRET_KEY") or (folder / SECRET_KEY).exists()):
        raise Failure(
            "INVALID_INPUT",
            "A restore needs the secret key that the backup was made under.",
            f"Copy that {SECRET_KEY} into {folder}, or set DUET_SECRET_KEY.",
        )
    revision = _with_archive(backups.restore, file, folder, may_be_new=True)
    show({"revision": revision}, f"Restored {file}. Duet can be started on it.")


@click.command()
@click.option("--lost", is_flag=True, help="Go on under this key, and give up what the lost one sealed.")
@data_dir_option
@json_option
def rotate_key(lost: bool, data_dir: Path | None) -> None:
    """Seal every stored secret with a new secret key.

    For a data folder, stop `up` first, and a new key is made. Otherwise start every role with the new key as
    DUET_SECRET_KEY and the old one as DUET_FALLBACK_SECRET_KEY, and run this with the same two.
    """
    with stores_at(folder_at(data_dir)) as stores:
        done = asyncio.run(rotate(stores, is_lost=lost))
    lines = [f"Sealed {count(done.resealed, 'secret')} anew."]
    if done.unreadable:
        lines.append(f"No key opens {done.unreadable} more. Enter those providers' keys and URLs again.")
    if done.need_fallback:
        lines.append(
            f"Still under the old key: {done.need_fallback}, such as requests that wait for the writer. "
            "Let the writer run, and run this again."
        )
    else:
        lines.append("Only earlier backups need the old key now.")
    show({**asdict(done), "finished": not done.need_fallback}, *lines)


def _with_archive(
    act: Callable[[Runtime, Path], Awaitable[str]], file: Path, folder: Path, may_be_new: bool = False
) -> str:
    async def run() -> str:
        async with connected(stores.settings, needs_redis=False) as runtime:
            return await act(runtime, file)

    interrupt_on_signals()
    with stores_at(folder, may_be_new=may_be_new) as stores:
        return asyncio.run(run())
