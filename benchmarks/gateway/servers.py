"""Starting what is measured, each gateway on a core of its own, and reading what it has used."""

import json
import os
import secrets
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from support.product import COMMAND, ROOT, closed_port, environment

HERE = Path(__file__).parent
PEERS = {"litellm": "litellm[proxy]==1.108.22", "tensorzero": "tensorzero==2026.6.0"}
GATEWAY_CORE, *OTHER_CORES = sorted(os.sched_getaffinity(0))
# Without these, each would fetch something or report its use.
OFFLINE = dict.fromkeys(
    (
        f"LITELLM_LOCAL_{name}"
        for name in (
            "MODEL_COST_MAP",
            "ANTHROPIC_BETA_HEADERS",
            "AUTOROUTER_PRESETS",
            "BLOG_POSTS",
            "POLICY_TEMPLATES",
        )
    ),
    "True",
) | {"TENSORZERO_DISABLE_PSEUDONYMOUS_USAGE_ANALYTICS": "1"}
TENSORZERO_CONFIG = """
gateway.observability.enabled = false
[models.mock]
routing = ["mock"]
providers.mock = {{ type = "openai", model_name = "mock", api_base = "{}", api_key_location = "none" }}
"""
TENSORZERO = """
import signal, sys, tensorzero
gateway = tensorzero._start_http_gateway(
    config_file=sys.argv[1], clickhouse_url=None, postgres_url=None, valkey_url=None, async_setup=False
)
print("listening", gateway.base_url, flush=True)
signal.pause()
"""


@dataclass(frozen=True)
class Server:
    name: str
    pid: int
    port: int
    path: str = "/v1/chat/completions"
    model: str = "mock"
    key: str = "none"


def family(pid: int) -> list[int]:
    children = []
    for listing in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):
            children += listing.read_text().split()
    return [pid, *(each for child in children for each in family(int(child)))]


def cpu_seconds(pids: Sequence[int]) -> float:
    """User and system time, with that of their children, living or not."""
    ticks = 0
    for pid in (each for root in pids for each in family(root)):
        with suppress(OSError):
            ticks += sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
    return ticks / os.sysconf("SC_CLK_TCK")


def resident_mb(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 1e6


@contextmanager
def _running(
    command: Sequence[Any], *, on_its_core: bool = True, **options: Any
) -> Iterator[subprocess.Popen[str]]:
    pin = (lambda: os.sched_setaffinity(0, {GATEWAY_CORE})) if on_its_core else None
    with subprocess.Popen(list(map(str, command)), preexec_fn=pin, text=True, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextmanager
def upstream() -> Iterator[Server]:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        command = [sys.executable, HERE / "upstream.py", listener.fileno()]
        with _running(command, on_its_core=False, pass_fds=[listener.fileno()]) as process:
            yield Server("No gateway", process.pid, listener.getsockname()[1])


@contextmanager
def duet(folder: Path, key: str) -> Iterator[Server]:
    command = [*COMMAND, "gateway", "serve", "--port", 0, "--data-dir", folder, "--json"]
    with _running(command, env=environment(), stdout=subprocess.PIPE) as process:
        assert process.stdout
        port = int(json.loads(process.stdout.readline())["url"].rpartition(":")[2])
        (worker,) = family(process.pid)[1:]
        yield Server("Duet", worker, port, "/api/gateway/v1/chat/completions", key=key)


@contextmanager
def litellm(folder: Path, upstream_url: str) -> Iterator[Server]:
    model = {"model": "openai/mock", "api_base": upstream_url, "api_key": "none"}
    config, port = folder / "litellm.yaml", closed_port()
    config.write_text(json.dumps({"model_list": [{"model_name": "mock", "litellm_params": model}]}))
    options = ["--config", config, "--host", "127.0.0.1", "--port", port, "--num_workers", 1]
    key, log = f"sk-{secrets.token_hex(32)}", folder / "litellm.log"
    command, variables = (
        [_installed("litellm") / "litellm", *options],
        environment(LITELLM_MASTER_KEY=key, **OFFLINE),
    )
    with (
        log.open("w") as errors,
        _running(command, env=variables, stdout=subprocess.DEVNULL, stderr=errors) as process,
    ):
        while process.poll() is None:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            time.sleep(0.2)
        else:
            raise SystemExit(f"LiteLLM did not start: {log.read_text()[-2000:]}")
        yield Server("LiteLLM", process.pid, port, key=key)


@contextmanager
def tensorzero(folder: Path, upstream_url: str) -> Iterator[Server]:
    config = folder / "tensorzero.toml"
    config.write_text(TENSORZERO_CONFIG.format(upstream_url))
    command = [_installed("tensorzero") / "python", "-c", TENSORZERO, config]
    with _running(command, env=environment(RUST_LOG="error", **OFFLINE), stdout=subprocess.PIPE) as process:
        url = next(line for line in process.stdout or () if line.startswith("listening"))
        port = int(url.rpartition(":")[2].partition("/")[0])
        yield Server(
            "TensorZero", process.pid, port, "/openai/v1/chat/completions", "tensorzero::model_name::mock"
        )


def _installed(peer: str) -> Path:
    """Each peer has an environment of its own, which is kept for the next run."""
    uv, folder = ROOT / ".tools/bin/uv", HERE / ".peers" / peer
    subprocess.run(
        [uv, "venv", "--quiet", "--allow-existing", "--python", sys.executable, folder], check=True
    )
    subprocess.run(
        [uv, "pip", "install", "--quiet", "--compile-bytecode", "--python", folder, PEERS[peer]], check=True
    )
    return folder / "bin"
