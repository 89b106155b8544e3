"""Each page's steps, taken in order against a real server."""

import os
import shutil
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest
from manual import scenes
from manual.pages import PAGES, blocks_of
from manual.reader import Reader
from manual.stand_ins import good_model
from manual.unrun import steps_to_run

from support.product import ROOT, environment, up

BILLING = "docs/billing.md"


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """A folder that has the example plugin installed, and the Python of the page on plugins as another."""
    folder = tmp_path_factory.mktemp("plugins")
    code = [block.text for block in blocks_of("docs/plugins.md") if block.language == "python"]
    (folder / "from_the_manual.py").write_text("\n".join(code))
    shutil.copy(ROOT / "examples/plugin/duet_tickets.py", folder)
    shutil.copy(Path(__file__).with_name("tuning_service.py"), folder / "service.py")
    (info := folder / "manual-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: manual\nVersion: 1\n")
    (info / "entry_points.txt").write_text(
        "[duet_machines]\ntickets = duet_tickets\nmanual = from_the_manual\n"
    )
    return folder


@pytest.fixture(scope="module")
def own(tmp_path_factory, provider_host, mail_server, installed):
    """The manual's reader is the operator, and names models and a judge that other tests must not meet."""
    variables = {"PYTHONPATH": str(installed), "TUNER_KEY": "a-key", **mail_server.variables}
    with up(
        tmp_path_factory.mktemp("manual"), f"--allow-host={provider_host.address}", **variables
    ) as server:
        yield server


@pytest.fixture
def reading(provider, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    shutil.copy(ROOT / "cli/duetmachines.py", tmp_path)
    monkeypatch.chdir(tmp_path)

    @contextmanager
    def read(page, team, **variables):
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        variables |= {"PATH": path, "no_proxy": "127.0.0.1"}
        with patch.dict(os.environ, environment(**variables), clear=True):
            reader = Reader(page, team, provider)
            for name in ("gpt-4o", "gpt-4o-mini"):
                provider.scripts[name] = good_model
                reader.aside(f"models add {name} --base-url {provider.url}")
            try:
                yield reader
                reader.finish()
            finally:
                _clear(reader)

    return read


def _clear(reader):
    reader.aside("models roles --judge '' --simulator '' --verifier ''")
    for agent in reader.aside("agents list")["agents"]:
        reader.aside(f"agents delete --agent {agent['uid']} --yes")
    for model in reader.aside("models list")["models"]:
        reader.aside(f"models remove {model['name']}")
    for channel in reader.aside("channels list")["channels"]:
        reader.aside(f"channels remove {channel['uid']}")


@pytest.mark.parametrize("page", [page for page in PAGES if steps_to_run(page) and page != BILLING])
def test_a_page_can_be_followed(page, reading, own, installed, provider_host, monkeypatch):
    if page == "docs/plugins.md":
        monkeypatch.syspath_prepend(installed)
    exported = own.operator.variables | {"OPENAI_API_KEY": "sk-for-the-fake"}
    # The README's commands find the server by themselves.
    variables = {"DUET_DATA_DIR": str(own.folder)} if page == "README.md" else exported
    with reading(page, own.operator, **variables) as reader:
        if page in scenes.SCENES:
            scenes.SCENES[page](reader, provider_host)


# The API is built in this process here, and Strawberry's controller uses what Litestar 3 will drop.
@pytest.mark.filterwarnings(
    "ignore::litestar.exceptions.LitestarDeprecationWarning", "ignore:Deprecated .query"
)
def test_the_page_on_billing_can_be_followed(reading, dated):
    with reading(BILLING, dated.operator, **dated.operator.variables) as reader:
        scenes.billing(reader, dated)
