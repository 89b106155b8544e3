"""How long `make demo` takes from a fresh clone with empty caches to its first verdict, and then `--help`."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from support.product import ROOT, environment

HELP_RUNS = 20
DEMO_TARGET_SECONDS = 90
HELP_TARGET_SECONDS = 0.3


def seconds_to_first_verdict(folder: Path) -> float:
    caches = {
        name: str(folder / name)
        for name in ("DUET_CACHE_DIR", "DUET_DATA_DIR", "PIP_CACHE_DIR", "UV_CACHE_DIR", "npm_config_cache")
    }
    started = time.perf_counter()
    subprocess.run(["git", "clone", "--quiet", ROOT, folder / "duet"], check=True)
    with subprocess.Popen(
        ["make", "demo", "ARGS=--port 0"],
        cwd=folder / "duet",
        env=environment(**caches),
        stdout=subprocess.PIPE,
    ) as demo:
        try:
            if not any(b" PASS " in line for line in demo.stdout or ()):
                raise SystemExit("The demo ended without a verdict.")
            if not (folder / "duet/api/built_console/index.html").exists():
                raise SystemExit("The console was not built.")
            return time.perf_counter() - started
        finally:
            demo.terminate()
            demo.communicate()


def seconds_for_help(command: Path) -> float:
    started = time.perf_counter()
    subprocess.run([command, "--help"], check=True, stdout=subprocess.DEVNULL)
    return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        # Under root, PostgreSQL runs as another user, who has to reach its programs in here.
        folder.chmod(0o755)
        print(
            f"First verdict after {seconds_to_first_verdict(folder):.1f} s. The target is {DEMO_TARGET_SECONDS} s."
        )
        times = [seconds_for_help(folder / "duet/.venv/bin/duetmachines") for _ in range(HELP_RUNS)]
    print(
        f"--help: median {statistics.median(times):.3f} s, worst {max(times):.3f} s, target {HELP_TARGET_SECONDS} s."
    )


if __name__ == "__main__":
    main()
