"""A Duet of the example's own, and the ordinary commands run against it."""

import json
import os
import shlex
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from ollama import MODELS, Ollama, serve_models

from duet_machines.cli.duetmachines import interrupt_on_signals

HERE = Path(__file__).parent
STATE = HERE / ".state"
COMMAND = [sys.executable, "-m", "duet_machines.cli"]
LIVE, CANDIDATE = (model.name for model in MODELS)
VERDICT_STATUSES = (0, 1, 4)


class Duet:
    def __init__(self, folder: Path) -> None:
        # Otherwise the commands could reach a server that the user already has, and `up` could use its database.
        self.environment = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("DUET_") or name == "DUET_CACHE_DIR"
        } | {"DUET_DATA_DIR": str(folder)}

    def run(self, *arguments: str, accepted: tuple[int, ...] = (0,)) -> None:
        announce(*arguments)
        status = subprocess.run([*COMMAND, *arguments], env=self.environment, cwd=HERE).returncode
        if status not in accepted:
            sys.exit(status)

    def read(self, *arguments: str) -> Any:
        """The command's JSON, without printing anything but an error."""
        done = subprocess.run([*COMMAND, *arguments, "--json"], env=self.environment, stdout=subprocess.PIPE)
        if done.returncode:
            sys.exit(done.returncode)
        return json.loads(done.stdout)

    def add_models(self, base_url: str) -> None:
        # One call at a time: on a CPU a second would only wait in Ollama, and count as the model's latency.
        self.run("models", "add", LIVE, "--base-url", base_url, "--concurrency", "1")
        self.run("models", "add", CANDIDATE, "--base-url", base_url, "--skip-tool-probe")

    def check(self, agent: str, *options: str, model: str = CANDIDATE) -> None:
        self.run("check", "--agent", agent, "--model", model, *options, accepted=VERDICT_STATUSES)


def announce(*arguments: str) -> None:
    print(f"\n$ duetmachines {shlex.join(arguments)}", flush=True)


@contextmanager
def serve_duet(folder: Path, *options: str) -> Iterator[Duet]:
    duet = Duet(folder)
    with subprocess.Popen(
        [*COMMAND, "up", "--port", "0", "--json", *options], env=duet.environment, stdout=subprocess.PIPE
    ) as up:
        try:
            # `up` prints its one line when it is ready.
            if not (up.stdout and up.stdout.readline().startswith(b'{"url"')):
                sys.exit(up.wait())
            yield duet
        finally:
            up.terminate()


@contextmanager
def serve_afresh() -> Iterator[tuple[Ollama, Duet, Path]]:
    """The models, and a new Duet in a temporary folder, so that no traffic is left from an earlier run."""
    with (
        serve_models(STATE / "ollama") as ollama,
        tempfile.TemporaryDirectory() as folder,
        serve_duet(Path(folder), "--allow-host", urlsplit(ollama.base_url).netloc) as duet,
    ):
        duet.add_models(ollama.base_url)
        yield ollama, duet, Path(folder)


def run_example(main: Callable[[], None]) -> None:
    interrupt_on_signals()
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Interrupted.")
