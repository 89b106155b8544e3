"""Changing the secret key, while Duet runs and in a data folder."""

import asyncio
import json
import secrets

import pytest
from upgrades.recordings import RELEASES, SECRET_KEY, postgres, restore

from duet_machines.core.kit.sealing import SEALED, Sealer
from support.gateway import UPSTREAM_KEY, Connected
from support.product import command, eventually, up

ADDRESS = "Write to ada@corp.test"


def sealed_in(url):
    return SEALED.findall(postgres("pg_dump", "--data-only", url).decode())


def test_the_key_changes_while_requests_are_served(duet, gateway):
    old, new = duet.variables["DUET_SECRET_KEY"], secrets.token_hex(32)
    both = {"DUET_SECRET_KEY": new, "DUET_FALLBACK_SECRET_KEY": old}
    assert "no key to rotate from" in duet.command("rotate-key").stderr
    assert "do not seal with the new key" in duet.command("rotate-key", **both).stderr

    gateway.ask(ADDRESS)
    placeholder = gateway.conversation()["turns"][0]["text"]
    duet.stop(writer := duet.of("writer")[0])
    gateway.ask(ADDRESS, "Hello", "Sealed with the old key")
    duet.stop(*(others := [copy for copy in duet.copies if copy is not writer]))
    duet.variables |= both
    duet.start(*others)

    first = json.loads(duet.command("rotate-key", "--json").stdout)
    # The upstream's key and URL, and the key that redaction hashes with.
    assert first == {"resealed": 3, "unreadable": 0, "need_fallback": 1, "finished": False}
    assert duet.doctor()["secret_key"]["remedy"] == "Run `duetmachines rotate-key`."
    duet.start(writer)
    eventually(lambda: json.loads(duet.command("rotate-key", "--json").stdout)["finished"])

    duet.stop(*duet.copies)
    del duet.variables["DUET_FALLBACK_SECRET_KEY"]
    duet.start(*duet.copies)
    assert gateway.ask(ADDRESS, "Hello", "Sealed with the old key", "Hello", ADDRESS).status_code == 200
    assert gateway.provider.calls["current"][-1].headers["authorization"] == f"Bearer {UPSTREAM_KEY}"
    asked = [turn["text"] for turn in gateway.conversation(3)["turns"][::2]]
    assert asked == [placeholder, "Sealed with the old key", placeholder] != [ADDRESS, asked[1], ADDRESS]


@pytest.mark.parametrize("release", RELEASES, ids=lambda folder: folder.name)
def test_nothing_in_a_full_database_is_left_under_the_old_key(stores, release):
    restore(release, url := asyncio.run(stores.new_database()))
    before, new = sorted(map(Sealer(SECRET_KEY).unseal, sealed_in(url))), secrets.token_hex(32)
    given = {"DUET_DATABASE_URL": url, "DUET_REDIS_URL": f"{stores.redis_url}?db=4"}
    done = command("rotate-key", "--json", **given, DUET_SECRET_KEY=new, DUET_FALLBACK_SECRET_KEY=SECRET_KEY)
    assert json.loads(done.stdout)["finished"]
    after = sorted(map(Sealer(new).unseal, sealed_in(url)))
    # The first key is itself stored, for redaction.
    assert len(after) > 3
    assert [each for each in after if each != SECRET_KEY] == [each for each in before if each != SECRET_KEY]


def test_a_folders_key_is_replaced_and_one_that_is_lost_is_given_up(tmp_path, provider, provider_host):
    allowed, key_file = f"--allow-host={provider_host.address}", tmp_path / "secret.key"

    def rotate(*more):
        return command("rotate-key", "--json", "--data-dir", tmp_path, *more)

    with up(tmp_path, allowed) as first, Connected(first.operator, provider) as gateway:
        assert json.loads(rotate().stdout)["error"]["code"] == "CONFLICT"
        old = key_file.read_text().strip()
    assert json.loads(rotate().stdout)["finished"]
    assert [path.name for path in tmp_path.iterdir() if path.is_file() and old in path.read_text()] == []
    with up(tmp_path, allowed) as second, Connected(second.operator, provider, name="Other") as other:
        assert other.ask(key=gateway.key).status_code == 200
        # A record that still waited for the writer would be lost with the key.
        gateway.team = second.operator
        gateway.row()

    key_file.unlink()
    assert "rotate-key --lost" in command("up", "--data-dir", tmp_path, "--port", 0).stderr
    assert json.loads(rotate("--lost").stdout)["unreadable"] == 4
    with up(tmp_path, allowed) as third:
        gateway.team = third.operator
        assert gateway.row()["outcome"] == "ANSWERED"


def test_a_role_that_only_knows_of_the_new_key_opens_what_others_already_seal_with_it():
    """The first step of a rotation with no interruption."""
    old, new = secrets.token_hex(32), secrets.token_hex(32)
    waiting, moved = Sealer(old, new), Sealer(new, old)
    assert waiting.unseal(moved.seal("a")) == moved.unseal(waiting.seal("a")) == "a"
