"""A backup is `pg_dump`'s archive of the database. It holds no secret key, so that it can be kept elsewhere."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import unquote, urlsplit

from sqlalchemy import text

from ...core.kit.runtime import Runtime
from ...core.kit.sealing import SEALED
from ...core.migrations.migrate import revisions, stored_revision
from ..duetmachines import Failure
from ..embedded.programs import fetch
from ..embedded.stores import PROGRAMS

OWN_TABLES = text("SELECT count(*) FROM pg_tables WHERE schemaname = current_schema()")


class Postgres:
    """PostgreSQL's programs, of the server's major version: an older refuses, and a newer one's SQL may fail."""

    def __init__(self, url: str, major: int) -> None:
        parts = urlsplit(url)
        # Others on the machine can read a command's arguments, and not its environment.
        self.url = url.replace(f":{parts.password}@", "@", 1)
        self._environment = os.environ | ({"PGPASSWORD": unquote(parts.password)} if parts.password else {})
        self._folder = self._programs_for(major)

    @classmethod
    async def of(cls, runtime: Runtime) -> "Postgres":
        async with runtime.database.transaction() as session:
            version = await session.scalar(text("SHOW server_version_num"))
        return cls(runtime.database.url, int(version) // 10_000)

    def run(self, program: str, *arguments: str | Path, remedy: str) -> str:
        command = [self._folder / program, "--no-password", *arguments]
        done = subprocess.run(command, env=self._environment, capture_output=True, text=True)
        if done.returncode:
            raise Failure("SYSTEM", done.stderr.strip().partition("\n")[0] or f"{program} failed.", remedy)
        return done.stdout

    @staticmethod
    def _programs_for(major: int) -> Path:
        if found := shutil.which("pg_dump"):
            said = subprocess.run([found, "--version"], capture_output=True, text=True).stdout
            if f"(PostgreSQL) {major}." in said:
                return Path(found).parent
        return fetch(PROGRAMS if f"=={major}." in PROGRAMS[0] else [f"postgresql {major}.*"])


async def back_up(runtime: Runtime, file: Path) -> str:
    """One snapshot, so it is safe while Duet runs. It returns the database's revision."""
    async with runtime.database.transaction() as session:
        revision = await stored_revision(session)
    if revision is None:
        raise Failure("NOT_FOUND", "The database holds nothing of Duet's.", "Check DUET_DATABASE_URL.")
    postgres = await Postgres.of(runtime)
    # Under another name until it is whole.
    with tempfile.TemporaryDirectory(dir=file.parent, prefix=f".{file.name}.") as scratch:
        (draft := Path(scratch, file.name)).touch(mode=0o600)
        postgres.run(
            "pg_dump", "--format=custom", "--file", draft, postgres.url, remedy="Nothing was written."
        )
        shutil.move(draft, file)
    return revision


async def restore(runtime: Runtime, file: Path) -> str:
    """Into an empty database, whole or not at all. It returns the backup's revision."""
    async with runtime.database.transaction() as session:
        if await session.scalar(OWN_TABLES):
            raise Failure(
                "CONFLICT",
                "The database is not empty, and a restore replaces nothing.",
                "Restore into a new --data-dir, or point DUET_DATABASE_URL at a new database.",
            )
    postgres = await Postgres.of(runtime)
    remedy = "Nothing was restored. Give a whole file that `duetmachines backup` wrote."
    tables = ("--table=alembic_version", "--table=redaction_key")
    rows = postgres.run("pg_restore", "--data-only", *tables, "--file=-", file, remedy=remedy)
    revision = next(iter(re.findall(r"^\d{4}$", rows, re.MULTILINE)), None)
    if revision not in revisions():
        cause = "was written by a later release" if revision else "is not a backup of Duet"
        raise Failure("INVALID_INPUT", f"{file} {cause}.", remedy)
    if not all(map(runtime.sealer.key_of, SEALED.findall(rows))):
        raise Failure(
            "CONFLICT",
            "The backup was sealed with another secret key than this one.",
            "Nothing was restored. Give the key of that time as DUET_SECRET_KEY, or as secret.key in the data folder.",
        )
    options = ("--single-transaction", "--no-owner", "--no-privileges", "--dbname", postgres.url)
    postgres.run("pg_restore", *options, file, remedy=f"{remedy} The user must also own the database.")
    # A restored table has no statistics, and its queries would crawl until autovacuum came round.
    postgres.run(
        "psql", "--no-psqlrc", "--command=ANALYZE", postgres.url, remedy="It was restored. Run ANALYZE."
    )
    return str(revision)
