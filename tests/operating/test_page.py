"""docs/operating.md and the Compose file, as far as they can be followed without Docker."""

import asyncio
import re
import shlex

import yaml
from manual.commands import invocations, parse
from manual.pages import inline, steps_of

from duet_machines.cli.embedded.processes import STOP_SECONDS
from duet_machines.core.kit.settings import Settings
from support.cluster import LISTENING, ROLES
from support.product import ROOT, http

PAGE = "docs/operating.md"
COMMANDS = [arguments for step in steps_of(PAGE) for _, arguments in invocations(step)]
SERVICES = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]


def test_the_page_starts_the_roles_that_these_tests_start():
    assert tuple(arguments[1] for arguments in COMMANDS if arguments[0] == "serve") == ROLES


def test_its_other_commands_succeed_in_order(duet, stores, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    others = [arguments for arguments in COMMANDS if arguments[0] != "serve"]
    assert {arguments[0] for arguments in others} == {"setup", "doctor", "backup", "restore"}
    for arguments in others:
        empty = {"DUET_DATABASE_URL": asyncio.run(stores.new_database())} if "restore" in arguments else {}
        done = duet.command(*arguments, **empty)
        assert done.returncode == 0, done.stdout + done.stderr


def test_every_metric_that_it_names_is_served(duet):
    named = {each.content for each in inline(PAGE, "code_inline") if each.content.startswith("duet_")}
    served = http.get(f"{duet.url}/metrics", headers={"authorization": f"Bearer {duet.operator.key}"}).text
    assert {"duet_jobs_waiting"} < named <= set(re.findall(r"^\w+", served, re.MULTILINE))


def test_compose_runs_every_role_with_settings_that_exist_and_time_to_drain():
    settings = {f"DUET_{name.upper()}": field for name, field in Settings.model_fields.items()}
    needed = {name for name, field in settings.items() if field.is_required()}
    for role in ROLES:
        service = SERVICES[role]
        assert shlex.split(service["command"])[:3] == ["duetmachines", "serve", role]
        assert needed <= service["environment"].keys() <= settings.keys()
        grace = int(service["stop_grace_period"].removesuffix("s"))
        assert grace > settings["DUET_DRAIN_SECONDS"].default + STOP_SECONDS


def test_only_the_proxy_is_published_and_it_knows_the_roles_ports():
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["proxy"]
    ports = {role: parse(shlex.split(SERVICES[role]["command"])[1:])["port"] for role in LISTENING}
    assert dict(re.findall(r"name (\w+)\s+port (\d+)", (ROOT / "Caddyfile").read_text())) == ports
