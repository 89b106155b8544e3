"""A recording is a database that a release wrote, and what that release answered about it."""

import json
import lzma
import subprocess
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

from duet_machines.cli.embedded.programs import fetch
from duet_machines.cli.embedded.stores import PROGRAMS
from support.dated import dated_duet

RECORDED = Path(__file__).with_name("recorded")
SCHEMA, INTERFACE = RECORDED / "schema.graphql", RECORDED / "interface.txt"
RELEASES = sorted(path for path in RECORDED.iterdir() if path.is_dir())
SECRET_KEY = "s" * 32
DATABASE, ANSWERS = "database.sql.xz", "answers.json.xz"
COUNT_ROWS = rb"""SELECT format('SELECT %L, count(*) FROM %I', tablename, tablename)
FROM pg_tables WHERE schemaname = 'public' \gexec"""


def postgres(program, *arguments, given=None):
    return subprocess.run(
        [fetch(PROGRAMS) / program, *arguments], input=given, stdout=subprocess.PIPE, check=True
    ).stdout


def dump(url, folder):
    (folder / DATABASE).write_bytes(lzma.compress(postgres("pg_dump", "--no-owner", "--no-privileges", url)))


def restore(folder, url):
    script = lzma.decompress((folder / DATABASE).read_bytes())
    postgres("psql", "--no-psqlrc", "--quiet", "--set=ON_ERROR_STOP=1", url, given=script)


def save_answers(folder, recording):
    (folder / ANSWERS).write_bytes(lzma.compress(json.dumps(recording).encode()))


def load_answers(folder):
    return json.loads(lzma.decompress((folder / ANSWERS).read_bytes()))


@contextmanager
def asking(recording, database_url, redis_url, provider_host):
    """Today's API on that database, at the moment of the recording and with its key."""
    now, key = datetime.fromisoformat(recording["at"]), recording["api_key"]
    with dated_duet(database_url, redis_url, provider_host, now=now, held_key=key) as dated:
        assert dated.operator.key == key

        def post(query):
            answer = json.loads(dated.operator.post(query).text.replace(dated.url, "http://duet.example"))
            codes = [error["extensions"]["code"] for error in answer.get("errors", ())]
            return {"data": answer.get("data"), "refused": codes}

        yield post


def stored_rows(url):
    """How many each table has."""
    counted = postgres("psql", "--no-psqlrc", "-At", url, given=COUNT_ROWS).decode()
    return {table: int(rows) for table, rows in (line.split("|") for line in counted.splitlines())}
