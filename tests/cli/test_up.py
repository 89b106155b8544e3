import json
import os
import signal
import socket
import stat
import threading

import pytest

from support.product import closed_port, command, eventually, is_alive, up
from support.provider import held_until


@pytest.fixture
def folder(tmp_path):
    """Under a folder that only its owner may enter, as a home folder is."""
    (tmp_path / "home").mkdir(mode=0o700)
    return tmp_path / "home" / "my data"


def test_a_restart_keeps_the_data_and_finishes_the_check_it_interrupted(folder, provider):
    released = threading.Event()
    # The other known providers have a list of models, which the server would go and read.
    with up(folder, ANTHROPIC_API_KEY="never-sent") as first:
        credentials = folder / "credentials.json"
        assert stat.S_IMODE(credentials.stat().st_mode) == 0o600
        assert set(json.loads(credentials.read_text())) == {"url", "api_key"}
        assert first.facts["sign_in_url"].startswith(first.url)
        providers = first.operator.ask("{ providers { nodes { name isOn } } }")["nodes"]
        assert [each["name"] for each in providers if each["isOn"]] == ["anthropic"]

        name = first.operator.add_model(provider, held_until(released, "Yes."), apiKey="sk-kept")
        first.operator.apply(name)
        uid = first.operator.start_check(name)
        eventually(lambda: provider.open_calls == 6)
        children = first.children()
        first.process.send_signal(signal.SIGINT)
        assert first.process.wait(60) == 0
    assert (len(children), list(filter(is_alive, children))) == (7, [])
    assert stat.S_IMODE(folder.parent.stat().st_mode) == 0o700

    released.set()
    with up(folder) as second:
        assert (second.operator.key, second.facts["sign_in_url"]) == (first.operator.key, None)
        assert second.operator.ended(uid)["verdict"] == "pass"
        assert provider.calls[name][-1].headers["authorization"] == "Bearer sk-kept"
        children = second.children()
    assert (second.process.returncode, list(filter(is_alive, children))) == (0, [])


@pytest.mark.skipif(not hasattr(os, "pidfd_open"), reason="only Linux ties children to their parent")
def test_after_kill_9_the_next_start_takes_over_the_folder_and_the_port(folder):
    port = closed_port()
    with up(folder, port=port) as first:
        first.operator.apply("big")
        children = first.children()
        first.process.kill()
    (folder / "credentials.json").unlink()
    with up(folder, port=port) as second:
        assert list(filter(is_alive, children)) == []
        assert second.operator.ask("{ agents { totalCount } }") == {"totalCount": 1}


def test_a_second_up_on_the_same_folder_is_turned_away(duet):
    done = command("up", "--data-dir", duet.folder, "--port", "0")
    assert (done.returncode, f"already running on {duet.folder}" in done.stderr) == (3, True)
    assert duet.operator.ask("{ viewer { role } }") == {"role": "OWNER"}


def test_a_taken_port_gets_a_plain_message(folder):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        done = command("up", "--data-dir", folder, "--port", port)
    assert done.returncode == 3
    assert done.stderr == f"Error: Port {port} is taken by another program.\nChoose another with --port.\n"


@pytest.mark.parametrize(
    ("variable", "value"),
    [
        ("DUET_DATABASE_URL", f"postgresql://duet:hunter2@127.0.0.1:{closed_port()}/duet"),
        ("DUET_DATABASE_URL", "mysql://duet:hunter2@127.0.0.1/duet"),
        ("DUET_REDIS_URL", f"redis://:hunter2@127.0.0.1:{closed_port()}"),
        ("DUET_REDIS_URL", "hunter2"),
        ("DUET_SECRET_KEY", "hunter2"),
    ],
    ids=["database down", "not PostgreSQL", "Redis down", "not a URL", "short secret"],
)
def test_a_wrong_setting_is_named_and_not_quoted(folder, stores, migrated_url, variable, value):
    given = {"DUET_DATABASE_URL": migrated_url, "DUET_REDIS_URL": stores.redis_url, variable: value}
    done = command("up", "--data-dir", folder, "--port", "0", **given)
    assert (done.returncode, variable in done.stderr) == (3, True), done.stderr
    assert "hunter2" not in done.stderr
    assert "Traceback" not in done.stderr


def test_given_urls_mean_no_embedded_stores(duet):
    assert (len(duet.children()), (duet.folder / "postgres").exists()) == (5, False)
