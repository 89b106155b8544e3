"""Check SmolLM2-360M against SmolLM2-1.7B, both served by Ollama on the CPU, with the ordinary commands."""

import os
import shlex
import subprocess
import sys
from pathlib import Path

from ollama import MODELS, serve_models

from duet_machines.cli.duetmachines import interrupt_on_signals

HERE = Path(__file__).parent
STATE = HERE / ".state"
COMMAND = [sys.executable, "-m", "duet_machines.cli"]
# Without these the commands could reach a server that the user already has, and `up` could use its database.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith("DUET_") or name == "DUET_CACHE_DIR"
}
ENVIRONMENT["DUET_DATA_DIR"] = str(STATE / "duet")


def duetmachines(*arguments: str, accepted: tuple[int, ...] = (0,)) -> None:
    print(f"\n$ duetmachines {shlex.join(arguments)}", flush=True)
    status = subprocess.run([*COMMAND, *arguments], env=ENVIRONMENT, cwd=HERE).returncode
    if status not in accepted:
        sys.exit(status)


def main() -> None:
    live, candidate = (model.name for model in MODELS)
    with (
        serve_models(STATE / "ollama") as base_url,
        subprocess.Popen(
            [*COMMAND, "up", "--port", "0", "--json"], env=ENVIRONMENT, stdout=subprocess.PIPE
        ) as up,
    ):
        try:
            # `up` prints its one line when it is ready.
            if not (up.stdout and up.stdout.readline().startswith(b'{"url"')):
                sys.exit(up.wait())
            # One call at a time: on a CPU a second would only wait in Ollama, and count as the model's latency.
            duetmachines("models", "add", live, "--base-url", base_url, "--concurrency", "1")
            duetmachines("models", "add", candidate, "--base-url", base_url, "--skip-tool-probe")
            duetmachines("apply", "agent.yaml")
            duetmachines("check", "--agent", "Library desk", "--model", candidate, accepted=(0, 1, 4))
        finally:
            up.terminate()


if __name__ == "__main__":
    interrupt_on_signals()
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Interrupted.")
