"""Record this commit as a release, for later ones to be tested against: `make record-release`."""

import shutil
import tempfile
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

from graphql import build_schema
from upgrades.filling import fill
from upgrades.interface import interface
from upgrades.recordings import INTERFACE, RECORDED, SCHEMA, SECRET_KEY, asking, dump, postgres, save_answers
from upgrades.survey import Survey

from duet_machines.cli.embedded.folder import hold_folder
from duet_machines.cli.embedded.stores import run_postgres, run_valkey
from support.product import ROOT, up
from support.provider import host_providers
from support.training import Tuning


def write_database(scratch, database_url, redis_url, provider_host):
    """Returns the operator's key."""
    (plugin := scratch / "plugin").mkdir()
    tuning = Tuning(provider_host, plugin)
    variables = {
        "DUET_DATABASE_URL": database_url,
        "DUET_REDIS_URL": redis_url,
        "DUET_SECRET_KEY": SECRET_KEY,
    }
    with up(scratch / "duet", subcommand="demo", **variables):
        pass
    with up(
        scratch / "duet", f"--allow-host={provider_host.address}", **variables, **tuning.variables
    ) as duet:
        fill(duet.operator, provider_host, tuning)
    return duet.operator.key


def record(database_url, redis_url, provider_host, api_key):
    revision = (
        postgres("psql", "-Atc", "SELECT version_num FROM alembic_version", database_url).decode().strip()
    )
    (folder := RECORDED / revision).mkdir(parents=True, exist_ok=True)
    dump(database_url, folder)
    recording = {"at": datetime.now(UTC).isoformat(), "api_key": api_key}
    with asking(recording, database_url, redis_url, provider_host) as post:
        answers = list(Survey(build_schema((ROOT / "schema.graphql").read_text()), post).answers())
    save_answers(folder, recording | {"answers": answers})
    refused = Counter(code for _, answer in answers for code in answer["refused"])
    print(f"Recorded {len(answers)} answers in {folder}. Refusals among them: {dict(refused)}.")


def main():
    with (
        tempfile.TemporaryDirectory() as scratch,
        hold_folder(Path(scratch, "stores")) as folder,
        run_postgres(folder) as database,
        run_valkey(folder) as valkey,
        host_providers() as provider_host,
    ):
        stores = (database.url, valkey.url, provider_host)
        record(*stores, write_database(Path(scratch), *stores))
    shutil.copy(ROOT / "schema.graphql", SCHEMA)
    INTERFACE.write_text("".join(f"{line}\n" for line in sorted(interface())))


if __name__ == "__main__":
    main()
