"""A backup comes back whole, or not at all."""

import asyncio
import json
import stat

import pytest
from upgrades.recordings import RELEASES, SECRET_KEY, postgres, restore, stored_rows

from support.product import Workspace, closed_port, command, up
from support.traffic import Traffic, chat


def contents(url):
    """Rows and sequences, in an order that does not depend on where they lie on the disk."""
    dumped = postgres("pg_dump", "--data-only", url).splitlines()
    return sorted(line for line in dumped if not line.startswith((b"\\restrict", b"\\unrestrict")))


@pytest.fixture(scope="module")
def run(stores):
    def on(url, *arguments, key=SECRET_KEY):
        given = {
            "DUET_DATABASE_URL": url,
            "DUET_REDIS_URL": f"{stores.redis_url}?db=4",
            "DUET_SECRET_KEY": key,
        }
        return json.loads(command(*arguments, "--json", **given).stdout)

    return on


@pytest.fixture(scope="module")
def backup(stores, run, tmp_path_factory):
    """Of a database with rows in every table. It gives the file and the database."""
    restore(RELEASES[-1], url := asyncio.run(stores.new_database()))
    assert "error" not in run(url, "migrate")
    file = tmp_path_factory.mktemp("backups") / "duet.dump"
    assert run(url, "backup", file)["bytes"] > 0
    return file, url


@pytest.fixture
def empty(stores):
    return asyncio.run(stores.new_database())


def test_every_row_and_sequence_comes_back(run, backup, empty):
    file, url = backup
    assert "error" not in run(empty, "restore", file)
    assert contents(empty) == contents(url)
    assert (stat.S_IMODE(file.stat().st_mode), list(file.parent.iterdir())) == (0o600, [file])


def test_a_backup_needs_no_redis(backup, tmp_path):
    given = {"DUET_DATABASE_URL": backup[1], "DUET_SECRET_KEY": SECRET_KEY}
    away = f"redis://127.0.0.1:{closed_port()}"
    assert command("backup", tmp_path / "duet.dump", **given, DUET_REDIS_URL=away).returncode == 0


def test_nothing_is_overwritten(run, backup):
    file, url = backup
    before = file.read_bytes()
    assert run(url, "backup", file)["error"]["message"] == f"{file} exists."
    assert run(url, "restore", file)["error"]["code"] == "CONFLICT"
    assert file.read_bytes() == before


def test_the_wrong_key_or_a_broken_file_restores_nothing(run, backup, empty, tmp_path):
    file, _ = backup
    assert "another secret key" in run(empty, "restore", file, key="w" * 32)["error"]["message"]
    for damaged in (file.read_bytes()[:-2000], b"SELECT 1;", b""):
        (tmp_path / "damaged.dump").write_bytes(damaged)
        assert "Nothing was restored" in run(empty, "restore", tmp_path / "damaged.dump")["error"]["remedy"]
    assert stored_rows(empty) == {}


def test_a_running_folder_is_backed_up_and_comes_back_in_a_new_one(tmp_path):
    old, new, file = tmp_path / "old", tmp_path / "new", tmp_path / "duet.dump"
    with up(old) as first:
        traffic = Traffic(first.operator)
        traffic.send(chat("c-1"))
        before = traffic.conversations()
        assert command("backup", file, "--data-dir", old).returncode == 0
        assert command("doctor", "--data-dir", old).returncode == 0

    assert "needs the secret key" in command("restore", file, "--data-dir", new).stderr
    new.mkdir()
    (new / "secret.key").write_text((old / "secret.key").read_text())
    assert command("restore", file, "--data-dir", new).returncode == 0
    with up(new) as second:
        traffic.team = Workspace(second.url, first.operator.key)
        assert traffic.conversations() == before
