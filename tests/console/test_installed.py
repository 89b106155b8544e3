"""Each way of installing Duet gives a demo, with its console, that needs nothing of the checkout."""

import subprocess
import sys

import pytest
from playwright.sync_api import expect

from support.product import ROOT, UV, up


def uv(*arguments):
    subprocess.run([UV, "--quiet", *arguments], cwd=ROOT, check=True)


def wheel(folder):
    """`uv build` makes it from the sdist, which is the path on which files can go missing unnoticed."""
    uv("build", "--out-dir", folder)
    (built,) = folder.glob("*.whl")
    return built


def git_url(_):
    if not (ROOT / ".git").exists():
        pytest.skip("this is not a clone")
    return f"git+{ROOT.as_uri()}"


@pytest.mark.skipif(not UV, reason="it needs uv, which `make install` fetches")
@pytest.mark.parametrize("source", [wheel, git_url])
def test_an_install_runs_the_demo_with_its_console(source, visit, tmp_path, monkeypatch):
    venv, locked = tmp_path / "venv", tmp_path / "locked.txt"
    uv("export", "--frozen", "--no-dev", "--no-emit-project", "--no-hashes", "--output-file", locked)
    uv("venv", "--python", sys.executable, venv)
    uv("pip", "install", "--python", venv, "--constraints", locked, "--compile-bytecode", source(tmp_path))

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHONPATH", raising=False)
    with up(tmp_path / "data", subcommand="demo", program=[venv / "bin/duetmachines"]) as demo:
        assert [check["verdict"] for check in demo.facts["checks"]] == ["pass", "regressed"]
        visitor = visit(demo.operator)
        visitor.follow("Bike hire desk")
        expect(visitor.main).to_contain_text("stand-in-careful")
        visitor.page.close()
