"""Programs from conda-forge, fetched once into a cache.

The fetching runs in a process of its own, so that a signal can stop it and its threads end with it.
"""

import asyncio
import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from ..duetmachines import Failure

FETCH_SECONDS = 1800
FONTS = ("font-ttf-noto==20201206", "font-ttf-noto-emoji==2.034")


def cache_folder() -> Path:
    if chosen := os.environ.get("DUET_CACHE_DIR"):
        return Path(chosen).expanduser().absolute()
    if os.geteuid() == 0:
        # PostgreSQL then runs as another user, who cannot reach into root's home.
        return Path("/var/cache/duetmachines")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "duetmachines"


def fetch(specs: Sequence[str]) -> Path:
    """The folder that holds the programs of these conda match specs."""
    prefix = cache_folder() / hashlib.sha256("\n".join(specs).encode()).hexdigest()[:12]
    if not _marker(prefix).exists():
        print(f"Fetching {', '.join(specs)} from conda-forge. This happens once.", file=sys.stderr)
        command = [sys.executable, "-P", "-m", __name__, str(prefix), *specs]
        try:
            subprocess.run(
                command, capture_output=True, text=True, check=True, timeout=FETCH_SECONDS, umask=0o022
            )
        except subprocess.SubprocessError as error:
            cause = error.stderr.strip() if isinstance(error, subprocess.CalledProcessError) else "timed out"
            raise Failure(
                "NOT_STARTED",
                f"{', '.join(specs)} could not be fetched into {prefix}: {cause}",
                "Check the network and DUET_CACHE_DIR, or use your own servers: DUET_DATABASE_URL, DUET_REDIS_URL.",
            ) from None
    return prefix / "bin"


def fetch_fonts() -> Path | None:
    """For the names in statements. Everything else works without them, so failing to get them stops nothing."""
    try:
        return fetch(FONTS).with_name("fonts")
    except Failure as failure:
        print(f"{failure.message} Statements will use this machine's fonts.", file=sys.stderr)
        return None


def _marker(prefix: Path) -> Path:
    """Written last. Packages hold their own path, so a prefix cannot be built elsewhere and moved in."""
    return prefix / ".complete"


def _install(prefix: Path, specs: Sequence[str]) -> None:
    from rattler import Gateway, VirtualPackage, install, solve

    async def solve_and_install() -> None:
        gateway = Gateway(cache_dir=prefix.parent / "repodata")
        records = await solve(
            ["conda-forge"], specs, gateway=gateway, virtual_packages=VirtualPackage.detect()
        )
        await install(records, prefix, cache_dir=prefix.parent / "packages", show_progress=False)

    prefix.parent.mkdir(parents=True, exist_ok=True)
    with prefix.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _marker(prefix).exists():
            shutil.rmtree(prefix, ignore_errors=True)
            asyncio.run(solve_and_install())
            _marker(prefix).touch()


if __name__ == "__main__":
    try:
        _install(Path(sys.argv[1]), sys.argv[2:])
        status = 0
    except Exception as error:
        print(error, file=sys.stderr, flush=True)
        status = 1
    # Rattler's threads can crash an interpreter that is shutting down around them.
    os._exit(status)
