"""Changing the secret key. Cut short at any point, it is finished by running it again."""

import os
import secrets
from contextlib import suppress
from dataclasses import dataclass

from ...core.kit.heartbeats import running
from ...core.kit.runtime import Runtime
from ...core.kit.sealing import Sealer
from ...core.workflows.secret_key import count_needing_fallback, give_up_lost_key, require_right_key, reseal
from ..duetmachines import Failure
from ..embedded.folder import PREVIOUS_KEY, SECRET_KEY, SHARED_SETTINGS, DataFolder
from ..embedded.preparing import bring_up_to_date, connected
from ..embedded.supplies import keys_in
from .access import Stores


@dataclass(frozen=True)
class Rotation:
    resealed: int
    unreadable: int
    need_fallback: int


async def rotate(stores: Stores, *, is_lost: bool) -> Rotation:
    own_folder = None if os.environ.get("DUET_SECRET_KEY") else stores.folder
    async with connected(stores.settings) as runtime:
        await _require_ready(runtime, own_folder, is_lost)
        await bring_up_to_date(runtime)
        sealer = runtime.sealer
        async with runtime.database.transaction() as session:
            await (give_up_lost_key if is_lost else require_right_key)(session, sealer)
        if own_folder and not is_lost and len(sealer.secret_keys) == 1:
            sealer = _with_new_key(own_folder)
        async with runtime.database.transaction() as session:
            done = await reseal(session, sealer)
        async with runtime.database.transaction() as session:
            left = await count_needing_fallback(session, runtime.redis, sealer)
    if own_folder and not left:
        with suppress(FileNotFoundError):
            (own_folder.path / PREVIOUS_KEY).unlink()
    return Rotation(done.secrets, done.unreadable, left)


async def _require_ready(runtime: Runtime, own_folder: DataFolder | None, is_lost: bool) -> None:
    if not (own_folder or os.environ.get("DUET_SECRET_KEY")):
        raise Failure(
            "CONFLICT",
            "`up` is running with the folder's key.",
            "Stop it, and any role beside it, and run this again.",
        )
    if not (own_folder or is_lost or runtime.settings.fallback_secret_key):
        raise Failure(
            "INVALID_INPUT",
            "There is no key to rotate from.",
            "Set DUET_SECRET_KEY to the new key and DUET_FALLBACK_SECRET_KEY to the old one, here and for every role.",
        )
    # A folder's key is about to be replaced, so no process can have the new one.
    ours = None if own_folder else runtime.sealer.fingerprint
    if behind := sorted({each.name for each in await running(runtime.redis) if each.fingerprint != ours}):
        raise Failure(
            "CONFLICT",
            f"These processes do not seal with the new key, and might not open what it seals: {', '.join(behind)}.",
            "Stop them or start them again with it. One that was killed is listed for 10 s more.",
        )


def _with_new_key(folder: DataFolder) -> Sealer:
    folder.write_private(PREVIOUS_KEY, folder.secret(SECRET_KEY))
    folder.write_private(SECRET_KEY, secrets.token_hex(32))
    # It repeats the old key, and `up` writes it anew.
    (folder.path / SHARED_SETTINGS).unlink(missing_ok=True)
    return Sealer(*keys_in(folder).values())
